"""--live, as a job of an interactive shell under tmux."""
import os
import re
import signal
import subprocess
from pathlib import Path

import harness
from terminal import Terminal


class Live(harness.TestCase):
    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.directory / "tmux", *arguments]
        environment = {**self.environment, "LC_ALL": "C.UTF-8", "HISTFILE": ""}
        return subprocess.run([str(word) for word in command], env=environment, check=True,
                              cwd=self.directory, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def see(self, pattern):
        screen = ""

        def look():
            nonlocal screen
            screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, screen, re.M | re.S)
        try:
            return harness.wait_until(look, f"the screen has {pattern}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{screen}") from None

    def watch(self, target, *options):
        """Dash neither edits lines nor mends the terminal after a job, so it hides no fault."""
        harness.need_programs("tmux", "dash")
        self.tmux("new-session", "-d", "-x", 100, "-y", 36, "dash -i")
        self.addCleanup(self.tmux, "kill-server")
        self.tty = self.tmux("display", "-p", "#{pane_tty}").strip()
        self.see(r"^[$#]$")  # tmux sets the modes just before it starts the shell
        self.modes = self.terminal_state()
        command = [harness.stackshot_path(), "-p", target.pid, "--live", *options]
        self.press(" ".join(map(str, command)), "Enter")
        self.see(r"\[1 summary].*\d+ shots of.* live ")
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def terminal_state(self):
        modes = subprocess.run(["stty", "-g", "-F", self.tty], capture_output=True, check=True)
        return modes.stdout, self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}")

    def expect_report_and_terminal(self):
        self.see(r"Other views.*^[$#]$")
        self.assertEqual(self.terminal_state(), self.modes)
        self.press("echo status $?", "Enter")
        self.see("^status 0$")

    def crew(self):
        return self.start(harness.build("crew.c"))

    def test_keys_switch_views_open_a_stack_pause_and_quit(self):
        self.watch(self.crew())
        self.see(r"^lock wait +6\d\.\d%.*file_papers \(crew.c:27\).*cabinet \(mutex\).*solver")
        for key, pattern in (("2", r"\[2 threads].*clerk-2"), ("Tab", r"\[3 functions].*burn"),
                             ("Right", r"\[4 locks].*holder.*main"),
                             ("5", r"\[5 polls].*to spin"),
                             ("6", r"\[6 syscalls].*futex"), ("7", r"\[7 tree].*solve\b"),
                             ("Enter", r"\[8 stacks].*mutex +file_papers"),
                             ("Enter", r"clerk-1.*#\d +file_papers \(crew.c:27\)"),
                             ("Escape", "open stack")):
            self.press(key)
            self.see(pattern)
        self.press("Down", "Enter")
        self.see(r"\(solver\).*#\d +solve ")
        self.press("1", "p")
        shots = self.see(r"\[1 summary].*?: (\d+ shots).*PAUSED")[1]
        self.tmux("resize-window", "-x", 3, "-y", 2)
        self.press("2")
        self.tmux("resize-window", "-x", 60, "-y", 10)
        self.see(rf"\[2 threads].*: {shots}.*\n PAUSED[^\n]*\n\Z")
        self.press("p")
        self.see(rf": (?!{shots})\d+ shots.* live ")
        self.press("q")
        self.tmux("resize-window", "-x", 100, "-y", 36)
        self.expect_report_and_terminal()

    def test_the_window_slides_and_the_view_outlasts_the_target(self):
        target = self.spawn("python3", "-c", "import sys; print('ready', flush=True); input()\n"
                                             "while True: pass")
        target.read_line()
        self.watch(target, "--window", "600ms", "-r", "200")
        self.see("Nothing was active|^idle +100")
        target.send_line()
        self.see(r"^user code +100\.0%.*^idle +0\.0%")
        target.end()
        self.see("user code.*TARGET EXITED")
        self.press("8")
        self.see(r"\[8 stacks].*user code")
        self.press("q")
        self.expect_report_and_terminal()

    def test_ctrl_z_gives_the_terminal_back_until_fg(self):
        pid = self.watch(self.crew())
        self.press("C-z")
        self.see("Stopped")
        self.assertEqual(self.terminal_state(), self.modes)
        self.press("bg", "Enter")
        harness.wait_until(lambda: "T" not in harness.thread_states(pid).values(), "it goes on")
        self.press("fg", "Enter")
        self.see(r"\[1 summary].* live ")
        self.press("4")
        self.see(r"\[4 locks]")
        self.press("C-c")
        self.expect_report_and_terminal()

    def test_sigterm_gives_the_terminal_back(self):
        os.kill(self.watch(self.crew()), signal.SIGTERM)
        self.expect_report_and_terminal()

    def test_hostile_names_do_not_reach_the_terminal(self):
        self.watch(self.start(harness.build("hostile_names.c")))
        self.press("2")
        self.see(re.escape(r"\x1b[2J\x0a\xff"))

    def test_refusals(self):
        pid = self.crew().pid
        self.assertIn("needs a terminal", self.stackshot("-p", pid, "--live", status=2).stderr)
        self.assertIn("-p PID", self.stackshot("--live", "--", "true", status=2).stderr)
        for kind in ("dumb", "no-such-terminal"):
            terminal = Terminal(self, "-p", pid, "--live", TERM=kind)
            self.assertEqual(terminal.finish(), 2)
            self.assertRegex(terminal.screen, r"set\s+TERM")


if __name__ == "__main__":
    harness.main()
