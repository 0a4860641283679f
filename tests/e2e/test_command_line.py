"""The forms of the command line, its refusals, and how a run ends."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import harness
import programs
import watched
from terminal import Terminal

QUICK = ("-n", 5, "-r", 500)


class Usage(harness.TestCase):
    def test_help_fits_and_is_documented(self):
        text = self.stackshot("--help").stdout
        self.assertLessEqual(max(map(len, text.splitlines())), 80)
        self.assertIn("Examples:", text)
        manual = (harness.ROOT / "docs" / "usage.md").read_text()
        names = re.findall(r"^  (?:-\w, )*(--[a-z-]+)", text, re.MULTILINE)
        self.assertIn("--max-overhead", names)
        self.assertEqual([name for name in names if name not in manual], [])

    def test_a_terminal_gets_a_long_message_in_lines_and_a_log_in_one(self):
        line, = self.stackshot("--show", "nothing", "--", "true", status=2).stderr.splitlines()
        terminal = Terminal(self, "--show", "nothing", "--", "true")
        self.assertEqual(terminal.finish(), 2)
        self.assertGreater(len(line), 80)
        self.assertLessEqual(max(map(len, terminal.screen.splitlines())), 80)
        self.assertEqual(terminal.screen.split(), line.split())

    def test_version(self):
        self.assertRegex(self.stackshot("--version").stdout, r"^stackshot \d+\.\d+\.\d+\n$")

    def test_mistakes_name_their_cure(self):
        for words, cure in [
            ("--fractoin lock", "did you mean --fraction?"), ("--overhead=3", "--max-overhead?"),
            ("-name x", "did you mean --name?"), ("-pid 1", "did you mean --pid?"),
            ("-z", "see --help"), ("-n", "needs a value"), ("--quiet=yes", "takes no value"),
            ("-n 0", "from 1 up"), ("-n -5", "from 1 up"), ("-n 12x", "from 1 up"),
            ("-n 99999999999999999999", "from 1 up"), ("-r nan", "shots a second"),
            ("-F 0", "shots a second"), ("-r 0x10", "shots a second"), ("-d 5x", "30s"),
            ("-d 1.2.3s", "30s"), ("-p 0", "process ids"), ("-p 4294967297", "process ids"),
            ("-p mysqld", "--name"), ("--confidence 95", "0.95"), ("--stop some", "all or none"),
            ("--precision 0", "above 0"), ("--max-overhead 101", "up to 100"),
            ("--debuginfo-dir absent", "exists"), ("-f json -f folded", "twice"),
            ("--fail-above 5 -- true", "--fraction"), ("--fraction lock --show all", "keep one"),
            ("-n 5", "-p PID"), ("--name x -- true", "one or the other"), ("--", "no command"),
            ("--name x out.json", "-o"), ("-f yaml -- true", "json"),
            ("-o x.yaml -- true", ".stackshot"), ("--show nothing -- true", "stacks"),
            ("--fraction nothing -- true", "lock"), ("-o a.json -o ./a.json -- true", "keep one"),
            ("--rules absent -- true", "exists"), ("--rules /dev/zero -- true", "1 MiB"),
            ("--rules /etc/passwd -- true", "/etc/passwd"),
        ]:
            with self.subTest(words):
                result = self.stackshot(*words.split(), status=2)
                self.assertIn(cure, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_messages_hold_no_control_characters(self):
        self.assertIn(r"\x1b[2J\x0a", self.stackshot("\033[2J\n", status=1).stderr)


class Refusals(harness.TestCase):
    def test_no_such_process(self):
        beyond = int(Path("/proc/sys/kernel/pid_max").read_text()) + 1
        self.assertIn(str(beyond), self.stackshot(beyond, "-o", "x.stackshot", status=3).stderr)
        self.assertEqual(os.listdir(self.directory), [])

    def test_cron_hears_nothing_of_a_job_that_is_not_running(self):
        name = self.directory.name
        self.assertIn(name, self.stackshot("--name", name, status=3).stderr)
        result = self.stackshot("--name", name, "-q", "-o", "shots/", status=3, env={})
        self.assertEqual(result.stdout + result.stderr, "")
        self.assertEqual(os.listdir(self.directory / "shots"), [])

    def test_process_of_another_user(self):
        harness.need(harness.IS_ROOT, "root, to be two users")
        target = self.start(harness.build("signal_echo.c"))
        result = self.stackshot(target.pid, prefix=harness.ordinary_user(), status=1)
        self.assertRegex(result.stderr, "root|sudo")

    def test_kernel_thread(self):
        name = Path("/proc/2/comm")
        harness.need(name.exists() and name.read_text() == "kthreadd\n", "sight of kernel threads")
        self.assertIn("kernel thread", self.stackshot(2, status=1).stderr)

    def test_process_under_a_debugger_is_read_from_outside(self):
        harness.need_programs("strace")
        tracer = self.start("strace", "-f", "-o", "/dev/null", harness.build("one_mutex.c"))
        report = self.report("-n", 20, "-r", 500, programs.descendants(tracer.pid)[0])
        self.assertRegex(" ".join(report["warnings"]), "strace|debugger|traced")
        self.assertIn("main", sum(map(harness.functions, report["stacks"]), []))


class Attaching(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.target = self.start(harness.build("signal_echo.c"))

    def pids(self, *arguments):
        return sorted(process["pid"] for process in self.report(*QUICK, *arguments)["processes"])

    def test_ways_to_name_targets(self):
        name = f"echo-{os.getpid()}-with-a-long-name"
        one, two = self.target.pid, self.start(harness.build("signal_echo.c", name=name)).pid
        self.assertEqual(self.pids(one), [one])
        self.assertEqual(self.pids("-p", f"{one},{two}"), sorted([one, two]))
        self.assertEqual(self.pids("-p", one, "-p", two, "-p", one), sorted([one, two]))
        self.assertEqual(self.pids("--name", name), [two])

    def test_children(self):
        shell = self.start("sh", "-c", f"{harness.build('signal_echo.c')}; true")
        self.assertEqual(self.pids(shell.pid), [shell.pid])
        self.assertIn(int(shell.words[0]), self.pids(shell.pid, "--children"))

    def test_200_shots_unless_another_limit_is_given(self):
        self.assertEqual(self.report("-F", 2000, self.target.pid)["shots"], 200)
        timed = self.report("-r", 2000, "-d", "600ms", self.target.pid)
        self.assertGreater(timed["duration_s"], 0.55)

    def endless(self):
        """Returns stackshot once it samples."""
        recording = harness.new_directory() / "run.stackshot"
        sampler = self.spawn(harness.stackshot_path(), "-d", "1h", "-r", 1000, "-f", "json", "-o",
                             recording, self.target.pid)
        harness.wait_until(lambda: recording.exists() and recording.stat().st_size, "it samples")
        return sampler, recording

    def assert_reports(self, sampler, recording):
        self.assertIn(b'"categories"', sampler.stdout.read())
        self.assertEqual(sampler.wait(), 0)
        self.assertNotIn("torn", " ".join(self.report(recording)["warnings"]))

    def test_signals_end_the_run_with_a_report(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            sampler, recording = self.endless()
            sampler.send_signal(number)
            self.assert_reports(sampler, recording)

    def test_a_signal_during_a_slow_start_still_brings_a_shot(self):
        target = self.start(harness.build("late_riser.c"), 1000)
        sampler = self.spawn(harness.stackshot_path(), "-d", "1h", "-f", "json", target.pid)
        harness.wait_until(lambda: "unwinder\n" in watched.thread_files(sampler.pid, "comm"),
                           "it surveys the threads")
        sampler.terminate()
        self.assertGreaterEqual(json.loads(sampler.stdout.readall())["shots"], 1)

    def test_the_debug_log_tells_what_was_decided_for_each_thread(self):
        target = self.start(watched.target("busy"))
        watched.await_states(target.pid, "RS")
        self.environment["STACKSHOT_LOG"] = "debug"
        log = self.stackshot(target.pid, "-n", 5).stderr
        self.assertRegex(log, rf"thread {target.pid}: sleeping \(.+\); in read; not interrupted")
        self.assertRegex(log, r"thread \d+: .+ \(.+\); in user code; interrupted.* to the root")
        self.assertGreaterEqual(log.count(" shot: "), 5)
        self.environment["STACKSHOT_LOG"] = "all"
        self.assertIn("set it to debug", self.stackshot(target.pid, status=2).stderr)

    def test_a_killed_capture_process_ends_the_run_with_what_there_is(self):
        sampler, recording = self.endless()
        os.kill(harness.wait_until(lambda: watched.capture_process(sampler.pid), "it samples"),
                signal.SIGKILL)
        self.assertEqual(sampler.wait(harness.PATIENCE), 1)
        self.assertGreater(self.report(recording)["shots"], 0)
        self.assertIsNone(self.target.poll())

    def test_suspension_then_the_end_of_the_target(self):
        sampler, recording = self.endless()
        for _ in range(2):
            sampler.send_signal(signal.SIGTSTP)
            self.assertEqual(os.WSTOPSIG(os.waitpid(sampler.pid, os.WUNTRACED)[1]), signal.SIGTSTP)
            sampler.send_signal(signal.SIGCONT)
        self.target.end()
        self.assert_reports(sampler, recording)

    def test_terminal_gets_colour_and_progress(self):
        busy = self.start(harness.build("one_mutex.c"))
        terminal = Terminal(self, "-d", "1h", busy.pid)
        terminal.expect("shots in")
        terminal.type("\x03")
        self.assertEqual(terminal.finish(), 0)
        self.assertRegex(terminal.screen, r"\x1b\[[0-9;]+m")
        self.assertIn(f"one_mutex ({busy.pid})", terminal.screen)

        plain = Terminal(self, *QUICK, "-q", busy.pid, NO_COLOR="1")
        self.assertEqual(plain.finish(), 0)
        self.assertNotIn("\x1b", plain.screen)
        piped = self.stackshot(*QUICK, busy.pid)
        self.assertNotIn("\x1b", piped.stdout + piped.stderr)


class LastRun(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.pid = self.start(harness.build("signal_echo.c")).pid
        self.state = self.directory / "state" / "stackshot"

    def sample(self, shots, *arguments, **options):
        self.stackshot("-r", 500, "-n", shots, self.pid, *arguments, **options)

    def test_none_yet(self):
        self.assertIn("Usage:", self.stackshot(status=2).stderr)

    def test_is_private_and_says_which_it_was(self):
        self.sample(3)
        self.sample(4)
        self.assertEqual(self.report()["shots"], 4)
        self.assertIn(f"signal_echo ({self.pid})", self.stackshot().stderr)
        self.assertEqual([path.stat().st_mode & 0o777 for path in
                          (self.state, *self.state.iterdir())], [0o700, 0o600])

    def test_own_recording_is_found_or_missed_aloud(self):
        self.sample(3, "-o", "older.stackshot")
        self.sample(4)
        self.sample(5, "-o", "own.stackshot")
        self.assertEqual(self.report(cwd="/")["shots"], 5)
        (self.directory / "older.stackshot").rename(self.directory / "own.stackshot")
        self.assertIn("now holds another", self.stackshot(status=1).stderr)
        (self.directory / "own.stackshot").unlink()
        self.assertIn("own.stackshot", self.stackshot(status=1).stderr)

    def test_last_to_end_wins(self):
        long = self.spawn(harness.stackshot_path(), "-d", "1h", self.pid, stdout=subprocess.DEVNULL)
        harness.wait_until((self.state / "last").exists, "the long run has begun")
        other = self.start(harness.build("signal_echo.c")).pid
        self.stackshot(*QUICK, other)
        self.assertIn(f"({other})", self.stackshot().stderr)
        long.terminate()
        self.assertEqual(long.wait(), 0)
        self.assertNotIn(f"({other})", self.stackshot().stderr)

    def test_failing_to_keep_it_fails_no_run_and_leaves_no_older_one(self):
        self.sample(3)
        self.sample(4, prefix=["prlimit", "--fsize=100"])
        self.assertIn("not kept", self.stackshot(status=1).stderr)
        self.sample(5, env={})
        self.assertIn("HOME", self.stackshot(status=2, env={}).stderr)


if __name__ == "__main__":
    harness.main()
