"""On real programs, stacks reach their root and agree with those of an independent unwinder."""
import os
import re
import signal
import subprocess

import harness
import programs
from harness import functions, ordinary_user

PAGE = 4096  # loading moves code by whole pages
BUSY_PYTHON = """
import hashlib, json, time, zlib
print("ready", flush=True)
while time.time():
    hashlib.sha256(zlib.compress(json.dumps(list(range(999))).encode())).digest()
"""


class RealPrograms(harness.TestCase):
    def eu_stack(self, pid):
        harness.need_programs("eu-stack")
        text = subprocess.run(["eu-stack", "-q", "-n", "0", "-p", str(pid)], check=True, text=True,
                              stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"]}).stdout
        return [[int(address, 16) % PAGE for address in re.findall(r"0x\w+", thread)]
                for thread in text.split("TID ")[1:]]

    def check(self, pid):
        stacks = self.report("-p", pid, "-n", 100, "-r", 400, prefix=ordinary_user())["stacks"]
        cut = [stack for stack in stacks if not stack["complete"]]
        self.assertLessEqual(sum(stack["samples"] for stack in cut),
                             0.005 * sum(stack["samples"] for stack in stacks),
                             [functions(stack) for stack in cut])

        os.kill(pid, signal.SIGSTOP)
        harness.wait_until(lambda: set(harness.thread_states(pid).values()) == {"T"}, "it stops")
        stacks = self.report("-p", pid, "-n", 1, "--stop", "all", prefix=ordinary_user())["stacks"]
        theirs = self.eu_stack(pid)
        self.assertEqual(sum(stack["samples"] for stack in stacks), len(theirs))
        for stack in stacks:
            ours = [int(frame["address"], 16) % PAGE for frame in stack["frames"]
                    if not frame["inline"]]
            self.assertIn(ours, theirs, functions(stack))

    def test_mariadb(self):
        server = programs.MariaDB(self, prefix=ordinary_user())
        server.load(threads=4)
        self.check(server.pid)

    def test_python(self):
        self.check(self.start(*ordinary_user(), "/usr/bin/python3", "-c", BUSY_PYTHON).pid)

    def test_redis(self):
        harness.need_programs("redis-server", "redis-benchmark")
        socket = self.directory / "socket"
        server = self.spawn(*ordinary_user(), "redis-server", "--port", 0, "--unixsocket", socket,
                            "--dir", self.directory, "--save", "")
        while "ready to accept" not in server.read_line().lower():
            pass
        self.spawn("redis-benchmark", "-s", socket, "-l", "-q", stdout=subprocess.DEVNULL)
        self.check(server.pid)

    def test_rust(self):
        harness.need_programs("rustc")
        programs.quietly("rustc", harness.TARGETS / "unwind" / "sorting.rs", "-o",
                         self.directory / "sorting")
        self.check(self.start(*ordinary_user(), self.directory / "sorting").pid)


if __name__ == "__main__":
    harness.main()
