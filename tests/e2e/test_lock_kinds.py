"""Locks other than the C library's, against the time that each target measures itself."""
import subprocess

import contention
import harness

SAMPLING = ("-n", 100, "-r", 400)
TOLERANCE = 0.4  # threads, of four; tests/bench/lock_systems.py has the close figures
ATTEMPTS = 3  # a crowded machine changes the contention from moment to moment


class Kinds(harness.TestCase):
    def check(self, *command):
        """Returns the rows of the target's locks."""
        target = self.start(*command, cwd=harness.new_directory())
        for _ in range(ATTEMPTS):
            report, own = contention.measure(self, target, *SAMPLING)
            seen = report["categories"]["lock"]["threads"]
            if abs(seen - own) < TOLERANCE:
                break
        target.end()
        self.assertGreater(own, 1)
        self.assertAlmostEqual(seen, own, delta=TOLERANCE)
        return report["locks"]

    def test_each_kind_is_one_row_at_the_programs_own_line(self):
        program = contention.build_cxx("kinds.cc")
        for kind in subprocess.check_output([program], text=True).split():
            with self.subTest(kind):
                lock, = self.check(program, kind)
                for wait in lock["waits"]:
                    self.assertRegex(wait["site"]["function"], "^serve<")

    def test_a_stripped_lock_shows_by_its_use(self):
        stripped = self.directory / "stripped"
        subprocess.run(["strip", "-o", stripped, contention.build_cxx("kinds.cc")], check=True)
        self.assertEqual(self.check(stripped, "futex")[0]["home"], "static")

    def test_sqlite(self):
        lock = self.check(harness.build("locks/sqlite.c", "-lsqlite3"))[0]  # it has mutexes too
        self.assertEqual((lock["name"], lock["waits"][0]["site"]["function"]),
                         ("SQLite's database lock", "write_rows"))

    def test_idle_threads_are_on_no_lock(self):
        program, stripped = contention.build_cxx("idle.cc"), self.directory / "stripped"
        subprocess.run(["strip", "-o", stripped, program], check=True)
        for build in (program, stripped):
            report = self.report("-p", self.start(build).pid, "--max-overhead", 100, *SAMPLING)
            self.assertLess(report["categories"]["lock"]["threads"], 0.1, report["locks"])
            self.assertGreater(report["categories"]["idle"]["threads"], 13)
            self.assertIn("unclassified waits",
                          self.stackshot("--fraction", "lock").stdout)

    def test_threads_are_stuck_though_no_holder_is_known(self):
        target = self.start(contention.build_cxx("idle.cc"), "stuck")
        harness.wait_until(lambda: set(harness.thread_states(target.pid).values()) == {"S"},
                           "all threads wait")
        text = self.stackshot("-p", target.pid, "-d", 1.3).stdout
        self.assertRegex(text, r"2 threads are stuck on locks.*\n.* in take_both \(idle.cc")


if __name__ == "__main__":
    harness.main()
