"""Signals and stops pass between a launched command and its caller as if nothing stood between."""
import contextlib
import ctypes
import os
import signal
import sys
import time

import harness
import launched
from terminal import Terminal

CATCHABLE = sorted(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))
PAIRING_WINDOW = 0.05  # seconds
LAST = int(signal.SIGRTMAX)
STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU, signal.SIGSTOP)


def sigqueue(pid, number, value):
    assert ctypes.CDLL(None).sigqueue(pid, int(number), ctypes.c_void_p(value)) == 0


class Case(harness.TestCase):
    def launch(self, *command, prefix=()):
        self.may_repeat = set()  # signals that this test was too slow to send to all in time
        self.output = self.directory / "r.stackshot"
        self.caller = self.start(*prefix, harness.stackshot_path(), "-o", self.output, "--",
                                 *command)
        self.pids = launched.processes(self.caller.words[0])
        self.assertEqual(self.pids.launcher, self.caller.pid)

    def count(self, *arguments, **options):
        self.launch(harness.build("signal_count.c"), *arguments, **options)

    def expect(self, number, value=0):
        wanted = f"{int(number)} {value}"
        while (line := self.caller.read_line()) != wanted and line in self.may_repeat:
            self.may_repeat.remove(line)
        self.assertEqual(line, wanted)

    def expect_no_more(self):
        """Signals are passed on in order, so any second copy would come before this one."""
        sigqueue(self.caller.pid, LAST, 99)
        self.expect(LAST, 99)

    def finish(self):
        self.caller.stdin.close()
        self.assertEqual(self.caller.wait(harness.PATIENCE), 7)


class Signals(Case):
    def send_each(self, send):
        """SIGINT and SIGTERM come last, as they end the sampling."""
        finishing = [signal.SIGINT, signal.SIGTERM]
        self.count()
        for numbers in ([number for number in CATCHABLE if number not in finishing], finishing):
            self.assertNotIn(launched.state(self.pids.main), "XZ")
            for number in numbers:
                send(number)
                self.expect(number)
            self.expect_no_more()
        launched.await_state(self.pids.main, "X")
        self.assertGreater(self.report(self.output)["shots"], 0)
        self.finish()

    def test_each_to_the_group(self):
        def send(number):
            os.killpg(self.caller.pid, number)
            if number == signal.SIGCONT or number in STOPS:
                self.await_taken()
        self.send_each(send)

    def await_taken(self):
        """The kernel discards a pending stop signal on SIGCONT, and the other way round."""
        for pid in (self.pids.launcher, self.pids.relay):
            harness.wait_until(lambda: not launched.pending(pid), "the signal is taken")

    def test_each_to_every_process_in_turn(self):
        def send(number):
            start = time.monotonic()
            for pid in self.pids[::1 if number % 2 else -1]:
                with contextlib.suppress(ProcessLookupError):  # SIGINT has ended the sampler
                    os.kill(pid, number)
            self.await_taken()
            if time.monotonic() - start > PAIRING_WINDOW:
                self.may_repeat.add(f"{int(number)} 0")
        self.send_each(send)

    def test_each_to_stackshot_alone(self):
        self.send_each(lambda number: os.kill(self.caller.pid, number))

    def test_bursts_of_real_time_signals_keep_their_count_order_and_values(self):
        self.count()
        for value in range(500):
            sigqueue(self.caller.pid, signal.SIGRTMIN, value)
        for value in range(500):
            self.expect(signal.SIGRTMIN, value)
        for send in (os.killpg, os.kill) * 250:
            send(self.caller.pid, signal.SIGRTMIN)
        for _ in range(500):
            self.expect(signal.SIGRTMIN)
        self.expect_no_more()

    def test_one_signal_repeated_to_the_group(self):
        self.count()
        for _ in range(300):
            os.killpg(self.caller.pid, signal.SIGUSR1)
            self.expect(signal.SIGUSR1)
        self.expect_no_more()

    def test_command_that_leads_a_group_of_its_own(self):
        self.count("leads")
        self.addCleanup(self.finish)
        os.killpg(self.caller.pid, signal.SIGUSR1)
        self.expect(signal.SIGUSR1)
        self.expect_no_more()

    def test_a_signal_that_was_ignored_at_the_start_is_still_passed_on(self):
        self.count(prefix=["nohup"])
        self.caller.send_signal(signal.SIGHUP)
        self.expect(signal.SIGHUP)

    def test_once_each_when_all_the_helpers_have_been_killed(self):
        self.count()
        for pid in self.pids[1:-1]:
            os.kill(pid, signal.SIGKILL)
        harness.wait_until(lambda: launched.parent(self.pids.command) == self.caller.pid,
                           "the launcher has the command")
        self.expect_no_more()
        for send, number in ((os.killpg, signal.SIGUSR1), (os.kill, signal.SIGUSR2)):
            send(self.caller.pid, number)
            self.expect(number)
        self.expect_no_more()
        self.finish()

    def test_command_line_picks_the_relay_along_with_the_command(self):
        self.count()
        with open(f"/proc/{self.pids.relay}/cmdline") as file:
            words = [word for word in file.read().split("\0") if word]
        self.assertEqual(words, ["signal-relay", str(harness.build("signal_count.c"))])

    def test_a_signal_to_the_commands_parent_reaches_the_caller(self):
        got = []
        self.addCleanup(signal.signal, signal.SIGUSR1,
                        signal.signal(signal.SIGUSR1, lambda *_: got.append(True)))
        self.launch("sh", "-c", "echo ready $$; kill -USR1 $PPID; read line")
        harness.wait_until(lambda: got, "the signal has come")

    def test_interrupt_before_the_start_runs_nothing(self):
        os.mkfifo(self.directory / "unread.json")
        caller = self.spawn(harness.stackshot_path(), "-o", "unread.json", "--", "touch", "ran",
                            cwd=self.directory)
        harness.wait_until(lambda: launched.children(caller.pid), "main has started")
        caller.terminate()
        self.assertEqual(caller.wait(harness.PATIENCE), -signal.SIGTERM)
        self.assertFalse((self.directory / "ran").exists())


