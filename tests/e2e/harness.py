"""What every end-to-end test needs: target programs, stackshot itself, and waiting.

A suite is a file of TestCase classes that ends in harness.main(). Run one by hand with
    STACKSHOT_BUILD=build python3 tests/e2e/test_NAME.py [CLASS[.METHOD]]
"""
import atexit
import contextlib
import functools
import gzip
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ROOT / "tests" / "targets"
BUILD = Path(os.environ.get("STACKSHOT_BUILD", ROOT / "build")).resolve()
PATIENCE = 120  # seconds: only a hang takes this long, even on a crowded machine
NOBODY = 65534
IS_ROOT = os.geteuid() == 0
IS_AARCH64 = os.uname().machine == "aarch64"

# Open to every user, unlike a checkout under root's home.
SCRATCH = Path(tempfile.mkdtemp(prefix="stackshot-test-"))
SCRATCH.chmod(0o755)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


def need(condition, what):
    """Skips the test aloud without `what`. In CI nothing may be skipped."""
    if condition:
        return
    if os.environ.get("CI"):
        raise AssertionError(f"CI must provide {what}")
    raise unittest.SkipTest(f"needs {what}")


def need_programs(*names):
    for name in names:
        need(shutil.which(name), f"the program {name}")


def ordinary_user():
    """A command prefix that gives up root, if there is any to give up."""
    if not IS_ROOT:
        return []
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def new_directory():
    path = Path(tempfile.mkdtemp(dir=SCRATCH))
    path.chmod(0o777)
    return path


@functools.lru_cache(maxsize=None)
def stackshot_path():
    return Path(shutil.copy(BUILD / "stackshot", SCRATCH))


@functools.lru_cache(maxsize=None)
def installed_path():
    """stackshot in a bin folder, with its libraries where an install puts them."""
    prefix = new_directory()
    shutil.copytree(BUILD / "lib", prefix / "lib")
    (prefix / "bin").mkdir()
    return shutil.copy(stackshot_path(), prefix / "bin")


def run_compiler(command, output):
    """tests/vm/guest.py replaces this."""
    need_programs(command[0])
    subprocess.run([*command, "-o", output], check=True)


@functools.lru_cache(maxsize=None)
def build(source, *flags, compiler="gcc", name=None):
    """Compiles a file of tests/targets, once for each set of flags."""
    output = new_directory() / (name or Path(source).stem)
    common = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}"]
    run_compiler([compiler, *common, TARGETS / source, *flags], output)
    return output


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.002)
    return result


def begun_recordings(directory):
    """Those that hold something. An empty file may be a trial of the directory, and vanish."""
    begun = []
    for path in Path(directory).glob("*.stackshot"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_size:
                begun.append(path)
    return begun


def thread_states(pid):
    """The kernel's state letter for each thread id."""
    states = {}
    for task in Path(f"/proc/{pid}/task").glob("*"):
        try:
            states[int(task.name)] = (task / "stat").read_bytes().rsplit(b") ", 1)[1][:1].decode()
        except (FileNotFoundError, ProcessLookupError, IndexError):
            pass  # it has just ended
    return states


def records(path):
    with gzip.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


class Program(subprocess.Popen):
    """A process in a group of its own, spoken to in lines."""

    def __init__(self, command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        super().__init__([str(word) for word in command], bufsize=0, preexec_fn=os.setpgrp,
                         **options)

    def read_line(self):
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.stdout], [], [], PATIENCE)[0]:
                raise AssertionError(f"{self.args} fell silent")
            if not (byte := self.stdout.read(1)):
                raise AssertionError(f"{self.args} ended with status {self.wait()}")
            line += byte
        return line.decode().rstrip("\n")

    def send_line(self, line=""):
        self.stdin.write(line.encode() + b"\n")

    def end(self):
        try:
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.wait()
        for pipe in (self.stdin, self.stdout, self.stderr):
            if pipe:
                pipe.close()


class TestCase(unittest.TestCase):
    def setUp(self):
        self.directory = new_directory()
        self.environment = {**os.environ, "XDG_STATE_HOME": str(self.directory / "state")}

    def spawn(self, *command, **options):
        """Starts a program that is ended with the test."""
        program = Program(command, **{"env": self.environment, **options})
        self.addCleanup(program.end)
        return program

    def start(self, *command, **options):
        """Starts a target and waits for its "ready" line, whose other words become .words."""
        program = self.spawn(*command, **options)
        first, *program.words = program.read_line().split()
        self.assertEqual(first, "ready")
        return program

    def stackshot(self, *arguments, status=0, prefix=(), **options):
        """Runs stackshot to its end, and checks its exit status unless that is None."""
        command = [str(word) for word in (*prefix, stackshot_path(), *arguments)]
        options = {"env": self.environment, "cwd": self.directory, "text": True, **options}
        result = subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)
        if status is not None:
            self.assertEqual(result.returncode, status, f"{command}\n{result.stderr}")
        return result

    def report(self, *arguments, **options):
        return json.loads(self.stackshot("-f", "json", *arguments, **options).stdout)


def main():
    result = unittest.main(exit=False, verbosity=2).result
    for test, reason in result.skipped:
        print(f"SKIPPED {test.id()}: {reason}")
    sys.exit(0 if result.wasSuccessful() and result.testsRun else 1)
