"""--diff, on a program before and after a fix to its lock."""
import csv
import io
import shutil

import harness
import scripted
from browser import Browser

SHOTS = ("-n", 100, "-r", 400, "--max-overhead", 100)
OLD = "old.stackshot"


def marked(report, table, key):
    return {row[key]: row["difference"]["fraction"] for row in report[table] if row["beyond_noise"]}


class Diff(harness.TestCase):
    def sample(self, program, *options, heap=False):
        target = self.start(program, *["heap"] * heap)
        output = self.stackshot("-p", target.pid, *SHOTS, *options).stdout
        target.end()
        return output

    def test_a_fix_shows_on_the_first_screen_and_in_every_form(self):
        self.sample(harness.build("shop.c"), "-o", "before/")
        text = self.sample(harness.build("shop.c", "-DFIXED", name="renamed"), "--diff", "before")
        self.assertRegex(text, r"^Lock wait fell from \d\d\.\d% to \d\.\d% of active time")
        self.assertRegex(text, r"lock .*\* +ledger")
        self.assertIn("not throughput", " ".join(text.split()))
        lines = text.split("\nwarning")[0].splitlines()
        self.assertLessEqual(len(lines), 24)
        self.assertLessEqual(max(map(len, lines)), 80)

        report = self.report("--diff", "before")  # against the last run
        self.assertLess(marked(report, "diff_locks", "name")["ledger"], -0.5)
        functions = marked(report, "diff_functions", "function")
        self.assertGreater(functions["price"], 0.5)
        self.assertNotIn("clerk", functions)

        rows = csv.DictReader(io.StringIO(self.stackshot("--diff", "before", "-f", "csv").stdout))
        lock = next(row for row in rows if row["category"] == "lock")
        self.assertLess(float(lock["difference_high"]), -0.3)
        self.assertEqual(lock["beyond_noise"], "true")

        user = self.report("--diff", "before", "--category", "user")["diff_categories"][3]
        self.assertEqual((user["baseline"]["fraction"], user["now"]["fraction"]), (1, 1))

    def test_a_function_with_a_small_callee_is_listed_once(self):
        for start_s, name, late in ((0, OLD, "advect"), (60, "new.stackshot", "radiate")):
            run = scripted.Run(["model"], start_s=start_s)
            for shot in range(200):
                run.shot(scripted.computing("main", late if shot % 2 else "advect",
                                            *["clamp"] * (shot == 1)))
            run.save(self.directory / name)
        rows = self.stackshot("--diff", OLD, "new.stackshot").stdout.split("\n\n")[2].splitlines()
        self.assertEqual(sorted(row.split()[-1] for row in rows if "*" in row),
                         ["advect", "radiate"])

    def test_the_flame_graph_marks_what_changed(self):
        self.sample(harness.build("shop.c"), "-o", OLD)
        self.sample(harness.build("shop.c", "-DFIXED", name="renamed"), "--diff", OLD,
                    "-o", "diff.html")
        page = Browser()
        self.addCleanup(page.end)
        page.open(self.directory / "diff.html")
        self.assertIn("▲ price", page.texts(".box.grew"))
        self.assertIn("Lock wait fell", page.text("#diff"))
        self.assertEqual(page.problems, [])

    def test_a_heap_lock_matches_by_where_it_is_waited_for(self):
        self.sample(harness.build("shop.c"), "-o", OLD, heap=True)
        self.sample(harness.build("shop.c", "-O1"), "-o", "new.stackshot", heap=True)
        report = self.report("--diff", OLD, "new.stackshot")
        lock, = report["diff_locks"]
        self.assertEqual(lock["name"], "mutex in clerk")
        self.assertGreater(min(lock["baseline"]["fraction"], lock["now"]["fraction"]), 0.5)
        self.assertFalse(lock["beyond_noise"])

    def test_nameless_functions_match_only_within_one_build(self):
        def nameless():
            report = self.report("--diff", OLD)
            return ([row for row in report["diff_functions"] if "shop+0x" in row["function"]
                     or "copy+0x" in row["function"]], " ".join(report["warnings"]))

        program = harness.build("shop.c", "-s")
        self.sample(program, "-o", OLD)
        self.sample(shutil.copy(program, self.directory / "copy"))
        rows, warnings = nameless()
        self.assertTrue(any(row["baseline"]["samples"] and row["now"]["samples"] for row in rows))
        self.assertNotIn("nameless", warnings)
        self.sample(harness.build("shop.c", "-s", "-DFIXED"))
        rows, warnings = nameless()
        self.assertEqual(rows, [])
        self.assertIn("only within one build", warnings)

    def test_a_launch_that_is_recorded_too_and_mistakes(self):
        self.stackshot("-o", OLD, "--", "sleep", 0.1)
        text = self.stackshot("--diff", OLD, "-o", "new.stackshot", "--", "sleep", 0.1).stdout
        self.assertIn(f"Baseline {OLD}", text)
        text = self.stackshot("--diff", OLD, "--every", "1s", "-n", 2, "-o", "all/", "--", "sleep",
                              0.2).stdout
        self.assertIn(f"Baseline {OLD}", text)
        self.assertIn("same run is on both sides", self.stackshot("--diff", OLD, OLD).stdout)
        self.assertIn("nothing to compare", self.stackshot("--diff", OLD, "--thread", "x").stdout)
        for options, status, words in ((("--diff", "absent"), 1, "cannot read absent"),
                                       (("--diff", OLD, "-o", OLD), 2, "is an input too"),
                                       (("--diff", OLD, "-f", "folded"), 2, "text, json"),
                                       (("--diff", OLD, "--fraction", "lock"), 2, "keep one")):
            result = self.stackshot(*options, "--", "touch", "ran", status=status)
            self.assertIn(words, result.stderr)
            self.assertFalse((self.directory / "ran").exists())


if __name__ == "__main__":
    harness.main()