class Stops(Case):
    def setUp(self):
        super().setUp()
        self.launch("sh", "-c", "echo ready $$; while read line; do echo $line; done; exit 7")

    def await_stop(self):
        _, status = harness.wait_until(
            lambda: (found := os.waitpid(self.caller.pid, os.WUNTRACED | os.WNOHANG))[0] and found,
            "the caller sees a stop")
        return os.WSTOPSIG(status)

    def assert_runs(self):
        self.caller.send_line("on")
        self.assertEqual(self.caller.read_line(), "on")
        launched.await_state(self.caller.pid, "S")

    def test_the_caller_sees_each_stop_and_can_end_it(self):
        group, alone, command = -self.caller.pid, self.caller.pid, self.pids.command
        for stopped, continued in ((group, group), (alone, alone), (command, command),
                                   (group, alone), (command, group)):
            for number in STOPS:
                if (stopped, number) == (alone, signal.SIGSTOP):
                    continue  # nothing can catch it
                with self.subTest(stopped=stopped, continued=continued, number=number):
                    os.kill(stopped, number)
                    self.assertEqual(self.await_stop(), number)
                    launched.await_state(command, "T")
                    os.kill(continued, signal.SIGCONT)
                    self.assert_runs()
        self.finish()
        self.assertGreater(self.report(self.output)["shots"], 0)

    def test_quick_stops_and_continuations_leave_nothing_stopped(self):
        for turn in range(200):
            for number in (STOPS[turn % 4], signal.SIGCONT):
                os.kill(self.pids.command if turn % 3 else -self.caller.pid, number)
                time.sleep(turn % 5 / 5000)
        self.assert_runs()
        self.finish()

    def test_a_stopped_command_that_is_killed(self):
        os.killpg(self.caller.pid, signal.SIGTSTP)
        self.await_stop()
        os.kill(self.pids.command, signal.SIGKILL)
        self.assertEqual(self.caller.wait(harness.PATIENCE), -signal.SIGKILL)


class JobControl(harness.TestCase):
    def test_ctrl_z_and_fg_in_a_shell(self):
        harness.need_programs("bash")
        # Python would put off a handler whose signal came just before it began to read.
        handles = ("import os, signal; handled, wakeup = os.pipe(); os.set_blocking(wakeup, 0); "
                   "signal.set_wakeup_fd(wakeup); signal.signal(signal.SIGTSTP, lambda *_: 0); "
                   "print('started', 2, flush=True); os.read(handled, 1); "
                   "print('got', 'it', flush=True); input(); exit(8)")
        terminal = Terminal(self, "-o", "/dev/null", "--", "bash", "--norc", "-i")
        terminal.type(f"{harness.stackshot_path()} -o r.txt -- sh -c "
                      "'echo started $((1)); read line; exit 7'\n")
        terminal.expect("started 1")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("fg; echo status $?\nline\n")
        terminal.expect("status 7")
        terminal.type(f'{harness.stackshot_path()} -o r.txt -- {sys.executable} -c "{handles}"; '
                      "echo status $?\n")
        terminal.expect("started 2")
        terminal.type("\x1a")
        terminal.expect("got it")
        terminal.type("line\n")
        terminal.expect("status 8")
        terminal.type("exit 3\n")
        self.assertEqual(terminal.finish(), 3)


if __name__ == "__main__":
    harness.main()
