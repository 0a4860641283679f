"""Targets that stop, exit, exec, fork or will not stop are unharmed, and never hang the run."""
import os
import signal
import subprocess
import sys
from pathlib import Path

import harness
import watched
from watched import INTERRUPTING, MODES, QUICK, samples_in, target

FREEZER = Path("/sys/fs/cgroup/freezer")


def in_each_mode(test):
    def run(self):
        for mode in MODES:
            with self.subTest(mode=mode):
                self.setUp()
                try:
                    test(self, mode)
                finally:
                    self.doCleanups()
    return run


class LifeCycle(watched.TestCase):
    def recorded_samples(self, program, mode):
        path = self.directory / "run.stackshot"
        self.sample(program, mode, "-o", path, shots=5)
        return [sample for record in harness.records(path) for sample in record.get("samples", [])]

    @in_each_mode
    def test_a_stopped_target_stays_stopped_until_it_is_continued(self, mode):
        program = self.start(target("busy"))
        sampler = self.begin_sampling(program, mode)
        for _ in range(25):
            program.send_signal(signal.SIGSTOP)
            self.assertEqual(os.waitid(os.P_PID, program.pid, os.WSTOPPED).si_status,
                             signal.SIGSTOP)
            watched.await_states(program.pid, "T")
            program.send_signal(signal.SIGCONT)
            self.counts(program)
        program.send_signal(signal.SIGSTOP)
        watched.await_states(program.pid, "T")
        self.end_sampling(sampler)
        report = self.sample(program, mode, shots=5)
        self.assertEqual({stack["kind"] for stack in report["stacks"]}, {"stopped"})
        self.assertEqual(samples_in(report, "compute"), 5)
        self.assertEqual(set(harness.thread_states(program.pid).values()), {"T"})
        program.send_signal(signal.SIGCONT)
        self.assert_unharmed(program)

    @in_each_mode
    def test_the_leader_exits(self, mode):
        program = self.start(target("leader_exits"))
        sampler = self.begin_sampling(program, mode)
        program.send_line()
        self.assertEqual(program.read_line(), "ready")
        self.let_work(program, 0.1)
        self.assertIsNone(sampler.poll())
        self.end_sampling(sampler)
        self.assertEqual(harness.thread_states(program.pid)[program.pid], "Z")
        self.assertTrue(samples_in(self.sample(program, mode, shots=50), "compute"))
        self.assert_unharmed(program)

    @in_each_mode
    def test_a_killed_target_ends_the_run_and_its_parent_learns_how(self, mode):
        program = self.start(target("busy"))
        sampler = self.begin_sampling(program, mode)
        self.let_work(program, 0.03)
        program.kill()
        self.assertEqual(sampler.wait(harness.PATIENCE), 0)
        self.assertEqual(program.wait(), -signal.SIGKILL)

    @in_each_mode
    def test_threads_other_than_the_leader_call_execve(self, mode):
        report = self.report("--stop", mode, "-r", 5000, "--max-overhead", 100, "--",
                             target("exec_chain"), 40, status=42)
        self.assertGreater(report["shots"], 5)

    @in_each_mode
    def test_a_new_program_gets_its_own_stacks(self, mode):
        program = self.spawn("sh", "-c", 'echo; read line; exec "$@"', "sh", target("exec_chain"),
                             2, target("busy"))
        program.read_line()
        sampler = self.begin_sampling(program, mode)
        program.send_line()
        self.assertEqual(program.read_line(), "ready")
        self.let_work(program, 0.3)
        report = self.end_sampling(sampler)
        self.assertIn("busy", [process["name"] for process in report["processes"]])
        self.assertTrue(samples_in(report, "answer_with_counts"))
        self.assert_unharmed(program)

    @in_each_mode
    def test_thread_churn(self, mode):
        program = self.start(target("thread_churn"))
        report = self.sample(program, mode)
        self.assertTrue(samples_in(report, "live_briefly"))
        # Both sides of a clone resume where libc has no unwind tables.
        self.assertEqual([harness.functions(stack) for stack in report["stacks"]
                          if stack["frames"] and not stack["complete"]
                          and "clone" in stack["frames"][0]["function"]], [])
        self.assert_unharmed(program)

    @in_each_mode
    def test_fork_storm(self, mode):
        program = self.start(target("fork_storm"))
        harness.wait_until(
            lambda: len(self.sample(program, mode, "--children")["processes"]) > 3,
            "children are sampled")
        self.assert_unharmed(program)

    @in_each_mode
    def test_a_target_under_strace_is_read_from_outside(self, mode):
        harness.need_programs("strace")
        program = self.start(target("busy"))
        self.spawn("strace", "-qf", "-o", os.devnull, "-p", program.pid)
        harness.wait_until(lambda: all("\nTracerPid:\t0\n" not in status for status in
                                       watched.thread_files(program.pid, "status")), "strace")
        report = self.sample(program, mode, shots=20)
        self.assertTrue(samples_in(report, "main"))
        if mode in INTERRUPTING:
            self.assert_warns(report, "already traced by process")
        self.assertEqual(self.counts(program)[1], 0)

    @in_each_mode
    def test_two_stackshots_on_one_target(self, mode):
        program = self.start(target("signal_storm"))
        other = self.begin_sampling(program, "running")
        reports = self.sample(program, mode), self.end_sampling(other)
        for report in reports:
            self.assertTrue(samples_in(report, "send_bursts"))
        self.assert_unharmed(program)

    @in_each_mode
    def test_a_vfork_parent_is_reported_with_state_and_wchan(self, mode):
        program = self.start(target("vfork_parent"), "for ever")
        harness.wait_until(lambda: "D" in harness.thread_states(program.pid).values(), "vfork")
        self.assertTrue([sample for sample in self.recorded_samples(program, mode)
                         if sample.get("state") == "disk" and sample.get("wchan")])

    def test_a_thread_that_will_not_stop_is_let_go_and_reported(self):
        program = self.start_apart(target("vfork_parent"))
        for mode in INTERRUPTING:
            with self.subTest(mode=mode):
                report = self.sample_until("would_not_stop_samples", program, mode, shots=20)
                self.assert_warns(report, r"would not stop.*thread \d+ .*state D, in \w+")
                self.assert_unharmed(program)

    @in_each_mode
    def test_a_frozen_target(self, mode):
        if not os.access(FREEZER / "tasks", os.W_OK):
            self.skipTest("needs root and the freezer of cgroup v1")
        program = self.start(target("busy"))
        group = FREEZER / f"stackshot-test-{program.pid}"
        group.mkdir()
        self.addCleanup(group.rmdir)
        self.addCleanup(program.end)
        state = group / "freezer.state"
        self.addCleanup(state.write_text, "THAWED")
        (group / "cgroup.procs").write_text(str(program.pid))
        sampler = self.begin_sampling(program, mode)
        for wanted in ("FROZEN", "THAWED") * 10 + ("FROZEN",):
            state.write_text(wanted)
            harness.wait_until(lambda: state.read_text().strip() == wanted, wanted)
            if wanted == "THAWED":
                self.counts(program)
        self.end_sampling(sampler)
        frozen = [sample for sample in self.recorded_samples(program, mode) if "state" in sample]
        self.assertEqual([(sample["state"], "wchan" in sample) for sample in frozen],
                         [("disk", True)] * 2)
        state.write_text("THAWED")
        self.assert_unharmed(program)

    @in_each_mode
    def test_odd_thread_names(self, mode):
        program = self.start(target("odd_names"))
        watched.await_states(program.pid, "RS")
        report = self.sample(program, mode, shots=20)
        self.assertEqual(report["sampling"]["samples"], 7 * 20)
        self.assertEqual(samples_in(report, "bear_name"), 5 * 20)
        text = self.stackshot("--show", "all").stdout
        self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f]")

    @in_each_mode
    def test_a_process_that_takes_over_the_pid_is_left_alone(self, mode):
        harness.need(harness.IS_ROOT, "root")
        result = subprocess.run(
            ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable, "-B",
             harness.TARGETS / "safety/reuse_pid.py", target("busy"), target("large_reads"),
             harness.stackshot_path(), "--stop", mode, "-d", "1h", "-f", "folded",
             *map(str, QUICK)], env=self.environment, capture_output=True, text=True,
            timeout=harness.PATIENCE)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("answer_with_counts", result.stdout)
        self.assertNotIn("read_zeroes", result.stdout)


class NarrowPrograms(watched.TestCase):
    def setUp(self):
        super().setUp()
        harness.need(not harness.IS_AARCH64, "a compiler of 32-bit programs")

    def test_one_is_refused_by_name(self):
        program = self.start(target("busy", "-m32"))
        self.assertIn("32-bit", self.stackshot("-p", program.pid, status=1).stderr)
        self.assert_unharmed(program)

    @in_each_mode
    def test_one_that_is_launched_runs_on(self, mode):
        result = self.stackshot("--stop", mode, "--", target("exec_chain", "-m32"), 3, status=42)
        self.assertIn("32-bit", result.stderr)

    @in_each_mode
    def test_one_that_replaces_the_target_is_not_interrupted(self, mode):
        program = self.start_apart("sh", "-c", 'echo ready; read line; exec "$0"',
                                   target("event_loop", "-m32"))
        sampler = self.begin_sampling(program, mode, prefix=program.prefix)
        program.send_line()
        self.assertEqual(program.read_line(), "ready")
        self.let_work(program, 0.2)
        self.assert_warns(self.end_sampling(sampler), "32-bit")
        self.assert_unharmed(program)


if __name__ == "__main__":
    harness.main()
