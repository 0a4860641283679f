"""--count-locks, on programs that know how often they take each lock."""
import csv
import io
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import harness
from browser import Browser

THREADS, ROUNDS = 4, 20000
JEMALLOC = next(Path("/usr/lib").glob("*/libjemalloc.so.2"), None)


def scenes(*flags):
    return harness.build("counts/scenes.c", *flags)


def named(rows, name):
    found, = [row for row in rows if row["name"] == name]
    return found


def by_function(row, key="acquisitions"):
    sums = {}
    for site in row["sites"]:
        function = site["site"]["function"]
        sums[function] = sums.get(function, 0) + site[key]
    return sums


def pick(row, *keys):
    return [row[key] for key in keys]


class Case(harness.TestCase):
    def count(self, *command, status=0, options=(), prefix=()):
        """Returns the report of the recording. What the program printed is in self.result."""
        self.result = subprocess.run(
            [*prefix, harness.installed_path(), "--count-locks", *options, "-q", "-o",
             "run.stackshot", "--", *command], env=self.environment, cwd=self.directory, text=True,
            capture_output=True, timeout=harness.PATIENCE)
        self.assertEqual(self.result.returncode, status, self.result.stderr)
        return self.report("run.stackshot")

    def text(self, *arguments):
        return " ".join(self.stackshot(*arguments, "run.stackshot").stdout.split())

    def assert_busy(self, report):
        locks, tenth = report["counted_locks"], THREADS * ROUNDS // 10
        ledger, catalog = named(locks, "ledger.mutex"), named(locks, "catalog")
        self.assertEqual(by_function(ledger), {"deposit": THREADS * ROUNDS, "teller": tenth})
        self.assertEqual({site["reading"]: site["acquisitions"] for site in catalog["sites"]},
                         {True: THREADS * ROUNDS, False: tenth})
        self.assertEqual(pick(named(locks, "tally"), "kind", "acquisitions"),
                         ["spinlock", THREADS * ROUNDS])
        self.assertGreaterEqual(ledger["owner_changes"], THREADS - 1)
        self.assertEqual(report["lock_misuses"], [])


