"""What makes shots cheap must not make them wrong. tests/bench/accuracy.py measures the bias."""
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import harness


def lookout_turns(pid):
    """A lookout gets a CPU one to three times a shot."""
    turns = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            if (task / "comm").read_text() == "lookout\n":
                turns += int((task / "schedstat").read_text().split()[2])
    return turns


class Accuracy(harness.TestCase):
    def sample(self, target, *options, prefix=()):
        """Returns the report, and the recording's header."""
        recording = self.directory / "run.stackshot"
        self.stackshot(target.pid, "-r", 200, "--max-overhead", 20, "-o", recording, *options,
                       prefix=prefix)
        return self.report(recording), harness.records(recording)[0]

    def need_a_standoff(self, header):
        harness.need(len(os.sched_getaffinity(0)) > 1, "two CPUs")
        harness.need("priority" in header, "root, or Linux 6.12")

    def test_a_lone_thread_that_computes_keeps_its_cpu(self):
        report, header = self.sample(self.start(harness.build("late_riser.c"), 3), "-n", 400)
        self.need_a_standoff(header)
        self.assertGreater(report["sampling"]["remote_interrupts"], 100)
        self.assertGreater(report["categories"]["user"]["low"], 0.95)

    def test_one_that_makes_short_calls_is_not_drawn_into_them(self):
        target = self.start(harness.build("../bench/self_timed.c"), self.directory / "ledger",
                            "poll", 2, 1, "unpinned")
        report, header = self.sample(target, "-n", 400)
        self.need_a_standoff(header)
        # It polls for about half of the time, and interrupts from afar would say 95%.
        self.assertTrue(0.15 < report["categories"]["spin"]["fraction"] < 0.85, report["sampling"])

    def test_lookouts_without_any_priority_see_the_same(self):
        target = self.start(harness.build("one_mutex.c"), 0)
        report, header = self.sample(target, "-n", 150,
                                     prefix=[harness.build("without.c"), "priority"])
        self.assertNotIn("priority", header)
        self.assertAlmostEqual(report["categories"]["lock"]["fraction"], 0.75, delta=0.05)

    def test_a_thread_that_moves_after_a_long_sleep_is_seen(self):
        for mode in ("running", "none"):
            target = self.start(harness.build("late_riser.c"), 20)
            sampler = self.spawn(harness.stackshot_path(), target.pid, "--stop", mode, "-r", 200,
                                 "-d", "1h", "--max-overhead", 20, "-f", "json")
            harness.wait_until(lambda: lookout_turns(sampler.pid) > 200, "it is in its stride")
            target.send_line()
            target.read_line()
            turns = lookout_turns(sampler.pid)
            harness.wait_until(lambda: lookout_turns(sampler.pid) > turns + 100, "it has gone on")
            sampler.send_signal(signal.SIGINT)
            stacks = json.loads(sampler.stdout.readall())["stacks"]
            self.assertTrue(any("wait_elsewhere" in harness.functions(stack) for stack in stacks))
            target.end()

    def test_the_kernels_count_leaves_out_a_slow_start(self):
        target = self.start(harness.build("late_riser.c"), 2000)
        began = time.time()
        report, header = self.sample(target, "-n", 1)
        starting = header["start_unix_ns"] / 1e9 - began
        self.assertLess(report["kernel"]["user_s"] - report["duration_s"], starting / 3)


if __name__ == "__main__":
    harness.main()
