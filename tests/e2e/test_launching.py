"""A launched command lives as it would without stackshot."""
import fcntl
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import harness
import launched
import programs
from terminal import Terminal

SILENT = ("-o", "/dev/null")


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

    def test_outlives_the_death_of_any_helper_with_its_own_status(self):
        for victim, number in (("main", signal.SIGKILL), ("capture", signal.SIGKILL),
                               ("relay", signal.SIGKILL), ("main", signal.SIGSTOP)):
            sampler, pid = self.echo("-r", 1000)
            victim = getattr(launched.processes(pid), victim)
            os.kill(victim, number)
            launched.await_state(victim, "XZT")
            sampler.send_signal(signal.SIGUSR2)
            self.assertEqual(sampler.read_line(), "end")
            self.assertEqual(sampler.wait(harness.PATIENCE), 7)

    def test_outlives_a_sampler_that_has_no_memory(self):
        sampler = self.start(harness.stackshot_path(), *SILENT, "--", "sh", "-c",
                             "echo ready $$; while sleep 0.02; do :; done", stderr=subprocess.PIPE)
        pids = launched.processes(sampler.words[0])
        resource.prlimit(pids.main, resource.RLIMIT_STACK, (0, 0))
        resource.prlimit(pids.main, resource.RLIMIT_AS, (0, 0))
        os.kill(pids.main, signal.SIGINT)
        launched.await_state(pids.main, "X")
        os.kill(pids.command, signal.SIGUSR1)
        self.assertEqual(sampler.wait(harness.PATIENCE), -signal.SIGUSR1)

    def test_job_survives_the_death_of_a_ranks_sampler(self):
        job = programs.MpiJob(self, "tcp", harness.stackshot_path(), "-o", f"{self.directory}/",
                              "--", programs.build_mpi("mpi_late_sender.c", "tcp"),
                              stderr=subprocess.STDOUT)
        main = launched.processes(job.pids[1]).main
        os.kill(main, signal.SIGKILL)
        self.assertIn("the sampler died", job.launcher.read_line())
        job.launcher.send_line()
        self.assertEqual(job.launcher.wait(), 0)

    def test_killing_stackshot_finishes_the_outputs(self):
        sampler, pid = self.echo("-o", self.directory / "r.json")
        pids = launched.processes(pid)
        sampler.kill()
        launched.await_state(pids.main, "XZ")
        self.assertTrue((self.directory / "r.json").exists())
        self.assertEqual(launched.parent(pid), pids.relay)

    def test_dies_with_a_caller_that_asked_for_it(self):
        caller = self.start("sh", "-c", 'setpriv --pdeathsig KILL "$@"; exit', "sh",
                            harness.stackshot_path(), *SILENT, "--", harness.build("signal_echo.c"))
        caller.kill()
        launched.await_state(int(caller.words[0]), "XZ")

    def test_a_full_directory_stops_no_command(self):
        harness.need(harness.IS_ROOT, "root")
        full = ["unshare", "--mount", "sh", "-c",
                'mkdir -p full && mount -t tmpfs -o nr_inodes=1 none full && exec "$@"', "sh"]
        for options in ("-o full/", "-o full/new/ --every 1h", "-o full/r.txt -o r.json"):
            result = self.stackshot(*options.split(), "--", "sh", "-c", "sleep 0.2; exit 7",
                                    prefix=full, status=7)
            self.assertIn("No space left", result.stderr)
        self.assertTrue((self.directory / "r.json").exists())

    def test_only_a_usage_error_stops_a_rank(self):
        rank = {**self.environment, "PMI_RANK": "0", "PMI_SIZE": "2"}
        for options, status in (("-o /proc/shots/", 7), ("-o absent/r.txt --every 1h", 7),
                                ("-o r.txt -o r.txt", 2), ("-o r.unknown", 2)):
            result = self.stackshot(*options.split(), "--", "sh", "-c", "exit 7", env=rank,
                                    status=status)
            self.assertIn("stackshot: ", result.stderr)

    def test_runs_when_there_is_room_for_no_other_process(self):
        harness.need(harness.IS_ROOT, "root")
        user = ["setpriv", f"--reuid={2**31 + os.getpid()}"]
        for limit in range(1, 8):
            result = self.stackshot(*SILENT, "--", "sh", "-c", "echo once; exit 7", status=7,
                                    prefix=[*user, "prlimit", f"--nproc={limit}"])
            self.assertEqual(result.stdout, "once\n")

    def test_caller_gets_the_commands_resource_usage(self):
        caller = self.spawn(harness.stackshot_path(), *SILENT, "--", sys.executable, "-c",
                            "b'x' * (300 << 20)")
        self.assertGreater(os.wait4(caller.pid, 0)[2].ru_maxrss, 300 << 10)

    def test_a_daemon_is_not_waited_for(self):
        caller = self.spawn(harness.stackshot_path(), "-o", self.directory / "r.txt", "--", "sh",
                            "-c", "exec 3<&0; cat <&3 >/dev/null & exit 6")
        self.assertEqual(caller.stdout.read(), b"")
        self.assertEqual(caller.wait(harness.PATIENCE), 6)
        self.assertTrue((self.directory / "r.txt").exists())


