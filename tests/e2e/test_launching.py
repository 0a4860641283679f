"""A launched command lives as it would without stackshot."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import harness
import programs
from terminal import Terminal

SILENT = ("-o", "/dev/null")


def is_pending(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().split("ShdPnd:")[1].split()[0]
    return int(mask, 16) >> (number - 1) & 1


class Launching(harness.TestCase):
    def echo(self, *arguments):
        """Returns stackshot, and the pid of its command."""
        sampler = self.start(harness.stackshot_path(), *SILENT, *arguments, "--",
                             harness.build("signal_echo.c"), stderr=subprocess.DEVNULL)
        return sampler, int(sampler.words[0])

    def test_status_is_the_commands(self):
        (self.directory / "text").write_text("")
        for command, status in [(["true"], 0), (["sh", "-c", "exit 42"], 42), (["./absent"], 127),
                                (["./text"], 126), (["sh", "-c", "kill $$"], -signal.SIGTERM)]:
            self.stackshot("--", *command, status=status)

    def test_inherits_what_stackshot_was_given_and_no_more(self):
        def unusual():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        masks = ["grep", "^Sig[BI]", "/proc/self/status"]
        for command in (masks, ["ls", "/proc/self/fd"], ["cat"]):
            options = {"preexec_fn": unusual, "input": "a line\n", "text": True}
            alone = subprocess.run(command, capture_output=True, **options)
            self.assertEqual(self.stackshot("-oshots/", "--", *command, **options).stdout,
                             alone.stdout)

    def test_each_signal_arrives_once(self):
        sampler, _ = self.echo()
        for send in (os.killpg, os.kill):
            for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGTERM, signal.SIGHUP,
                           signal.SIGQUIT):
                # The kernel merges a signal with one of its number that is still pending.
                harness.wait_until(lambda: not is_pending(sampler.pid, number),
                                   "stackshot has taken the signal before")
                send(sampler.pid, number)
                self.assertEqual(sampler.read_line(), str(int(number)))
        # Signals are passed on in order, so any second copy would come before this.
        sampler.send_signal(signal.SIGUSR2)
        self.assertEqual(sampler.read_line(), "end")
        self.assertEqual(sampler.wait(), 7)

    def test_ctrl_c_arrives_once_and_brings_the_report(self):
        terminal = Terminal(self, "-o", "r.txt", "--", harness.build("signal_echo.c"))
        terminal.expect("ready")
        terminal.type("\x03")
        terminal.expect("wrote r.txt")
        terminal.process.send_signal(signal.SIGUSR2)
        self.assertEqual(terminal.finish(), 7)
        self.assertEqual(terminal.screen.replace("^C", "").split().count("2"), 1)
        self.assertNotIn("\x1b", terminal.screen)

    def test_keeps_the_terminal(self):
        terminal = Terminal(self, "--", "sh", "-c", "read word </dev/tty; echo got-$word")
        terminal.type("this\n")
        self.assertEqual(terminal.finish(), 0)
        self.assertIn("got-this", terminal.screen)

    def test_is_waited_for_after_the_last_shot(self):
        report = self.directory / "r.json"
        sampler, pid = self.echo("-n", 2, "-o", report)
        harness.wait_until(report.exists, "the report is written")
        os.kill(pid, signal.SIGUSR2)
        self.assertEqual(sampler.wait(), 7)

    def test_is_waited_for_after_a_failure(self):
        result = self.stackshot("-f", "recording", "-o", "/dev/full", "--", "sh", "-c",
                                "sleep 0.3; echo whole; exit 9", status=9)
        self.assertEqual(result.stdout, "whole\n")
        self.assertIn("No space left", result.stderr)

    def test_is_waited_for_when_it_cannot_be_sampled(self):
        # The kernel lets nobody trace a program that they may run but not read.
        secret = Path(shutil.copy("/bin/sh", self.directory))
        secret.chmod(0o111)
        result = self.stackshot("--", secret, "-c", "sleep 0.3; echo whole; exit 9", status=9,
                                prefix=harness.ordinary_user())
        self.assertIn("whole", result.stdout)
        self.assertIn("without being sampled", result.stderr)

    def test_runs_on_when_stackshot_is_killed(self):
        sampler, pid = self.echo("--stop", "all", "-r", 1000)
        sampler.kill()
        sampler.wait()
        os.kill(pid, signal.SIGUSR2)
        self.assertEqual(sampler.read_line(), "end")
        self.assertEqual(sampler.stdout.read(), b"")

    def test_wrapper_under_mpirun_prints_nothing(self):
        shots = self.directory / "shots"
        job = programs.MpiJob(self, "tcp", harness.stackshot_path(), "-o", f"{shots}/", "--",
                              programs.build_mpi("mpi_late_sender.c", "tcp"),
                              stderr=subprocess.STDOUT)
        job.launcher.send_line()
        self.assertEqual(job.launcher.stdout.read(), b"")
        self.assertEqual(job.launcher.wait(), 0)
        ranks = {process["rank"]: process["pid"] for process in self.report(shots)["processes"]}
        self.assertEqual(ranks, dict(enumerate(job.pids)))


if __name__ == "__main__":
    harness.main()
