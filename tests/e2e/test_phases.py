"""Programs that name their phases with contrib/stackshot_phase.h, built in many ways."""
import harness

QUICK = ("-r", 500, "--max-overhead", 100)
PART = harness.TARGETS / "phases_part.c"


def library():
    return harness.build("phases_part.c", "-shared", "-fPIC", "-s", "-fvisibility=protected",
                         name="libpart.so")


class Phases(harness.TestCase):
    def phases(self, *command, shots=50):
        report = self.report("-p", self.start(*command).pid, "-n", shots, *QUICK,
                             "--show", "phases")
        return {row["phase"]: row for row in report["phases"]}

    def test_each_sample_has_the_phase_of_its_instant(self):
        target = self.start(harness.build("phases.c", PART))
        self.stackshot("-p", target.pid, "-n", 300, *QUICK, "-o", "run.stackshot")
        solve, write = self.report("run.stackshot", "--show", "phases")["phases"]
        self.assertEqual((solve["phase"], write["phase"]), ("solve", "write"))
        self.assertAlmostEqual(solve["elapsed"]["fraction"], 0.75, delta=0.15)
        self.assertEqual(write["sites"][0]["category"], "user")
        self.assertAlmostEqual(write["categories"]["idle"]["fraction"], 0.5, delta=0.05)
        for phase, function in (("solve", "solve"), ("w*", "write_out")):
            report = self.report("run.stackshot", "--phase", phase, "--show", "functions")
            totals = {row["function"]: row["total"]["fraction"] for row in report["functions"]}
            self.assertGreater(totals[function], 0.95)
        self.assertIn("--show phases lists", self.stackshot("run.stackshot", "--phase", "x").stdout)

    def test_builds(self):
        builds = {
            "stripped, with link-time optimisation": (
                "gcc", PART, "-s", "-flto", "-fdata-sections", "-Wl,--gc-sections"),
            "static": ("gcc", PART, "-static"),
            "C++": ("clang++", PART, "-fuse-ld=lld", "-Wl,--gc-sections", "-Wno-deprecated"),
            "with a library": ("gcc", library(), "-no-pie"),
        }
        for name, (compiler, *flags) in builds.items():
            with self.subTest(name):
                program = harness.build("phases.c", *flags, compiler=compiler)
                self.assertEqual(set(self.phases(program)), {"solve", "write"})

    def test_a_library_with_a_variable_of_its_own_adds_its_name(self):
        self.assertEqual(set(self.phases(harness.build("phases.c", PART), library(), shots=5)),
                         {"outer/write"})

    def test_a_launched_program(self):
        report = self.report("-n", 100, *QUICK, "--show", "phases", "--", "sh", "-c",
                             f"sleep 1 | {harness.build('phases.c', PART)} >/dev/null")
        self.assertLessEqual({"[none]", "solve"}, {row["phase"] for row in report["phases"]})

    def test_fortran(self):
        shim = self.directory / "phase.c"
        shim.write_text('#include "contrib/stackshot_phase.h"\n'
                        "void set_phase(const char *name) { stackshot_phase(name); }\n")
        program = harness.build("phases.f90", shim, compiler="gfortran")
        self.assertEqual(set(self.phases(program, shots=2)), {"assemble"})

    def test_the_pointer_and_the_text_are_not_trusted(self):
        program = harness.build("phases.c", PART)
        self.assertEqual(set(self.phases(program, "bad", shots=2)), {"[unreadable]"})
        self.assertEqual(set(self.phases(program, "rude", shots=2)), {"\\x1b" + 19 * "x"})

    def test_a_program_without_the_header_has_none(self):
        self.assertEqual(self.phases(harness.build("one_mutex.c"), shots=2), {})
        self.assertIn("stackshot_phase.h", self.stackshot("--show", "phases").stdout)
        self.assertEqual(self.report("--phase", "[none]")["filters"]["passed"]["fraction"], 1)


if __name__ == "__main__":
    harness.main()
