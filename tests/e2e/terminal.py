"""Runs stackshot as the foreground job of a terminal of its own."""
import fcntl
import os
import select
import subprocess
import termios

import harness


class Terminal:
    def __init__(self, test, *arguments, **environment):
        self.master, slave = os.openpty()
        self.screen = ""
        inherited = {key: value for key, value in test.environment.items() if key != "NO_COLOR"}
        self.process = subprocess.Popen(
            [str(word) for word in (harness.stackshot_path(), *arguments)], cwd=test.directory,
            env={**inherited, "TERM": "xterm", **environment}, stdin=slave, stdout=slave,
            stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        test.addCleanup(self.end)

    def read(self):
        """False once every process has closed the terminal."""
        if not select.select([self.master], [], [], harness.PATIENCE)[0]:
            raise AssertionError(f"the terminal fell silent after {self.screen!r}")
        try:
            self.screen += os.read(self.master, 4096).decode(errors="replace")
        except OSError:
            return False
        return True

    def expect(self, text):
        while text not in self.screen:
            if not self.read():
                raise AssertionError(f"{text!r} is not in {self.screen!r}")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def finish(self):
        """Reads all that is left, and returns the exit status."""
        while self.read():
            pass
        return self.process.wait(harness.PATIENCE)

    def end(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, 9)
        self.process.wait()
        os.close(self.master)
