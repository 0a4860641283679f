"""The questions that stackshot exists for, asked of programs whose answer is known."""
import harness
import programs


class Answers(harness.TestCase):
    def test_four_threads_on_one_mutex(self):
        for idle in (0, 100):
            target = self.start(harness.build("one_mutex.c"), idle)
            shares = self.report("-p", target.pid, "-n", 150, "-r", 200)["categories"]
            target.end()
            self.assertAlmostEqual(shares["lock"]["fraction"], 0.75, delta=0.05)
            self.assertAlmostEqual(shares["idle"]["threads"], idle + 1, delta=1.01)

        self.assertIn("post_entries (one_mutex.c:", self.stackshot().stdout)
        line = self.stackshot("--fraction", "lock").stdout
        self.assertRegex(line, r"^[678]\d\.\d% \[.*\n$")
        self.assertRegex(self.stackshot("--fraction", "lock", "--include-idle").stdout, r"^[23]\.")
        self.stackshot("--fraction", "lock", "--fail-above", 50, status=4)
        self.stackshot("--fraction", "lock", "--fail-above", 90, status=0)

    def test_max_overhead_lowers_the_rate_and_says_so(self):
        target = self.start(harness.build("one_mutex.c"))
        report = self.report(target.pid, "-r", 10000, "-n", 30, "--max-overhead", 1)
        self.assertLess(report["sampling"]["rate"], 5000)
        self.assertIn("--max-overhead lowered the rate to", " ".join(report["warnings"]))

    def test_precision_ends_the_run(self):
        target = self.start(harness.build("one_mutex.c"))
        for share in self.report(target.pid, "--precision", 6, "-r", 200)["categories"].values():
            self.assertLessEqual(share["high"] - share["low"], 0.12)

    def test_open_mpi_rank_waiting_over_tcp(self):
        job = programs.MpiJob(self, "tcp", programs.build_mpi("mpi_late_sender.c", "tcp"))
        report = self.report("-p", job.pids[1], "-n", 150, "-r", 200)
        self.assertGreaterEqual(report["categories"]["spin"]["fraction"], 0.97)
        summary = self.stackshot().stdout
        self.assertIn("await_halo", summary)
        self.assertIn("MPI_Recv", summary)

    def test_mariadb_under_sysbench(self):
        database = programs.MariaDB(self)
        database.load()
        report = self.report("-p", database.pid, "-n", 40, "-r", 100)
        self.assertEqual(report["shots"], 40)
        queries = sum(stack["samples"] for stack in report["stacks"]
                      if "do_command" in harness.functions(stack))
        self.assertGreater(queries, 0.9 * 16 * 40)


if __name__ == "__main__":
    harness.main()
