"""System calls keep their results and their timeouts."""
import errno
import signal

import harness
import watched
from watched import INTERRUPTING, MODES, samples_in, target

BUILDS = ("-fomit-frame-pointer", "-fno-omit-frame-pointer")

# On aarch64 these wait in leaf functions, whose callers are called through a table, and an
# interrupt would change them. So nothing names the callers: see docs/stacks.md.
UNNAMED = {"epoll_pwait2", "semtimedop", "io_getevents", "semop", "ring_wait",
           "ring_submit_and_wait"} if harness.IS_AARCH64 else set()


class BlockingCalls(watched.TestCase):
    timeout, builds, modes = 2, BUILDS, MODES  # the first in seconds

    def build_calls(self, flag):
        return target("blocking_calls", flag, f"-DSECONDS={self.timeout}")

    def start_calls(self, flag):
        program = self.start(self.build_calls(flag))
        watched.await_states(program.pid, "S")
        return program

    def start_sampled(self, flag, mode):
        program = self.start_calls(flag)
        return program, self.begin_sampling(program, mode, "-f", "json")

    def outcomes(self, program):
        """Each call's result, and whether it returned when it should have."""
        output, _ = program.communicate(b"\n", timeout=harness.PATIENCE)
        rows = [line.split() for line in output.decode().splitlines()]
        return {name: (int(result), float(seconds) > self.timeout - 0.05 and
                       (kind == "released" or float(seconds) < 1.5 * self.timeout))
                for name, kind, result, seconds in rows}

    def test_all_keep_their_results_and_timeouts_and_have_whole_stacks(self):
        for flag in self.builds:
            self.build_calls(flag)
        runs = {}
        for flag in self.builds:
            for mode in self.modes:
                runs[flag, mode] = self.start_sampled(flag, mode)
        alone, stopped = self.start_calls(BUILDS[0]), self.start_calls(BUILDS[0])
        stopped.send_signal(signal.SIGSTOP)
        watched.await_states(stopped.pid, "T")
        stopped.send_signal(signal.SIGCONT)
        for program in (*(program for program, _ in runs.values()), alone, stopped):
            self.assertEqual(program.read_line(), "expired")
        reports = {key: self.end_sampling(sampler) for key, (_, sampler) in runs.items()}

        expected = self.outcomes(alone)
        self.assertEqual([punctual for _, punctual in expected.values()], [True] * 30)
        changed = set(self.outcomes(stopped).items()) - set(expected.items())
        self.assertGreaterEqual(len(changed), 20, "the target must notice a plain stop")
        for (flag, mode), report in reports.items():
            with self.subTest(flag=flag, mode=mode):
                self.assertEqual(self.outcomes(runs[flag, mode][0]), expected)
                unnamed = {name for name in expected if not samples_in(report, f"in_{name}")}
                self.assertEqual(unnamed - {"futex"} if UNNAMED and mode == "none" else unnamed,
                                 UNNAMED)
                self.assertEqual(report["sampling"]["cut_calls"], 0)
                inferred = any(frame["inferred"] for stack in report["stacks"]
                               for frame in stack["frames"] if frame["function"] == "in_epoll_wait")
                self.assertEqual(inferred, flag == BUILDS[1] and not harness.IS_AARCH64)


class RunningThreads(watched.TestCase):
    def check_event_loop(self, *arguments):
        for mode in INTERRUPTING:
            with self.subTest(mode=mode):
                program = self.start_apart(target("event_loop"), *arguments)
                self.sample(program, mode)
                self.sample_until("restarted_calls", program, mode)
                self.assert_unharmed(program)
                program.end()

    def test_a_busy_event_loop_sees_no_eintr(self):
        self.check_event_loop()

    def test_real_signals_still_give_eintr(self):
        self.check_event_loop(100)

    def test_a_filter_that_kills_on_restart_syscall_never_sees_it(self):
        program = self.start_apart(target("filtered"))
        for mode in MODES:
            with self.subTest(mode=mode):
                report = self.sample(program, mode, prefix=program.prefix)
                self.assertTrue(samples_in(report, "sleep_long"))
                self.assert_unharmed(program)

    def test_a_connect_that_is_broken_into_keeps_its_result(self):
        program = self.start_apart(target("connector"))
        self.sample_until("restarted_calls", program, "running")
        output, _ = program.communicate(b"\n", timeout=harness.PATIENCE)
        results = {int(line.split()[0]) for line in output.splitlines()}
        self.assertEqual(results, {errno.EINPROGRESS})

    def test_ignored_signals_stay_unseen_without_interrupts(self):
        program = self.start(target("ignored_signal"), "SIGWINCH", 1000)
        self.assertTrue(samples_in(self.sample(program, "none"), "await_events"))
        self.assert_unharmed(program)

    def test_one_long_transfer_goes_on_after_the_run(self):
        for call, mode in (("write", "running"), ("writev", "all"), ("send", "all"),
                           ("sendmsg", "running")):
            with self.subTest(call=call, mode=mode):
                program = self.start(target("stream"), call)
                watched.await_states(program.pid, "S")
                sampler = self.begin_sampling(program, mode)
                program.send_line()
                self.assertEqual(program.read_line(), "ready")
                self.let_work(program, 0.3)
                self.assertTrue(samples_in(self.end_sampling(sampler), "transfer"))
                self.assertEqual(self.counts(program)[1], 0)
                program.end()


if __name__ == "__main__":
    harness.main()
