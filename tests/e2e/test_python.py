"""Python's frames, threads and locks, on every interpreter that is installed."""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import pythons
from pythons import SCRIPTS, script_frames

sys.path.insert(0, str(harness.ROOT / "tests" / "python"))
import layouts  # noqa: E402

WAITS = {"in_lock": "lock/mutex", "in_rlock": "lock/mutex", "in_queue": "idle/event",
         "in_simple_queue": "idle/event", "in_event": "idle/event", "in_condition": "idle/event",
         "in_join": "idle/join", "in_generator": "idle/sleep", "write": "idle/sleep"}


def line_with(script, text):
    lines = (SCRIPTS / script).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def wait_until_asleep(pid):
    harness.wait_until(lambda: set(harness.thread_states(pid).values()) == {"S"}, "all sleep")


class Python(harness.TestCase):
    def setUp(self):
        super().setUp()
        harness.need(pythons.SYSTEM.exists(), "the system's Python")
        self.environment["LC_ALL"] = "C.UTF-8"

    def each(self, check, interpreters=None):
        for version, python in (interpreters or pythons.ALL).items():
            with self.subTest(version):
                check(python)
            self.doCleanups()

    def stacks_by_thread(self, *arguments):
        report = self.report("--show", "stacks", *arguments)
        self.assertEqual(report["sampling"]["unread_script_samples"], 0)
        return {thread["name"]: stack for stack in report["stacks"] for thread in stack["threads"]}

    def settled_account(self, target, pid):
        """Python's own, once every thread has got to its wait."""
        def ask():
            target.send_line()
            account = json.loads(target.read_line())
            wait_until_asleep(pid)
            return account

        return harness.wait_until(lambda: (first := ask()) == ask() and first, "the threads wait")

    def check_parked(self, target, pid, *options):
        account = self.settled_account(target, pid)
        stacks = self.stacks_by_thread("-n", 1, *options, pid)
        self.assertEqual(stacks.keys(), account.keys())
        for name, frames in account.items():
            frames = [[function, file.replace("\x1b", "\\x1b"), line]
                      for function, file, line in frames]
            seen = script_frames(stacks[name])
            if "main" in (functions := [frame[0] for frame in frames]):
                # It was answering, and is now reading.
                frames = frames[functions.index("main"):]
                frames[0][2] = line_with("parked.py", "in sys.stdin")
            self.assertEqual(seen, frames, name)
        return stacks


