"""A busy realtime thread never gives its CPU to a worker. It takes a CPU, so this runs alone."""
import os
import subprocess

import harness
import watched
from watched import MODES, samples_in, target

SHOTS = 50


class BusyRealtimeThread(watched.TestCase):
    def setUp(self):
        super().setUp()
        self.cpus = sorted(os.sched_getaffinity(0))
        harness.need(len(self.cpus) > 1, "two CPUs")
        harness.need(subprocess.run(["chrt", "--fifo", "2", "true"]).returncode == 0,
                     "the right to realtime priority")

    def make_realtime(self, program):
        busy = max(set(harness.thread_states(program.pid)) - {program.pid})
        os.sched_setaffinity(busy, self.cpus[-1:])
        os.sched_setscheduler(busy, os.SCHED_FIFO, os.sched_param(2))

    def check_each_mode(self, program):
        for mode in MODES:
            with self.subTest(mode):
                report = self.sample(program, mode, shots=SHOTS)
                self.assertEqual(report["shots"], SHOTS)
                if mode != "none":
                    self.assertGreater(samples_in(report, "compute"), SHOTS / 2)
                watched.await_release(program.pid)
                self.assert_unharmed(program)

    def test_of_the_target(self):
        program = self.start(target("busy"))
        self.make_realtime(program)
        self.check_each_mode(program)

    def test_of_another_program(self):
        self.make_realtime(self.start(target("busy")))
        self.check_each_mode(self.start(target("busy")))

    def test_that_begins_during_the_run(self):
        program = self.start(target("busy"))
        sampler = self.begin_sampling(program, "all")
        self.make_realtime(program)
        self.let_work(program, 0.5)
        self.assertGreater(self.end_sampling(sampler)["shots"], 0)
        watched.await_release(program.pid)
        self.assert_unharmed(program)


if __name__ == "__main__":
    harness.main()
