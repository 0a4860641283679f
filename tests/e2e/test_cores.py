"""Core files of real processes: what they say must be what the process itself would have."""
import functools
import gzip
import os
import re
import shutil
import subprocess

import cores
import harness
import pythons
from test_dumps import verdicts

SOURCE = (harness.TARGETS / "cores" / "scenes.c").read_text().splitlines()
STUCK = {"lock/mutex": 4, "user/": 1, "idle/condvar": 1, "idle/event": 1, "idle/sleep": 1,
         "idle/input": 1, "idle/join": 1}
CRASHED = {**{kind: STUCK[kind] for kind in STUCK if kind != "idle/input"}, "user/": 2}


def line_of(mark):
    return next(number for number, text in enumerate(SOURCE, 1) if f"/* {mark} */" in text)


def scenes(*flags):
    return harness.build("cores/scenes.c", *flags)


def build_id(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout
    return re.search("Build ID: (.*)", notes)[1]


def names(report):
    return {name for stack in report["stacks"] for name in harness.functions(stack)}


@functools.lru_cache(maxsize=None)
def stuck():
    """A copy of the program that is then gone, its report while it ran, and both kinds of core."""
    home = harness.new_directory()
    program = cores.start(shutil.copy(scenes(), home), "stuck", sleepers=9)
    try:
        case = harness.TestCase()
        case.setUp()
        live = case.report("-p", program.pid, "-n", 1)
        return live, cores.by_gcore(program), cores.of_kill(program), home / "scenes"
    finally:
        program.end()
        (home / "scenes").unlink()


def crash(scene, **options):
    program = cores.start(scenes(), scene, **options)
    try:
        return cores.of_crash(program)
    finally:
        program.end()


class Case(harness.TestCase):
    def check_stuck(self, report, expected=STUCK):
        self.assertEqual(verdicts(report), expected)
        self.assertTrue(all(stack["complete"] for stack in report["stacks"]))
        self.assertEqual(report["warnings"], [])
        found = {deadlock["kind"]: sorted((wait["lock"], wait["site"]["function"])
                                          for wait in deadlock["waits"])
                 for deadlock in report["deadlocks"]}
        self.assertEqual(found, {"cycle": [("left", "take_both"), ("right", "take_both")],
                                 "owner-exited": [("abandoned", "audit")]})


class KernelsCore(Case):
    """tests/vm runs these on another processor's core too."""
    core = staticmethod(cores.of_static_crash)

    def test_it_reads_whole(self):
        report = self.report(self.core())
        self.check_stuck(report, CRASHED)
        self.assertEqual(report["crashes"][0]["site"]["function"], "store")

    def test_a_truncated_one_gives_what_it_has(self):
        if not cores.BY_KERNEL:
            self.skipTest("needs a core_pattern that writes to the working directory")
        core = self.core()
        whole, true, complete = core.read_bytes(), names(self.report(core)), []
        for tenths in (1, 5, 9):
            core.write_bytes(whole[:len(whole) * tenths // 10])
            report = self.report(core)
            self.assertIn("core is truncated", report["warnings"][0])
            self.assertEqual((report["sampling"]["samples"], report["crashes"][0]["signal"]),
                             (10, "SIGSEGV"))
            self.assertLessEqual(names(report), true)
            complete.append(sum(stack["complete"] for stack in report["stacks"]))
        self.assertLess(complete[0], complete[2])
        self.assertEqual(verdicts(report), CRASHED)


class Threads(Case):
    def test_either_kind_of_core_gives_the_stacks_of_the_live_process(self):
        def stacks(report):
            return sorted((sorted(thread["tid"] for thread in stack["threads"]), stack["kind"],
                           [(frame["function"], frame["line"]) for frame in stack["frames"]])
                          for stack in report["stacks"] if stack["category"] != "user")
        live, *both, _ = stuck()
        for core in both:
            report = self.report(core, scenes())
            self.check_stuck(report)
            self.assertEqual(stacks(report), stacks(live))
            self.assertEqual((report["shots"], report["duration_s"]), (1, None))
            self.assertRegex(self.stackshot(core, scenes(), "--show", "locks").stdout,
                             r"ledger \(mutex\)\n.*\n.*audit.*\n +holder.*compute")

    def test_only_a_core_of_a_dead_process_has_a_signal(self):
        _, by_gdb, killed, _ = stuck()
        self.assertEqual(self.report(by_gdb, scenes())["crashes"], [])
        self.assertRegex(self.stackshot(by_gdb, scenes(), "--fail-on-hang", status=5).stdout,
                         "^Deadlock:\n")
        self.assertRegex(self.stackshot(killed, scenes()).stdout,
                         r"^Killed: scenes \(\d+\) died of SIGABRT "
                         rf"\(sent by process {os.getpid()}\)")

    def test_cores_of_one_process_are_shots_of_it(self):
        report = self.report(*stuck()[1:3], scenes())
        self.assertEqual((report["shots"], len(report["processes"]), len(report["deadlocks"]),
                          report["categories"]["lock"]["threads"]), (2, 1, 2, 4))

    def test_a_recording_keeps_all_of_it(self):
        self.stackshot(stuck()[2], scenes(), "-o", "core.stackshot")
        report = self.report(stuck()[2], scenes(), "--show", "all")
        self.assertEqual(self.report("core.stackshot", "--show", "all"), report)

    def test_python_has_its_frames_and_names(self):
        program = cores.start(pythons.SYSTEM, harness.TARGETS / "cores" / "parked.py", sleepers=3)
        self.addCleanup(program.end)
        report = self.report(cores.of_kill(program))
        self.assertEqual({stack["threads"][0]["name"]:
                          (stack["category"], stack["site"]["function"])
                          for stack in report["stacks"]},
                         {"MainThread": ("idle", "serve"), "consume": ("idle", "consume"),
                          "audit": ("lock", "audit")})


class Crashes(harness.TestCase):
    def test_the_first_lines_have_the_signal_its_thread_and_the_line(self):
        for scene, signal, function, mark in (
                ("fault", r"SIGSEGV \(invalid address 0x10\)", "store", "fault"),
                ("handled", "SIGSEGV", "store", "fault"),
                ("call", r"SIGSEGV \(invalid address 0x0\)", "die", "call"),
                ("assert", "SIGABRT", "die", "assert"),
                ("overflow", r"SIGSEGV \(stack overflow\)", "recurse", None)):
            with self.subTest(scene):
                core = crash(scene, stderr=subprocess.DEVNULL)
                report = self.report(core, "--fail-on-hang")
                [died] = report["crashes"]
                self.assertEqual((report["verdict"][0]["kind"], died["site"]["function"]),
                                 ("crash", function))
                self.assertNotEqual(died["tid"], died["pid"])
                line = line_of(mark) if mark else r"\d+"
                self.assertRegex(self.stackshot(core).stdout,
                                 rf"^Crash: scenes \({died['pid']}\) died of {signal}\.\n"
                                 rf"Thread {died['tid']} was in .*{function} \(scenes.c:{line}\)")

    def test_the_cores_of_ranks_merge(self):
        for rank in range(3):
            place = {"OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": "3",
                     "SLURMD_NODENAME": f"node{rank // 2}"}
            core = crash("call" if rank == 1 else "fault", env={**os.environ, **place})
            core.rename(self.directory / f"core.{rank}")
        report = self.report(self.directory)
        self.assertEqual([(died["rank"], died["host"]) for died in report["crashes"]],
                         [(0, "node0"), (1, "node0"), (2, "node1")])
        self.assertRegex(self.stackshot(self.directory).stdout,
                         r"^Crash: ranks \[0,2\] of scenes (.|\n)*Crash: rank 1 of (.|\n)*"
                         r"\(3 ranks on 2 hosts\): 3 core files, 6 threads")

    def test_a_rank_that_the_program_has_set_itself_is_found(self):
        script = ("import os; os.environ.update(RANK='2', WORLD_SIZE='4');"
                  "print('ready', flush=True); input(); os.abort()")
        program = cores.start(pythons.SYSTEM, "-c", script, sleepers=1)
        self.addCleanup(program.end)
        self.assertRegex(self.stackshot(cores.of_crash(program)).stdout,
                         r"^Crash: rank 2 of python3 died of SIGABRT.\n.* <module> \(<string>:1\)")


class Files(harness.TestCase):
    def test_a_missing_binary_is_named_with_its_build_id(self):
        _, *both, path = stuck()
        for core in both:
            report = self.report(core)
            self.assertIn(f"{path} (build ID {build_id(scenes())}) is missing",
                          report["warnings"][0])
            self.assertEqual((verdicts(report), len(report["deadlocks"])), (STUCK, 2))

    def test_another_build_is_named_and_never_used(self):
        _, core, _, path = stuck()
        shutil.copy(scenes("-Wl,--build-id=0x1234567812345678123456781234567812345678"), path)
        self.addCleanup(path.unlink)
        for more in ([], [path]):
            report = self.report(core, *more)
            self.assertIn(f"{path} is a different build", report["warnings"][0])
            self.assertNotIn("take_both", names(report))

    def test_a_binary_is_found_under_any_name_and_is_not_taken_for_its_debug_file(self):
        core = stuck()[1]
        (self.directory / "a" / "b").mkdir(parents=True)
        subprocess.run(["objcopy", "--only-keep-debug", scenes(), self.directory / "scenes"],
                       check=True)
        self.assertNotIn("take_both", names(self.report(core, "--debuginfo-dir", ".")))
        shutil.copy(scenes(), self.directory / "a" / "b" / "renamed")
        for more in (["--debuginfo-dir", "."], ["a/b/renamed"]):
            self.assertIn("take_both", names(self.report(core, *more)))

    def test_debuginfod_is_asked_for_a_missing_binary(self):
        libraries = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
        harness.need("libdebuginfod.so.1" in libraries, "libdebuginfod")
        served = self.directory / "buildid" / build_id(scenes())
        served.mkdir(parents=True)
        shutil.copy(scenes(), served / "executable")
        self.environment.update(DEBUGINFOD_URLS=f"file://{self.directory}",
                                DEBUGINFOD_CACHE_PATH=str(self.directory / "cache"))
        self.assertIn("take_both", names(self.report(stuck()[1], "--debuginfod")))

    def test_what_cannot_be_read_is_refused_with_the_cure(self):
        start = stuck()[1].read_bytes()[:100000]
        for contents, words in ((start, "truncated before its list of threads"),
                                (start[:40], "truncated"),
                                (start[:18] + b"\x15\0" + start[20:], "thread apply all bt"),
                                (gzip.compress(start), "gzip -dc"),
                                (b"\x28\xb5\x2f\xfd" + start, "zstd -dc"),
                                (b"ProblemType: Crash\nCoreDump: base64\n", "apport-unpack")):
            (self.directory / "core").write_bytes(contents)
            self.assertIn(words, self.stackshot("core", status=1).stderr)
        self.assertIn(b"from a pipe", self.stackshot("-", input=start, text=False, status=1).stderr)


if __name__ == "__main__":
    harness.main()
