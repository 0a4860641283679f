"""Whatever befalls stackshot, the target loses no signal and stays held for less than a second.

SAFETY_ROUNDS and SAFETY_SEED in the environment make a longer or another run.
"""
import contextlib
import os
import random
import signal
import subprocess
import time

import harness
import provocations
import watched
from watched import INTERRUPTING, target

ROUNDS = int(os.environ.get("SAFETY_ROUNDS", 36))
SEED = int(os.environ.get("SAFETY_SEED", 1))
FATES = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGTSTP, signal.SIGSTOP, None)
FRANTIC = ("-r", 5000, "--max-overhead", 100, "-q")


class Storm(watched.TestCase):
    def full_pipe(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        os.set_blocking(writing, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writing, bytes(4096))
        os.set_blocking(writing, True)
        return writing

    def await_stop(self, pid):
        """The capture process undoes a stop in the middle of a hold, so it may never be seen."""
        end = time.monotonic() + 0.2
        harness.wait_until(lambda: set(harness.thread_states(pid).values()) == {"T"} or
                           time.monotonic() > end, "stackshot stops")

    def play_round(self, program, mode, fate, delay):
        """Returns how long the target then took to go on, and whether it was caught seized."""
        output = subprocess.DEVNULL if fate else self.full_pipe()
        sampler = self.begin_sampling(program, mode, *FRANTIC, "-f", "recording", stdout=output)
        capture = watched.capture_process(sampler.pid)
        time.sleep(delay)
        if fate:
            os.killpg(sampler.pid, fate)
        else:
            os.close(output)
            harness.wait_until(lambda: "pipe_write" in next(watched.thread_files(
                sampler.pid, "wchan")), "stackshot blocks")
        if fate in (signal.SIGTSTP, signal.SIGSTOP):
            self.await_stop(sampler.pid)
        elif fate:
            self.assertEqual(sampler.wait(harness.PATIENCE), -fate if fate == signal.SIGKILL else 0)
        began, caught = time.monotonic(), fate and watched.is_traced(program.pid)
        self.counts(program)
        self.counts(program)
        took = time.monotonic() - began
        sampler.end()
        watched.await_states(capture, "ZX")  # it may take another shot before it learns of that
        return took, bool(caught)

    def test_no_signal_is_lost_and_no_thread_stays_held(self):
        chance = random.Random(SEED)
        program = self.start(target("signal_storm"))
        longest = caught = 0
        for number in range(ROUNDS):
            fate, mode = FATES[number % len(FATES)], chance.choice(INTERRUPTING)
            took, seized = self.play_round(program, mode, fate, chance.uniform(0, 0.02))
            self.assertLess(took, 1, f"round {number}, {fate}, --stop {mode}")
            self.assert_unharmed(program)
            longest, caught = max(longest, took), caught + seized
        print(f"{ROUNDS} rounds, {self.counts(program)[0] * 256} signals, {caught} stops in a "
              f"hold, longest wait {longest:.3f} s")

    def test_a_stop_in_the_middle_of_a_hold_is_undone(self):
        program = self.start(target("busy"))
        capture = watched.capture_process(self.begin_sampling(program, "all", *FRANTIC).pid)
        self.addCleanup(os.kill, capture, signal.SIGCONT)

        def stop_in_a_hold():
            os.kill(capture, signal.SIGCONT)
            time.sleep(0.002)
            os.kill(capture, signal.SIGSTOP)
            self.await_stop(capture)
            return "t" in harness.thread_states(program.pid).values()
        harness.wait_until(stop_in_a_hold, "stackshot is stopped while it holds a thread")
        began = time.monotonic()
        self.counts(program)
        self.assertLess(time.monotonic() - began, 1)

    def test_no_byte_is_lost_or_repeated(self):
        chance = random.Random(SEED)
        fates = [(whom, number) for whom, numbers in (
            ("main", (signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP)),
            ("capture", (signal.SIGTERM, signal.SIGSTOP))) for number in numbers]
        for case in chance.sample(provocations.TRANSFERS, ROUNDS // 9):
            program = self.start(target(case[0]), *case[1:])
            for whom, number in fates:
                sampler = self.begin_sampling(program, chance.choice(INTERRUPTING), *FRANTIC,
                                              stdout=subprocess.DEVNULL)
                capture = watched.capture_process(sampler.pid)
                time.sleep(chance.uniform(0, 0.01))
                harness.wait_until(lambda: watched.is_traced(program.pid), "a thread is traced")
                os.kill(capture if whom == "capture" else sampler.pid, number)
                self.counts(program)
                self.counts(program)
                if (whom, number) == ("capture", signal.SIGSTOP):
                    os.kill(capture, signal.SIGCONT)
                sampler.end()
                watched.await_release(program.pid)
                self.assertEqual(self.counts(program)[1], 0, f"{case}: {number!r} to {whom}")
            program.end()


if __name__ == "__main__":
    harness.main()
