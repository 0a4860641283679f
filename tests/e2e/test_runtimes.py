"""Stacks and names in Go, Node and the JVM, and what the report says that it cannot see."""
import re
import subprocess
from pathlib import Path

import harness
import programs
from harness import functions

SOURCES = harness.TARGETS / "unwind"
CALLS = ["inner", "middle", "outer"]
GENERATED = "[generated code]"
SHOTS = 150


class Case(harness.TestCase):
    def record(self, target):
        self.addCleanup(Path(f"/tmp/perf-{target.pid}.map").unlink, missing_ok=True)
        self.recording = self.directory / f"{target.pid}.stackshot"
        self.stackshot("-p", target.pid, "-n", SHOTS, "-r", 300, "-q", "-o", self.recording)
        report = self.report(self.recording)
        self.warnings = "\n".join(report["warnings"])
        return report["stacks"]

    def assert_nearly_all_whole(self, stacks):
        whole = sum(stack["samples"] for stack in stacks if stack["complete"])
        self.assertGreater(whole, 0.9 * sum(stack["samples"] for stack in stacks),
                           [functions(stack) for stack in stacks])

    def with_calls(self, stacks, pattern):
        """The stacks that have any of CALLS, of which none leaves out a caller."""
        found = []
        for stack in stacks:
            matches = (re.search(pattern, name) for name in functions(stack))
            calls = [match[1] for match in matches if match and match[1] in CALLS]
            if calls:
                found.append(stack)
                expected = CALLS[CALLS.index(calls[0]):]
                self.assertEqual(calls, expected if stack["complete"] else expected[:len(calls)])
        self.assertTrue(found, [functions(stack) for stack in stacks])
        return found

    def assert_hides(self, waits):
        summary = self.stackshot(self.recording).stdout
        self.assertRegex(summary, r"lock wait .*or more: some unseen")
        self.assertIn(waits, summary)
        self.assertIn(waits, self.stackshot(self.recording, "--fraction", "lock").stdout)
        self.assertNotIn(waits, self.stackshot(self.recording, "--fraction", "user").stdout)


class Go(Case):
    @classmethod
    def setUpClass(cls):
        cls.cache = harness.new_directory()

    def check(self, *flags):
        harness.need_programs("go")
        program, source = self.directory / "calls", SOURCES / "calls.go"
        programs.quietly("env", f"GOCACHE={self.cache}", "go", "build", *flags, "-o",
                         program, source)
        lines = {line.split()[-1]: number
                 for number, line in enumerate(source.read_text().splitlines(), 1)
                 if "// in " in line}
        stacks = self.record(self.start(program))
        computing = [stack for stack in stacks if functions(stack)[0] == "main.inner"]
        self.assertTrue(computing)
        for stack in computing:
            self.assertEqual(
                [(frame["function"], frame["line"]) for frame in stack["frames"][1:4]],
                [(f"main.{name}", lines[name]) for name in ("inlined", "outer", "work")])
            self.assertEqual(functions(stack)[-1], "runtime.goexit")
            self.assertTrue(stack["complete"])
        self.assertNotIn("stacks are cut", self.warnings)

    def test_as_built(self):
        self.check()
        self.assert_hides("Go's mutexes and channels")

    def test_stripped_and_without_a_build_id(self):
        self.check("-ldflags=-s -w -buildid=")


class Node(Case):
    def run_with(self, *flags):
        harness.need_programs("node")
        return self.record(self.start("node", "--no-turbo-inlining", *flags, SOURCES / "calls.js",
                                      cwd=self.directory))

    def check_names(self, *flags):
        stacks = self.run_with("--interpreted-frames-native-stack", *flags)
        stacks = self.with_calls(stacks, r":\W?(\w+) .*calls\.js")
        self.assert_nearly_all_whole(stacks)
        self.assertNotIn(GENERATED, self.warnings)
        return stacks

    def test_without_names(self):
        stacks = [stack for stack in self.run_with() if GENERATED in functions(stack)]
        self.assert_nearly_all_whole(stacks)
        for names in map(functions, stacks):
            self.assertNotIn((GENERATED, GENERATED), zip(names, names[1:]))
        self.assertIn("node --perf-basic-prof --interpreted-frames-native-stack", self.warnings)

    def test_perf_map(self):
        self.check_names("--perf-basic-prof")

    def test_jitdump(self):
        self.check_names("--perf-prof", "--no-opt", "--no-sparkplug")

    def test_a_bytecode_handler_is_called_by_the_function_that_it_interprets(self):
        stacks = self.check_names("--perf-basic-prof", "--no-opt", "--no-sparkplug")
        in_inner = sum(stack["samples"] for stack in stacks
                       if any("inner " in name for name in functions(stack)))
        self.assertGreater(in_inner, 0.8 * sum(stack["samples"] for stack in stacks))


class Java(Case):
    @classmethod
    def setUpClass(cls):
        harness.need_programs("java", "jcmd")
        cls.classes = programs.build_java("unwind/Calls.java")

    def start_java(self, *flags):
        return self.start("java", "-XX:-Inline", "-Xbatch", *flags, "-cp", self.classes, "Calls")

    def record_with_names(self, target):
        subprocess.run(["jcmd", str(target.pid), "Compiler.perfmap"], check=True,
                       stdout=subprocess.DEVNULL)
        self.addCleanup(Path(f"/tmp/.java_pid{target.pid}").unlink, missing_ok=True)
        return self.record(target)

    def test_with_frame_pointers(self):
        target = self.start_java("-XX:+PreserveFramePointer")
        self.assert_nearly_all_whole([stack for stack in self.record(target)
                                      if functions(stack)[0] == GENERATED])
        self.assertIn(f"jcmd {target.pid} Compiler.perfmap", self.warnings)
        self.assert_hides("Java's ReentrantLock")
        stacks = self.record_with_names(target)
        self.assert_nearly_all_whole(self.with_calls(stacks, r"Calls\.(\w+)"))
        self.assertTrue(any(stack["complete"] and "Unsafe_Park" in functions(stack)
                            for stack in stacks))

    def test_without_them_no_caller_is_left_out(self):
        self.with_calls(self.record_with_names(self.start_java()), r"Calls\.(\w+)")


if __name__ == "__main__":
    harness.main()
