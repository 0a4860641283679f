"""The man page and the completions agree with --help, in real man, bash and zsh."""
import fcntl
import os
import re
import select
import shutil
import subprocess
import termios

import harness

MANUAL = harness.BUILD / "packaging" / "manual"


class Case(harness.TestCase):
    def options(self):
        help_text = self.stackshot("--help").stdout
        return set(re.findall(r"^  (?:-\w, )*(--[a-z-]+)", help_text, re.MULTILINE))

    def choices(self, title):
        listed = re.search(rf"^{title}:(.*(?:\n .*)*)", self.stackshot("--help").stdout, re.M)
        return set(re.findall(r"[\w-]+", listed[1]))


class ManPage(Case):
    def test_it_renders_without_warnings_and_says_what_the_help_says(self):
        harness.need_programs("man")
        shown = subprocess.run(["man", "--warnings=w", "-l", MANUAL / "stackshot.1"], text=True,
                               env={**self.environment, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"},
                               capture_output=True, check=True)
        self.assertEqual(shown.stderr, "")
        page = "".join(shown.stdout.split())
        help_text = self.stackshot("--help").stdout
        for line in help_text.splitlines():
            text = "".join(re.sub(r"^\w[\w ]*:", "", line).split())
            self.assertIn(text, page)

    def test_the_choices_in_the_help_are_accepted(self):
        self.stackshot("-n", 1, "-o", "run.stackshot", "-p", os.getpid())
        self.stackshot("run.stackshot", "--show", ",".join(self.choices("Views")))
        for name in self.choices("Formats"):
            self.stackshot("run.stackshot", "-f", name, "-o", f"as-{name}")


class Completion:
    """Types at an interactive shell, whose `stackshot` only shows its arguments."""

    def setUp(self):
        super().setUp()
        harness.need_programs(self.shell[0])
        (self.directory / "my run.stackshot").touch()
        (self.directory / "my-folder").mkdir()
        self.master, slave = os.openpty()
        self.addCleanup(os.close, self.master)
        shell = subprocess.Popen(
            self.shell, stdin=slave, stdout=slave, stderr=slave, cwd=self.directory,
            env={"PATH": "/usr/bin:/bin", "TERM": "xterm", "HOME": harness.new_directory()},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        self.enter(f"{self.load}; stackshot() {{ printf '<%s>' \"$@\"; }}; PS1=rea''dy:")

    def enter(self, keys):
        os.write(self.master, keys.encode() + b"\n")
        screen = ""
        while not re.search(r"\n.*ready:(\x1b\[[?\d]*\w|\x1b=)*\x1b\[\?2004h$|"
                            r"\x1b\[\?2004l.*\x1b\[\?2004hready:$", screen, re.DOTALL):
            if not select.select([self.master], [], [], harness.PATIENCE)[0]:
                self.fail(f"the shell fell silent after {screen!r}")
            screen += os.read(self.master, 65536).decode(errors="replace")
        return screen

    def arguments(self, keys):
        return re.findall(r"<([^<>\x1b]*)>", self.enter("stackshot " + keys))

    def test_it_offers_what_the_help_lists(self):
        def offered(keys):
            return {word.rstrip("=") for word in self.arguments(keys + "\x1b*")}
        self.assertEqual(offered("--"), self.options())
        self.assertEqual(offered("--show ") - {"--show"}, self.choices("Views"))
        self.assertEqual(offered("-f ") - {"-f"}, self.choices("Formats"))

    def test_arguments(self):
        name = shutil.copy(shutil.which("sleep"), self.directory / f"nap{os.getpid()}z")
        pid = self.spawn(name, 600).pid
        for keys, expected in [
                ("--include-i\t", ["--include-idle"]),
                ("--show=stac\t", ["--show=stacks"]),
                ("--show tree,stac\t", ["--show", "tree,stacks"]),
                ("-q --stop n\t", ["-q", "--stop", "none"]),
                ("--fraction lo\t", ["--fraction", "lock"]),
                ("-n my\t", ["-n", "my"]),
                ("my\\ r\t", ["my run.stackshot"]),
                ("-o my\\ r\t", ["-o", "my run.stackshot"]),
                (f"--name nap{os.getpid()}\t", ["--name", name.name]),
                (f"-p {pid}\t", ["-p", str(pid)]),
                ("-- sha256s\t", ["--", "sha256sum"]),
                ("-- true --include-i\t", ["--", "true", "--include-i"])]:
            with self.subTest(keys=keys):
                self.assertEqual(self.arguments(keys), expected)
        self.assertEqual(self.arguments("--debuginfo-dir my\t")[1].rstrip("/"), "my-folder")


class Bash(Completion, Case):
    shell = ["bash", "--norc", "-i"]
    load = f"source '{MANUAL}/stackshot'"


class Zsh(Completion, Case):
    shell = ["zsh", "-f", "-i"]
    load = (f"fpath=('{MANUAL}' $fpath); autoload compinit; compinit -u -D; "
            "zle -C all complete-word _generic; bindkey '\\e*' all; "
            "zstyle ':completion:all::::' completer _all_matches _complete; "
            "zstyle ':completion:all:*' insert true")


if __name__ == "__main__":
    harness.main()
