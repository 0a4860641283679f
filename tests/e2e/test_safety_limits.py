"""What stackshot may do without privileges, and what it takes at scale."""
import os
import re
import signal

import harness
import watched
from watched import INTERRUPTING, QUICK, samples_in, target


def without(what):
    return harness.build("without.c"), what


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


class Permissions(watched.TestCase):
    def setUp(self):
        super().setUp()
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # LeakSanitizer calls ptrace

    def test_stop_none_never_calls_ptrace(self):
        program = self.start(target("busy"))
        prefix = without("ptrace")
        result = self.stackshot("-p", program.pid, prefix=prefix, status=1)
        self.assertIn("was killed", result.stderr)
        self.assertEqual(self.sample(program, "none", prefix=prefix, shots=20)["shots"], 20)
        self.stackshot("--stop", "none", *QUICK, "--", target("exec_chain"), 3, prefix=prefix,
                       status=42)

    def test_stop_none_takes_stacks_from_perf(self):
        with open("/proc/sys/kernel/perf_event_paranoid") as setting:
            is_open = int(setting.read()) <= 2
        for user in ([], harness.ordinary_user()):
            with self.subTest(user=user):
                program = self.start(*user, target("busy"))
                report = self.sample(program, "none", prefix=user)
                self.assertEqual(report["sampling"]["interrupts"], 0)
                if is_open or (harness.IS_ROOT and not user):
                    self.assertGreater(samples_in(report, "compute"), 100)
                else:
                    self.assert_warns(report, "perf_event_open is not permitted")
                program.end()

    def test_stop_none_counts_without_stacks_where_perf_is_denied(self):
        program = self.start(target("busy"))
        watched.await_states(program.pid, "RS")
        report = self.sample(program, "none", prefix=without("perf"), shots=20)
        self.assertEqual(report["sampling"]["samples"], 40)
        self.assertGreaterEqual(report["sampling"]["stackless_samples"], 20)
        self.assertTrue(samples_in(report, "main"))
        self.assert_warns(report, "without stacks: perf_event_open is not permitted")

    def test_whatever_traces_or_reads_a_launched_command_is_its_ancestor(self):
        """Yama's scope 1 asks that the caller's process be an ancestor of the target."""
        harness.need_programs("strace")
        log = self.directory / "calls"
        strace = ("strace", "-f", "-b", "execve", "-o", log, "-e",
                  "trace=ptrace,process_vm_readv,openat,clone,clone3,fork,vfork")
        script = ('p=$$; while [ $p -gt 1 ]; do p=$(cut -d " " -f 4 /proc/$p/stat); echo $p; done; '
                  f'exec {target("exec_chain")} 100')
        result = self.stackshot(*QUICK, "-o", "/dev/null", "--", "sh", "-c", script, prefix=strace,
                                status=42)
        parent_threads, unfinished, callers = set(result.stdout.split()), {}, set()
        for line in log.read_text().splitlines():
            tid, call = line.split(None, 1)
            if call.startswith("<..."):
                call = unfinished.pop(tid, "") + call
            elif call.endswith("<unfinished ...>"):
                unfinished[tid] = call
            if "CLONE_THREAD" in call:
                parent_threads.update(re.findall(r"= (\d+)$", call))
            if re.match(r"ptrace|process_vm_readv|openat.*/proc/\d", call):
                callers.add(tid)
        self.assertIn("PTRACE_SEIZE", log.read_text())
        self.assertLessEqual(callers, parent_threads)

    def test_another_user_s_process_is_refused_with_the_cure(self):
        harness.need(harness.IS_ROOT, "root")
        program = self.start(target("busy"))
        result = self.stackshot("-p", program.pid, prefix=harness.ordinary_user(), status=1)
        self.assertRegex(result.stderr, "another user.*sudo")


class FailingCalls(watched.TestCase):
    def test_a_kernel_whose_waitid_is_too_old_is_refused_at_the_start(self):
        program = self.start(target("busy"))
        prefix = (harness.build("without.c"), "waitid")
        result = self.stackshot("-p", program.pid, "-d", "1h", prefix=prefix, status=1)
        self.assertRegex(" ".join(result.stderr.split()), r"Linux 4\.7.*--stop none")
        self.assertEqual(self.sample(program, "none", shots=3, prefix=prefix)["shots"], 3)

    def test_an_unexpected_error_lets_go_and_ends_the_run(self):
        program = self.start(target("event_loop"))
        busy = self.start(target("busy"))
        for fault, call in (("waiting", "waitid"), ("detach", "PTRACE_DETACH")):
            for mode in watched.INTERRUPTING:
                with self.subTest(fault=fault, mode=mode):
                    result = self.stackshot("-p", f"{busy.pid},{program.pid}", "--stop", mode, "-d",
                                            "1h", prefix=(harness.build("without.c"), fault),
                                            status=1)
                    self.assertIn(f"{call} failed", " ".join(result.stderr.split()))
                    watched.await_release(busy.pid)
                    watched.await_states(busy.pid, "RS")
                    self.counts(program)


class Scale(watched.TestCase):
    def test_ten_thousand_threads_under_1024_descriptors(self):
        program = self.start(target("many_threads"), 10000)
        watched.await_states(program.pid, "RS")
        for mode in INTERRUPTING:
            with self.subTest(mode=mode):
                report = self.sample(program, mode, shots=2, prefix=("prlimit", "--nofile=1024"))
                self.assertEqual(report["sampling"]["samples"], 2 * 10002)
                self.assertEqual(samples_in(report, "rest"), 2 * 10000)
        self.assert_unharmed(program)

    def test_a_rank_past_the_limit_does_not_spoil_the_recording(self):
        program = self.start("env", "PMI_RANK=2000000000", target("busy"))
        self.sample(program, "running", shots=1)
        self.assertIsNone(self.report()["processes"][0]["rank"])

    def test_descriptors_stay_flat(self):
        for name, mode in (("thread_churn", "running"), ("thread_churn", "none"),
                           ("fork_storm", "all")):
            with self.subTest(target=name, mode=mode):
                program = self.start(target(name))
                sampler = self.begin_sampling(program, mode, *QUICK, "--children", "-f", "json")
                capture = watched.capture_process(sampler.pid)
                self.let_work(program, 0.4)
                program.send_signal(signal.SIGSTOP)
                harness.wait_until(lambda: descriptors(sampler.pid) + descriptors(capture) < 70,
                                   "descriptors are closed")
                self.end_sampling(sampler)
                program.end()


if __name__ == "__main__":
    harness.main()