class Descriptors(harness.TestCase):
    def read_to_end(self, pipe):
        text = b""
        while True:
            self.assertTrue(select.select([pipe], [], [], harness.PATIENCE)[0], "it stays open")
            if not (more := os.read(pipe.fileno(), 4096)):
                return text.decode()
            text += more

    def exchange(self, options, redirection, **streams):
        """The command lets go of a descriptor, then waits for an answer."""
        return self.spawn(harness.stackshot_path(), *options, "--", "bash", "-c",
                          f"echo whole; exec {redirection}; read answer; exit $answer",
                          cwd=self.directory, **streams)

    def answer(self, caller):
        caller.send_line("7")
        self.assertEqual(caller.wait(harness.PATIENCE), 7)

    def test_closing_stdout_and_stderr_ends_them(self):
        for options in (["-o", "r.json"], ["-o", "shots/", "--every", "1h"]):
            for redirection in (">&- 2>&-", ">/dev/null 2>&1"):
                caller = self.exchange(options, redirection, stderr=subprocess.STDOUT)
                self.assertEqual(self.read_to_end(caller.stdout), "whole\n")
                self.answer(caller)

    def test_closing_the_reports_stdout_brings_the_report(self):
        caller = self.exchange([], ">&-", stderr=subprocess.PIPE)
        self.assertRegex(self.read_to_end(caller.stdout), r"^whole\n.* shots? ")
        self.answer(caller)
        self.assertIn("-o FILE", self.read_to_end(caller.stderr))

    def test_redirecting_the_reports_stdout_cuts_nothing_short(self):
        result = self.stackshot("-f", "folded", "--include-idle", "-r", 200, "--", "sh", "-c",
                                "exec >/dev/null; sleep 0.3; timeout 0.5 tail -f /dev/null; exit 0")
        self.assertRegex(result.stdout, "(?m)^tail")
        self.assertNotIn("closed", result.stderr)

    def test_closing_stdin_and_a_higher_descriptor(self):
        reading, writing = os.pipe()
        caller = self.start(harness.stackshot_path(), *SILENT, "--", "bash", "-c",
                            f"exec <&- {writing}>&-; echo ready; sleep 1000", pass_fds=[writing])
        os.close(writing)
        with open(reading) as pipe:
            self.assertTrue(select.select([pipe], [], [], 0)[0])
        self.assertRaises(BrokenPipeError, caller.send_line)

    def test_a_lock_is_held_for_as_long_as_the_command_has_it_open(self):
        for lock in (fcntl.flock, fcntl.lockf):
            file = open(self.directory / "lock", "w")
            caller = self.start(sys.executable, "-c", "import fcntl, os, sys; "
                                "os.dup2(os.open('lock', os.O_WRONLY), 9); "
                                f"os.closerange(3, 9); fcntl.{lock.__name__}(9, fcntl.LOCK_EX); "
                                "os.execv(sys.argv[1], sys.argv[1:])", harness.stackshot_path(),
                                *SILENT, "--", "sh", "-c",
                                "echo ready; read a; exec 9>&-; echo closed; read a",
                                cwd=self.directory)

            def is_free():
                try:
                    return lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) or True
                except BlockingIOError:
                    return False

            self.assertFalse(is_free())
            caller.send_line()
            self.assertEqual(caller.read_line(), "closed")
            if lock is fcntl.lockf:
                harness.wait_until(is_free, "the launcher has noticed")
            self.assertTrue(is_free())
            file.close()


if __name__ == "__main__":
    harness.main()
