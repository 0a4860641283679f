"""What makes shots cheap must not make them wrong. tests/bench/accuracy.py measures the bias."""
import json
import os
import resource
import signal
import struct
import time
from pathlib import Path

import harness
import watched

QUEUED, INTERRUPTED, REMOTE = 2, 4, 8  # of enum sample_flag
# Two threads on each CPU wake at once, so one of them waits for it before it can leave its call.
IN_STEP = ("in-step", 3000, min(2 * len(os.sched_getaffinity(0)), 64), "pinned")


def worker_turns(pid):
    """A worker gets a CPU one to three times a shot."""
    capture = watched.capture_process(pid)
    return sum(int(line.split()[2]) for line in watched.thread_files(capture, "schedstat"))


def samples_in(recording):
    """The first thread's samples, each with the name of its descriptor."""
    names, sample = {None: ""}, {}
    for record in harness.records(recording):
        if record["type"] == "descriptor":
            names[record["id"]] = record.get("name", "")
        elif record["type"] == "shot":
            for change in record.get("samples", []):
                sample = {**sample, **change}
            yield sample, names[sample.get("descriptor")]


def sleeps(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def switch_logs(pid):
    return Path(f"/proc/{watched.capture_process(pid)}/maps").read_text().count("[perf_event]")


class Accuracy(harness.TestCase):
    def sample(self, target, *options, prefix=()):
        """Returns the report, and the recording's header."""
        recording = self.directory / "run.stackshot"
        self.stackshot(target.pid, "-r", 200, "--max-overhead", 20, "-o", recording, *options,
                       prefix=prefix)
        return self.report(recording), harness.records(recording)[0]

    def need_remote_interrupts(self, header):
        harness.need(len(os.sched_getaffinity(0)) > 1, "two CPUs")
        harness.need("priority" in header, "root, or Linux 6.12")

    def need_perf(self):
        target = self.start(harness.build("late_riser.c"), 0)
        warnings = self.report(target.pid, "--stop", "none", "-n", 2)["warnings"]
        target.end()
        harness.need(not any("perf_event_open" in text for text in warnings), "perf_event_open")

    def test_a_lone_thread_that_computes_keeps_its_cpu(self):
        report, header = self.sample(self.start(harness.build("late_riser.c"), 3), "-n", 400)
        self.need_remote_interrupts(header)
        self.assertGreater(report["sampling"]["remote_interrupts"], 100)
        self.assertGreater(report["categories"]["user"]["low"], 0.95)

    def test_one_that_makes_short_calls_is_not_drawn_into_them(self):
        report, own = self.timed(("poll", 2, 1, "unpinned"), "running", shots=1000, rate=500)
        # It polls for about half of the time, and interrupts from afar would say 95%.
        self.assert_true_share(report, own, "spin")

    def test_shots_that_last_long_on_a_crowded_machine_hide_nothing(self):
        for cpu in sorted(os.sched_getaffinity(0))[-2:]:
            self.start("taskset", "-c", cpu, harness.build("late_riser.c"), 0)
        report, own = self.timed(("convoy", 100, 6, "unpinned"), "running", shots=200, rate=500)
        self.assertLess(report["sampling"]["missed_shots"], 100)
        self.assert_true_share(report, own, "lock")

    def test_a_select_that_spins_is_told_from_one_that_waits(self):
        for compiler in ("gcc", "musl-gcc"):
            with self.subTest(compiler=compiler):
                report, own = self.timed(("select", 2, 2, "unpinned"), "running", compiler=compiler)
                self.assert_true_share(report, own, "spin")

    def test_a_call_that_waits_for_a_cpu_is_not_said_to_run(self):
        one_cpu = ("taskset", "-c", max(os.sched_getaffinity(0)))
        for _ in range(3):
            self.start(*one_cpu, harness.build("late_riser.c"), 0)
        target = self.start(*one_cpu, watched.target("large_reads"))
        text = self.stackshot(target.pid, "-n", 60).stdout
        self.assertIn("read, mostly waiting for a CPU", " ".join(text.split()))

    def test_workers_without_any_priority_see_the_same(self):
        target = self.start(harness.build("one_mutex.c"), 0)
        report, header = self.sample(target, "-n", 150,
                                     prefix=[harness.build("without.c"), "priority"])
        self.assertNotIn("priority", header)
        self.assertAlmostEqual(report["categories"]["lock"]["fraction"], 0.75, delta=0.05)

    def stacks_around_a_line(self, target, mode):
        """Sends the target a line while a sampler is in its stride."""
        sampler = self.spawn(harness.stackshot_path(), target.pid, "--stop", mode, "-r", 200,
                             "-d", "1h", "--max-overhead", 20, "-f", "json")
        harness.wait_until(lambda: worker_turns(sampler.pid) > 200, "it is in its stride")
        target.send_line()
        target.read_line()
        turns = worker_turns(sampler.pid)
        harness.wait_until(lambda: worker_turns(sampler.pid) > turns + 200, "it has gone on")
        sampler.send_signal(signal.SIGINT)
        stacks = json.loads(sampler.stdout.readall())["stacks"]
        target.end()
        return [harness.functions(stack) for stack in stacks]

    def test_a_thread_that_moves_after_a_long_sleep_is_seen(self):
        for mode in ("running", "none"):
            stacks = self.stacks_around_a_line(self.start(harness.build("late_riser.c"), 20), mode)
            self.assertTrue(any("wait_elsewhere" in functions for functions in stacks))

    def test_stop_none_follows_a_thread_that_takes_the_leaders_place(self):
        self.need_perf()
        stacks = self.stacks_around_a_line(self.start(harness.build("late_exec.c")), "none")
        self.assertTrue(any("compute_anew" in functions for functions in stacks), stacks)

    def assert_true_share(self, report, own, category):
        """Within the 99.9% interval, and 3 points of bias; and that interval is of some use."""
        share = report["categories"][category]
        self.assertTrue(share["low"] - 0.03 < own[category] < share["high"] + 0.03, (share, own))
        self.assertLess(share["high"] - share["low"], 0.25)

    def timed(self, workload, stop, user=(), without=None, shots=400, rate=200, compiler="gcc"):
        """The report on a workload that times itself, and the workload's own shares."""
        ledger = self.directory / "ledger"
        target = self.start(*user, harness.build("../bench/self_timed.c", compiler=compiler),
                            ledger, *workload)
        hindrance = [harness.build("without.c"), without] if without else []
        report = self.report(target.pid, "--stop", stop, "-n", shots, "-r", rate, "--include-idle",
                             "--max-overhead", 20, "--confidence", 0.999,
                             prefix=[*user, *hindrance])
        target.end()
        ticks = [sum(column) for column in zip(*struct.iter_unpack("5Q24x", ledger.read_bytes()))]
        shares = zip(("lock", "spin", "syscall", "user", "idle"), ticks)
        return report, {category: part / sum(ticks) for category, part in shares}

    def test_late_workers_do_not_lose_the_work_that_kept_them_out(self):
        self.need_perf()
        limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
        harness.need(not 0 <= limit < IN_STEP[2] * (128 << 10), "a higher ulimit -l")
        report, own = self.timed(IN_STEP, "running", without="priority")
        self.assertAlmostEqual(report["categories"]["user"]["fraction"], own["user"], delta=0.1)

    def test_a_woken_thread_is_still_in_its_wait_and_one_at_work_in_the_same_call_is_not(self):
        harness.need(Path("/proc/self/sched").exists(), "/proc/self/sched")
        cpu = max(os.sched_getaffinity(0))
        target = self.start("taskset", "-c", cpu, harness.build("two_reads.c"))
        self.sample(target, "-n", 600)
        found = {(name == "/dev/zero", sample.get("state", "running"), sample["flags"] & QUEUED)
                 for sample, name in samples_in(self.directory / "run.stackshot")
                 if sample.get("syscall") == "read"
                 and sample["flags"] & (INTERRUPTED | REMOTE) == INTERRUPTED}
        self.assertIn((False, "sleeping", QUEUED), found)
        self.assertIn((True, "running", 0), found)
        self.assertNotIn((True, "sleeping", QUEUED), found)

    def test_stop_none_does_not_take_a_woken_thread_for_one_at_work(self):
        self.need_perf()
        report, own = self.timed(IN_STEP, "none")
        self.assertAlmostEqual(report["categories"]["idle"]["fraction"], own["idle"], delta=0.1)
        self.assertGreater(report["sampling"]["unseen_samples"], 0)

    def test_stop_none_allows_for_short_waits_where_perf_is_denied(self):
        report, own = self.timed(("sleep", 100, 1, "unpinned"), "none", without="perf")
        self.assertGreater(report["categories"]["idle"]["high"], own["idle"])

    def test_stop_none_allows_for_a_starved_sleeper_where_perf_is_denied(self):
        one_cpu = ("taskset", "-c", max(os.sched_getaffinity(0)))
        target = self.start(*one_cpu, "nice", "-n", 12, harness.build("../bench/self_timed.c"),
                            self.directory / "ledger", "sleep", 100, 1, "unpinned")
        harness.wait_until(lambda: sleeps(target.pid) > 200, "its first sleeps")
        for _ in range(4):
            self.start(*one_cpu, harness.build("late_riser.c"), 0)
        report = self.report(target.pid, "--stop", "none", "-n", 200, "-r", 200, "--include-idle",
                             prefix=[harness.build("without.c"), "perf"])
        self.assertGreater(report["categories"]["idle"]["high"], 0.95)

    def test_stop_none_allows_for_calls_that_a_user_cannot_see_into(self):
        report, own = self.timed(("poll", 2, 1, "unpinned"), "none", user=harness.ordinary_user())
        self.assertGreater(report["categories"]["spin"]["high"], own["spin"] / 2)
        if paranoia() >= 2:
            counts = report["sampling"]
            self.assertGreater(counts["unseen_samples"] + counts["mode_unknown_samples"], 40)
            self.assertIn("not-told-apart", [cause["kind"] for cause in report["verdict"]])
            self.assertRegex(self.stackshot(prefix=harness.ordinary_user()).stdout,
                             r"poll spin .* not told apart")

    def test_switch_logs_leave_the_target_its_locked_memory(self):
        self.need_perf()
        for limit, logs in ((64 << 10, 0), (256 << 10, 2)):
            target = self.start("prlimit", f"--memlock={limit}",
                                harness.build("../bench/self_timed.c"), self.directory / "ledger",
                                "sleep", 100, 4, "unpinned")
            sampler = self.spawn(harness.build("without.c"), "priority", harness.stackshot_path(),
                                 target.pid, "-r", 200, "--max-overhead", 20, "-d", "1h")
            harness.wait_until(lambda: worker_turns(sampler.pid) > 300, "it is in its stride")
            harness.wait_until(lambda: switch_logs(sampler.pid) >= logs, "it keeps its logs")
            self.assertLessEqual(switch_logs(sampler.pid), logs)
            sampler.end()
            target.end()

    def test_the_kernels_count_leaves_out_a_slow_start(self):
        target = self.start(harness.build("late_riser.c"), 2000)
        began = time.time()
        report, header = self.sample(target, "-n", 1)
        starting = header["start_unix_ns"] / 1e9 - began
        self.assertLess(report["kernel"]["user_s"] - report["duration_s"], starting / 3)


if __name__ == "__main__":
    harness.main()