class Counts(Case):
    def test_every_format_has_exact_counts(self):
        self.assert_busy(self.count(scenes(), "busy"))
        self.assertRegex(self.text(), r"ledger\.mutex \(mutex\) 88000 .* deposit \(scenes\.c:\d+\)"
                         r" < teller 80000 .* hold times are estimates")
        rows = csv.DictReader(io.StringIO(
            self.stackshot("--show", "locks", "-f", "csv", "run.stackshot").stdout))
        self.assertIn(["counted_locks", "ledger.mutex", "88000"],
                      [pick(row, "table", "name", "acquisitions") for row in rows])
        self.stackshot("-o", "report.html", "run.stackshot")
        browser = Browser()
        self.addCleanup(browser.end)
        self.assertEqual(browser.open(self.directory / "report.html"), "ready")
        browser.click("#tabs button", "locks")
        self.assertRegex(browser.text("#tables"), r"ledger\.mutex \(mutex\)\s*88000")

    def test_they_survive_sigkill_and_exec_by_an_ordinary_user(self):
        self.environment["XDG_STATE_HOME"] = str(harness.new_directory())
        self.assert_busy(self.count("sh", "-c", f"exec {scenes()} killed", status=-signal.SIGKILL,
                                    prefix=harness.ordinary_user()))

    def test_with_jemalloc_and_origins(self):
        harness.need(JEMALLOC, "libjemalloc")
        report = self.count(scenes("-Wl,--no-as-needed", JEMALLOC), "busy", options=["--origins"])
        self.assert_busy(report)
        self.assertGreater(len(report["counted_locks"]), 3)

    def test_an_allocator_that_locks_under_dlsym(self):
        library = harness.build("counts/allocator.c", "-shared", "-fPIC", name="liballocator.so")
        report = self.count(scenes("-Wl,--no-as-needed", library), "busy")
        self.assert_busy(report)
        self.assertEqual(by_function(named(report["counted_locks"], "arena_lock"))["start"], 1)

    def test_tries_timeouts_waits_and_holds(self):
        report = self.count(scenes(), "staged")
        locks = report["counted_locks"]
        left, right, gate = (named(locks, name) for name in ("left", "right", "gate"))
        self.assertEqual(pick(left, "acquisitions", "contended", "failed_tries", "timeouts"),
                         [1, 0, 7, 2])
        self.assertTrue(0.002 <= left["longest_hold_s"] == left["mean_hold_s"])
        self.assertFalse(left["holds_sampled"])
        self.assertEqual(pick(right, "acquisitions", "contended", "owner_changes"), [3, 1, 2])
        self.assertAlmostEqual(right["contended_share"], 1 / 3, places=5)
        self.assertGreaterEqual(right["longest_wait_s"], 0.03)
        # One hold in 100,000 is long. The coarse clock is good to a tick, of 10 ms at most.
        self.assertTrue(gate["holds_sampled"])
        self.assertGreaterEqual(gate["longest_hold_s"], 0.04)
        self.assertGreaterEqual(gate["mean_hold_s"] * 100000, 0.04)
        self.assertEqual(named(locks, "recursive")["acquisitions"], 2)
        robust, = [lock for lock in locks if lock["made"]["function"] == "make_mutex"]
        self.assertRegex(robust["name"], "^stack 0x")
        self.assertEqual(pick(robust, "acquisitions", "owner_changes"), [2, 1])
        # Four readers overlap, so the lock is in use for less than the sum of their holds.
        catalog, period = named(locks, "catalog"), left["mean_hold_s"] / left["utilisation"]
        busy = catalog["utilisation"] * period
        self.assertGreaterEqual(busy, 0.99 * catalog["longest_hold_s"])
        self.assertLess(busy, 4 * catalog["mean_hold_s"] - 0.12)
        self.assertEqual(report["lock_misuses"], [])

    def test_conditions_and_a_cancelled_wait(self):
        report = self.count(scenes(), "conditions")
        self.assertEqual(pick(named(report["counted_conditions"], "arrived"), "waits", "timeouts",
                              "signals", "broadcasts", "signals_without_waiter"), [4, 2, 3, 1, 3])
        self.assertEqual(named(report["counted_locks"], "gate")["reacquisitions"], 2)
        self.assertEqual(report["lock_misuses"], [])

    def test_children_count_apart_but_share_a_shared_lock(self):
        report = self.count(scenes(), "forks")
        locks = report["counted_locks"]
        own = {lock["pid"]: lock["acquisitions"] for lock in locks if lock["name"] == "left"}
        self.assertEqual(sorted(own.values()), [1, ROUNDS, ROUNDS, ROUNDS])
        self.assertRegex(*[lock["name"] for lock in locks if lock["acquisitions"] == 3 * ROUNDS],
                         r"/queue\+0x(28|30)$")
        self.assertEqual(report["lock_misuses"], [])

    def test_millions_of_locks_are_grouped(self):
        report = self.count(scenes(), "many")
        self.assertEqual({row["made"]["function"]: row["acquisitions"]
                          for row in report["counted_lock_groups"]},
                         {"serve_requests": 2000000, "visit_cells": 1000000})
        self.assertEqual(sum(lock["acquisitions"] for lock in report["counted_locks"]), 3000005)
        self.assertEqual(named(report["counted_locks"], "ledger.mutex")["acquisitions"], 5)

    def test_sites_are_above_the_standard_library(self):
        report = self.count(harness.build("counts/wrapped.cc", "-O0", "-std=c++17", compiler="g++"))
        self.assertEqual(by_function(named(report["counted_locks"], "stock")),
                         {"buy": 30, "sell": 10})
        self.assertEqual(by_function(named(report["counted_locks"], "prices")), {"quote": 30})
        self.assertEqual(by_function(named(report["counted_conditions"], "restocked"), "waits"),
                         {"sell": 10})
        order, = report["lock_misuses"]
        self.assertEqual((order["then"]["function"], order["certain"]), ("transfer", False))

    def test_libraries_that_take_each_others_place(self):
        for name, size in ("first", 16), ("second", 48):
            shutil.copy(harness.build("counts/plugin.c", "-shared", "-fPIC", f"-DNAME={name}",
                                      f"-DFRAME_SIZE={size}"), self.directory / f"{name}.so")
        locks = self.count(scenes(), "plugins")["counted_locks"]
        self.assertCountEqual([by_function(lock) for lock in locks], [{"first": 3}, {"second": 3}])


