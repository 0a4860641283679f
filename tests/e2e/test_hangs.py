"""Real MPI jobs that hang, and healthy ones that look as if they did."""
import os
import shutil
import signal
import time

import harness
import programs

HUNG = {"asleep": "tcp", "deadlocked": "mpich", "disk": "yield", "receive": "mpich",
        "collective": "shared-memory", "finalize": "tcp", "ring-stopped": "yield"}
HEALTHY = {"computing": "tcp", "uneven": "yield", "barriers": "mpich", "ring": "shared-memory",
           "paced": "mpich", "brisk": "yield"}


class Hangs(harness.TestCase):
    def start_jobs(self, flavours):
        """Runs the scenarios side by side, each under its own name, since each takes seconds."""
        gate = self.directory / "gate"
        self.environment["GATE"] = str(gate)
        jobs = {}
        for name, flavour in flavours.items():
            program = shutil.copy(programs.build_mpi("mpi_scenarios.c", flavour),
                                  self.directory / name)
            jobs[name] = programs.MpiJob(self, flavour, program, name.split("-")[0], ready=False)
        for job in jobs.values():
            job.await_ranks(2)
        gate.touch()
        return jobs

    def record(self, jobs, *options):
        path = harness.new_directory() / "run.stackshot"
        launchers = ",".join(str(job.launcher.pid) for job in jobs.values())
        self.stackshot("-p", launchers, "--children", "--max-overhead", 50, "-o", path, *options)
        return path

    def hangs(self, *arguments):
        return {hang["name"]: [(kin["ranks"], kin["state"], kin["site"]["call"],
                                kin["site"]["function"]) for kin in hang["classes"]]
                for hang in self.report(*arguments)["hangs"]}

    def test_hung_jobs(self):
        jobs = self.start_jobs(HUNG)
        began = time.time()
        stopped = jobs["ring-stopped"].pids[1]
        self.record(jobs, "-d", "300ms")
        os.kill(stopped, signal.SIGSTOP)
        first = self.record(jobs, "-n", 8)
        whole = self.record(jobs, "-n", 40, "-r", 10)
        last = self.record(jobs, "-n", 8)

        hangs = self.hangs(whole)
        self.assertEqual(set(hangs), set(HUNG))
        barrier = ("[0]", "waiting in MPI", "MPI_Barrier", "synchronise")
        self.assertEqual(hangs["asleep"], [("[1]", "asleep", None, "await_licence"), barrier])
        self.assertEqual(hangs["deadlocked"],
                         [("[1]", "waiting for a lock", None, "lock_twice"), barrier])
        self.assertEqual(hangs["disk"][0][:2], ("[1]", "in an uninterruptible wait"))
        self.assertEqual(hangs["ring-stopped"][0][:2], ("[1]", "stopped"))
        self.assertEqual(hangs["receive"],
                         [("[0-1]", "waiting in MPI", "MPI_Recv", "receive_from_next")])
        self.assertEqual(hangs["collective"],
                         [barrier, ("[1]", "waiting in MPI", "MPI_Allreduce", "reduce")])
        self.assertEqual(hangs["finalize"][1][2], "MPI_Finalize")
        text = self.stackshot(whole, "--show", "stacks", "--fail-on-hang", status=5).stdout
        self.assertRegex(text, "^Hang: ")

        with self.subTest("two snapshots, in either order"):
            for order in ((first, last), (last, first)):
                self.assertEqual(self.hangs(*order), hangs)
            for hang in self.report(last, whole, first)["hangs"]:
                self.assertGreater(hang["duration_s"], 4)
                self.assertTrue(began - 1 <= hang["since_unix_s"] <= time.time() - 4)
        with self.subTest("only some ranks"):
            self.assertEqual(self.hangs(whole, "--rank", 0), {})

    def test_healthy_jobs(self):
        jobs = self.start_jobs(HEALTHY)
        first = self.record(jobs, "-n", 8)
        whole = self.record(jobs, "-n", 40, "-r", 10)
        last = self.record(jobs, "-n", 8)
        self.assertEqual(self.hangs(whole, "--fail-on-hang"), {})
        self.assertEqual(self.hangs(last, first), {})
        # The ranks that wait for one that computes stand as still as in a hang.
        report = self.report(whole, "--rank", 0)
        self.assertEqual(report["hangs"], [])
        self.assertIn("only all of 2 ranks can show", " ".join(report["findings"]))


if __name__ == "__main__":
    harness.main()
