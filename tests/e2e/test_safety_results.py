"""Calls that an interrupt cuts are repaired, and end with the results that they would have had."""
import hashlib
import itertools
import json
import subprocess
import sys
from pathlib import Path

import harness
import provocations
import watched
from watched import INTERRUPTING, samples_in, target

FRANTIC = ("-r", 5000, "--max-overhead", 100)
LEAST_REPAIRS = 5


def cpu_ns(tid):
    return int(Path(f"/proc/{tid}/schedstat").read_text().split()[0])


class Provoked(watched.TestCase):
    """Each program has the next of the settings. tests/bench/changed_results.py tries them all."""

    def check(self, cases, function, settings=provocations.SETTINGS, least=LEAST_REPAIRS):
        for case, (mode, denied, apart) in zip(cases, itertools.cycle(settings)):
            with self.subTest(case=" ".join(case), mode=mode, denied=denied, apart=apart):
                command, prefix = provocations.commands(case, denied, apart)
                program = self.start(*command)
                reports = []

                def total(key):
                    return sum(report["sampling"][key] for report in reports)

                def meets_hazard():
                    reports.append(self.report("-p", program.pid, "--stop", mode, "-d", "0.1s",
                                               *FRANTIC, prefix=prefix))
                    return total("restarted_calls") >= least and samples_in(reports[-1], function)

                try:
                    harness.wait_until(meets_hazard, "calls have been repaired")
                    watched.await_release(program.pid)
                    self.assertEqual(self.counts(program)[1], 0, "the target has noticed")
                    self.assertEqual(total("cut_calls"), 0)
                finally:
                    program.communicate(timeout=harness.PATIENCE)

    def test_transfers_are_whole(self):
        self.check(provocations.TRANSFERS, "transfer")

    def test_transfers_that_may_not_block_are_left_alone(self):
        self.check(provocations.UNREPAIRED, "transfer", least=0)

    def test_transfers_that_are_short_by_nature_gain_no_signal_and_lose_no_error(self):
        self.check(provocations.DEAD_ENDS, "transfer", least=2 * LEAST_REPAIRS)

    def test_calls_that_are_being_entered(self):
        self.check(provocations.ENTERING, "enter", [("running", False, True)], least=1)

    def test_ignored_signals_cut_no_call_of_another_thread(self):
        self.check(provocations.IGNORED, "await_events", least=0)


class IgnoredSignals(watched.TestCase):
    def test_on_a_crowded_machine(self):
        for _ in range(3):
            self.start(target("busy"))
        for case in (("SIGWINCH", 1000), ("SIGCHLD", 2000)):
            with self.subTest(case=case):
                program = self.start(*harness.ordinary_user(), target("ignored_signal"), *case)
                self.report("-p", program.pid, "-d", "0.5s", *FRANTIC,
                            prefix=provocations.denied_perf())
                self.assert_unharmed(program)
                program.end()

    def test_no_blocked_thread_is_woken_that_could_take_the_signal(self):
        program = self.start(target("ignored_signal"), "SIGWINCH", 10**9)
        report = self.sample(program, "all")
        # One for the leader, and two if the thread that reads its input is woken too.
        self.assertAlmostEqual(report["sampling"]["interrupts"] / report["shots"], 1, delta=0.4)

    def test_a_busy_leader_keeps_its_stack(self):
        """By interrupts while no such signal comes, and by perf while they do."""
        for interval, user, prefix in ((10**9, harness.ordinary_user(), provocations.denied_perf()),
                                       (1000, [], [])):
            with self.subTest(interval=interval):
                program = self.start(*user, target("ignored_signal"), "SIGWINCH", interval)
                sampler = self.begin_sampling(program, "running", prefix=prefix)
                # perf has no stack before its first period of CPU time, however long that takes.
                enough = cpu_ns(program.pid) + 10**8
                harness.wait_until(lambda: cpu_ns(program.pid) > enough, "it has computed")
                report = self.end_sampling(sampler)
                self.assertGreater(samples_in(report, "compute"), 0.7 * report["shots"])
                self.assert_unharmed(program)
                program.end()


class RealPrograms(watched.TestCase):
    def launch(self, mode, *command):
        """Returns what the command has printed, once a run has needed repairs."""
        path = self.directory / "report.json"
        outputs = set()

        def meets_hazard():
            outputs.add(self.stackshot("--stop", mode, *FRANTIC, "-o", path, "--", *command,
                                       text=False).stdout)
            return json.loads(path.read_text())["sampling"]["restarted_calls"]
        harness.wait_until(meets_hazard, "a call has been repaired")
        return outputs

    def test_dd(self):
        for mode, source in zip(INTERRUPTING, ("/dev/urandom", "/dev/zero")):
            outputs = self.launch(mode, "dd", f"if={source}", "bs=1M", "count=30")
            self.assertEqual({len(output) for output in outputs}, {30 << 20})

    def test_unbuffered_python(self):
        command = (sys.executable, "-u", "-c",
                   "for line in range(100): print(f'{line:03}' * 200000)")
        expected = hashlib.sha256(subprocess.check_output(command)).hexdigest()
        for mode in INTERRUPTING:
            self.assertEqual({hashlib.sha256(output).hexdigest()
                              for output in self.launch(mode, *command)}, {expected})

    def test_a_sanitizer_that_is_about_to_trace_its_program_finds_it_free(self):
        program = self.start(target("leak_check"))
        for mode in INTERRUPTING:
            self.assertEqual(self.sample(program, mode, shots=30)["sampling"]["paused"], 0)

    def test_a_set_uid_program_keeps_its_privilege(self):
        harness.need(harness.IS_ROOT, "root")
        user = harness.ordinary_user()

        def meets_hazard():
            program = self.start(*user, provocations.set_uid_program(), 0.5)
            sampler = self.begin_sampling(program, "running", prefix=user)
            answer, _ = program.communicate(b"\n", timeout=harness.PATIENCE)
            self.assertEqual(int(answer.split()[1]), 0)
            output, _ = sampler.communicate(timeout=harness.PATIENCE)
            return json.loads(output)["sampling"]["restarted_calls"]
        harness.wait_until(meets_hazard, "an execve has been repaired")


if __name__ == "__main__":
    harness.main()