class Frames(Python):
    def test_layouts_are_those_of_the_headers(self):
        harness.need(pythons.INSTALLED or not shutil.which("micromamba"),
                     "the interpreters of contrib/install-pythons.sh")
        table = (harness.ROOT / "sampler/probes/python/layouts.inc").read_text()
        self.each(lambda python: self.assertIn(layouts.entry(python), table))

    def test_stacks_are_those_that_python_reports(self):
        def check(python):
            target = self.start(python, SCRIPTS / "parked.py")
            stacks = self.check_parked(target, target.pid)
            for scene, kind in WAITS.items():
                stack = stacks[f"the {scene}"]
                self.assertEqual(f"{stack['category']}/{stack['kind']}", kind, scene)
            self.assertEqual(stacks["pool_0"]["category"], "idle")
            names = [name.rpartition(".")[2]
                     for name in harness.functions(stacks["the in_callback"])]
            # On aarch64 ffi_call ends in a tail call, and so has no frame.
            native = "ffi_call" if "ffi_call" in names else next(
                name for name, frame in zip(names, stacks["the in_callback"]["frames"])
                if frame["module"].startswith("libffi"))
            order = [names.index(name) for name in ("compare", native, "in_callback", "run")]
            self.assertEqual(order, sorted(order), names)
            for stack in stacks.values():
                self.assertNotRegex(" ".join(harness.functions(stack)),
                                    r"(^| )(_PyEval|PyObject|python|libpython)")
        self.each(check)

    def test_after_a_fork(self):
        def check(python):
            target = self.start(python, "-W", "ignore", SCRIPTS / "parked.py", "fork")
            self.check_parked(target, int(target.words[0]))
        self.each(check)

    def test_in_a_pid_namespace(self):
        unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        harness.need(not subprocess.run([*unshare, "true"]).returncode, "PID namespaces")

        def check(python):
            target = self.start(*unshare, python, SCRIPTS / "parked.py")
            children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
            self.check_parked(target, int(children))
        self.each(check, pythons.FEW)

    def test_no_stack_is_impossible(self):
        lines = pythons.calls_lines()

        def check(python):
            target = self.start(python, SCRIPTS / "calls.py", 1)
            report = self.report("-d", "0.5s", "-r", 5000, "--max-overhead", 100,
                                 "--frames", "script", "--show", "stacks", target.pid)
            read = [frames for stack in report["stacks"] if (frames := script_frames(stack))]
            self.assertEqual([frames for frames in read if not pythons.is_possible(frames, lines)],
                             [])
            self.assertTrue(read)
            self.assertLess(report["sampling"]["unread_script_samples"], 3 + report["shots"] / 10)
        self.each(check)

    def test_embedded(self):
        script = "import time\ndef nap(): print('ready', flush=True); time.sleep(999)\nnap()"
        config = pythons.SYSTEM.with_name("python3-config")
        harness.need_programs(config)
        flags = subprocess.check_output([config, "--includes", "--ldflags", "--embed"],
                                        text=True).split()
        static = [f"-l:lib{flag[2:]}.a" if flag.startswith("-lpython") else flag for flag in flags]
        for linking in (flags, [*static, "-no-pie", "-lz", "-lexpat"]):
            target = self.start(harness.build("python/embedder.c", *linking), script)
            wait_until_asleep(target.pid)
            stack, = [stack for stack in self.stacks_by_thread("-n", 1, target.pid).values()
                      if script_frames(stack)]
            names = harness.functions(stack)
            self.assertEqual(names[names.index("nap"):][:3], ["nap", "<module>", "run_script"])

    def test_a_launched_program_and_its_recording(self):
        script = self.directory / "job.py"
        script.write_text("import time\ndef work():\n    while time.process_time() < 0.8: pass\n"
                          "work()\n")
        self.stackshot("-r", 200, "-o", "job.stackshot", "--", pythons.SYSTEM, script)

        def folded(*options):
            return self.stackshot("job.stackshot", "-f", "folded", *options).stdout

        self.assertIn("work (job.py:3)", self.stackshot("job.stackshot").stdout)
        self.assertRegex(folded(), r"__libc_start\S*;<module>;work[; ]")
        self.assertNotIn("_PyEval_EvalFrameDefault", folded("--within", "work"))
        self.assertRegex(folded("--frames", "script", "--within", "work"),
                         r"\A(\S*<module>;work \d+\n)+\Z")
        self.assertIn("_PyEval_EvalFrameDefault", folded("--frames", "native"))
        self.assertNotIn("<module>", folded("--frames", "native"))

    def test_an_unknown_version_has_native_stacks_and_a_note(self):
        python = self.directory / "python3"
        program = pythons.SYSTEM.read_bytes()
        version = subprocess.check_output(
            [pythons.SYSTEM, "-c", "import sys; print(sys.hexversion)"])
        python.write_bytes(program.replace(int(version).to_bytes(8, "little"),
                                           (0x036300f0).to_bytes(8, "little")))
        os.chmod(python, 0o755)
        target = self.start(python, SCRIPTS / "busy.py", "gil")
        report = self.report("-n", 5, "--show", "stacks", target.pid)
        self.assertIn("Python 3.99", " ".join(report["warnings"]))
        self.assertEqual([stack for stack in report["stacks"] if script_frames(stack)], [])

    def test_a_thread_that_is_not_stopped_is_counted(self):
        target = self.start(pythons.SYSTEM, SCRIPTS / "calls.py", 1)
        report = self.report("-n", 20, "-r", 200, "--stop", "none", "--show", "stacks", target.pid)
        self.assertEqual([stack for stack in report["stacks"] if script_frames(stack)], [])
        if report["sampling"]["stackless_samples"] < 10:
            self.assertIn("lack their Python frames", " ".join(report["warnings"]))


class Causes(Python):
    def test_the_gil_has_a_holder(self):
        def check(python):
            target = self.start(python, "-X", "gil=1", SCRIPTS / "busy.py", "gil")
            lock = self.report("-n", 60, "-r", 300, "--max-overhead", 100, "--show", "locks",
                               target.pid)["locks"][0]
            self.assertEqual((lock["name"], lock["kind"]), ("Python's GIL", "gil"))
            self.assertIn(line_with("busy.py", "# wants the GIL"),
                          [waiter["site"]["line"] for waiter in lock["waits"]])
            self.assertIn(line_with("busy.py", "# holds the GIL"),
                          [holder["site"]["line"] for holder in lock["holders"] if holder["site"]])
        self.each(check)

    def test_garbage_collection(self):
        def share(python, scene):
            target = self.start(python, SCRIPTS / "busy.py", scene)
            stacks = self.report("-n", 30, "-r", 300, "--max-overhead", 100, "--show", "stacks",
                                 target.pid)["stacks"]
            target.end()
            return sum(stack["samples"] for stack in stacks if stack["kind"] == "gc") / 30

        def check(python):
            self.assertGreater(share(python, "collect"), 0.8)
            self.assertEqual(share(python, "finalizer"), 0)
        self.each(check)

    def test_a_blocked_event_loop_names_its_coroutine(self):
        def causes(python, scene):
            target = self.start(python, SCRIPTS / "busy.py", scene)
            report = self.report("-n", 100, "-r", 300, "--max-overhead", 100, target.pid)
            return [cause for cause in report["verdict"] if cause["kind"] == "event-loop"]

        def check(python):
            cause, = causes(python, "blocked_loop")
            self.assertEqual((cause["coroutine"], cause["site"]["line"]),
                             ("handle_request", line_with("busy.py", "# blocks the loop")))
        self.each(check, pythons.FEW)
        self.assertEqual(causes(pythons.SYSTEM, "idle_loop"), [])


if __name__ == "__main__":
    harness.main()