class Misuse(Case):
    def test_both_orders_and_wrong_unlocks(self):
        found = {row["kind"]: row for row in self.count(scenes(), "misuse")["lock_misuses"]}
        self.assertEqual(len(found), 3)
        order, stolen = found["order"], found["not-owner"]
        self.assertEqual(pick(order, "lock", "other_lock", "certain"), ["left", "right", True])
        self.assertEqual([order[key]["function"] for key in ("then", "reverse_then")],
                         ["forwards", "backwards"])
        self.assertEqual((stolen["lock"], stolen["held"]["function"], stolen["times"]),
                         ("gate", "misuse", 3))
        self.assertEqual(stolen["then"]["function"], "steal")
        self.assertEqual(found["not-held"]["lock"], "ledger.mutex")
        self.assertRegex(self.text("--show", "summary"),
                         "left and right were taken in both orders.* gate was unlocked by thread")

    def test_orders_that_cannot_deadlock(self):
        self.assertEqual(self.count(scenes(), "innocent")["lock_misuses"], [])
        order, = self.count(scenes(), "unguarded")["lock_misuses"]
        self.assertEqual(pick(order, "lock", "other_lock"), ["left", "right"])


class Manners(Case):
    def test_the_program_computes_the_same(self):
        for compiler, flags in ("gcc", []), ("musl-gcc", ["-idirafter", "/usr/include"]):
            multiarch = [f"-idirafter{path.parent}" for path in Path("/usr/include").glob("*/asm")]
            program = harness.build("counts/manners.c", *flags, *multiarch, compiler=compiler)
            alone = subprocess.run([program], capture_output=True, text=True, check=True,
                                   timeout=harness.PATIENCE)
            report = self.count(program)
            self.assertEqual(self.result.stdout, alone.stdout)
            locks = report["counted_locks"]
            rounds, handled = map(int, self.result.stderr.split()[:2])
            self.assertEqual(named(locks, "in_handler")["acquisitions"], handled)
            self.assertIn(rounds, [by_function(lock).get("use") for lock in locks])
            self.assertEqual([named(locks, name)["acquisitions"]
                              for name in ("chain[0]", "chain[39]", "sandboxed")], [1, 1, 1])
            self.assertIn("more than 16 locks", str(report["warnings"]))

    def test_sanitized_programs_run(self):
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"
        self.assert_busy(self.count(scenes("-fsanitize=address"), "busy"))

    def test_the_program_outlives_stackshot(self):
        run = self.spawn(harness.installed_path(), "--count-locks", "-o", "run.stackshot", "--",
                         "sh", "-c", f"echo ready; read _; {scenes()} busy; echo $?",
                         cwd=self.directory)
        self.assertEqual(run.read_line(), "ready")
        run.send_signal(signal.SIGKILL)
        run.wait()
        run.send_line()
        self.assertEqual(run.read_line(), "0")

    def test_it_says_when_it_cannot_count(self):
        static = scenes("-static", "-DWITHOUT_PLUGINS")
        self.assertIn("cannot be counted", str(self.count(static, "conditions")["warnings"]))
        self.assertIn("the locks of scenes cannot be counted",
                      str(self.count("sh", "-c", f"{static} staged")["warnings"]))
        self.directory = harness.new_directory()
        self.assertIn("saw no call", str(self.count("true")["warnings"]))
        self.assertIn("launch it",
                      self.stackshot("--count-locks", "-p", os.getpid(), status=2).stderr)
        alone = self.stackshot("--count-locks", "-o", "report.json", "--", "true")
        self.assertIn("is missing", alone.stderr)
        self.assertNotIn("counted_locks", json.loads((self.directory / "report.json").read_text()))


if __name__ == "__main__":
    harness.main()
