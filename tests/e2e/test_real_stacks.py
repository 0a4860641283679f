"""On real programs, stacks reach the root and agree with those of an independent unwinder."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import harness
import programs

FRAME_INLINE = 1
ET_EXEC = b"\2\0"


def load_biases(pid):
    """What to add to an address as linked, for each mapped file."""
    biases = {}
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, _, offset, _, _, *path = line.split(maxsplit=5)
        if path and int(offset, 16) == 0:
            biases.setdefault(path[0], int(span.split("-")[0], 16))
    with open(f"/proc/{pid}/exe", "rb") as program:
        if program.read(18)[16:] == ET_EXEC:
            biases[os.readlink(f"/proc/{pid}/exe")] = 0
    return biases


def recorded_addresses(recording, biases):
    """The addresses of each thread's machine frames in a recording of one shot."""
    known, addresses = {}, {}
    for record in harness.records(recording):
        known[record["type"], record.get("id")] = record
        for sample in record.get("samples", []):
            frames = [known["frame", id] for id in known["stack", sample["stack"]]["frames"]]
            addresses[known["thread", sample["thread"]]["tid"]] = [
                hex(biases[known["module", frame["module"]]["path"]] + int(frame["address"], 16))
                for frame in frames if not frame.get("flags", 0) & FRAME_INLINE
                and "module" in frame and "language" not in frame]
    return addresses


def eu_stack_addresses(pid):
    harness.need_programs("eu-stack")
    text = subprocess.run(["eu-stack", "-q", "-n", "0", "-p", str(pid)], text=True, check=True,
                          stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"]}).stdout
    return {int(tid): [hex(int(word, 16)) for word in re.findall(r"0x\w+", frames)]
            for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)*)", text)}


class Installed(harness.TestCase):
    """As the user who runs the tests, with whatever debug symbols are installed."""

    def setUp(self):
        super().setUp()
        self.hide, self.prefix = [], []

    def assert_agrees_when_stopped(self, pid, mode):
        def wait_for_stop():
            harness.wait_until(lambda: set(harness.thread_states(pid).values()) == {"T"},
                               "every thread stops")

        os.kill(pid, signal.SIGSTOP)
        try:
            wait_for_stop()
            self.stackshot("-p", pid, "-n", 1, "--stop", mode, "-o", "one.stackshot",
                           prefix=self.prefix)
            ours = recorded_addresses(self.directory / "one.stackshot", load_biases(pid))
            wait_for_stop()
            self.maxDiff = None
            self.assertEqual(ours, eu_stack_addresses(pid))
        finally:
            os.kill(pid, signal.SIGCONT)

    def check(self, pids, function):
        """`function` is one that the load must lead through."""
        report = self.report("-p", ",".join(map(str, pids)), "-n", 400, "-r", 400,
                             "--max-overhead", 100, prefix=self.prefix)
        # The active samples on their own too, since idle threads are the easy ones.
        for categories in (set(report["categories"]), set(report["categories"]) - {"idle"}):
            total = sum(report["categories"][category]["samples"] for category in categories)
            stacks = [stack for stack in report["stacks"] if stack["category"] in categories]
            whole = sum(stack["samples"] for stack in stacks if stack["complete"])
            cut = [harness.functions(stack) for stack in stacks if not stack["complete"]]
            self.assertGreater(total, 20)
            self.assertGreaterEqual(whole / total, 0.995, cut)
        self.assertIn(function, {name for stack in stacks for name in harness.functions(stack)})
        for mode in ("running", "all"):
            self.assert_agrees_when_stopped(pids[0], mode)

    def test_mariadb(self):
        server = programs.MariaDB(self, self.prefix)
        server.load(threads=4)
        self.check([server.pid], "dispatch_command")

    def test_postgresql(self):
        server = programs.PostgreSQL(self, self.hide)
        server.load()
        self.check(server.backends(), "PostgresMain")

    def test_redis(self):
        server = programs.Redis(self, self.prefix)
        server.load()
        self.check([server.pid], "aeMain")

    def test_python(self):
        python = shutil.which("python3", path="/usr/bin")
        harness.need(python, "the system's python3")
        script = (harness.TARGETS / "names" / "busy.py").read_text()
        self.check([self.start(*self.prefix, python, "-c", script).pid], "<module>")

    def test_open_mpi(self):
        program = programs.build_mpi("mpi_late_sender.c", "tcp")
        job = programs.MpiJob(self, "tcp", program, prefix=self.prefix, cwd=self.directory)
        self.check(job.pids, "PMPI_Recv")

    def test_rust(self):
        target = self.start(*self.prefix, programs.build_rust("names/worker.rs"))
        self.check([target.pid], "worker::work")


class OrdinaryUserWithoutDebugSymbols(Installed):
    def setUp(self):
        super().setUp()
        self.hide = programs.without_debug_symbols()
        self.prefix = [*self.hide, *harness.ordinary_user()]


if __name__ == "__main__":
    harness.main()
