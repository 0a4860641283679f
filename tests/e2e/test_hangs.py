"""Real MPI jobs that hang, and healthy ones that look as if they did."""
import json
import os
import shlex
import shutil
import signal
import subprocess
import time

import harness
import programs

HUNG = {"asleep": "tcp", "deadlocked": "mpich", "disk": "yield", "receive": "mpich",
        "collective": "shared-memory", "finalize": "tcp", "ring-stopped": "yield",
        "early": "yield", "timed": "yield"}
HEALTHY = {"computing": "tcp", "uneven": "yield", "barriers": "mpich", "ring": "shared-memory",
           "paced": "mpich", "brisk": "yield", "farm": "yield", "nap": "yield",
           "download": "yield", "ring-suspended": "yield"}
CRON_LINE = (harness.ROOT / "contrib/snapshots/crontab").read_text().splitlines()[-1]


class Hangs(harness.TestCase):
    def start_jobs(self, flavours):
        """Runs the scenarios side by side, each under its own name, since each takes seconds."""
        gate = self.directory / "gate"
        self.environment["GATE"] = str(gate)
        jobs = {}
        for name, flavour in flavours.items():
            program = shutil.copy(programs.build_mpi("mpi_scenarios.c", flavour),
                                  self.directory / name)
            jobs[name] = programs.MpiJob(self, flavour, program, name.split("-")[0], ready=False,
                                         stderr=subprocess.DEVNULL)
        for job in jobs.values():
            job.await_ranks(2)
        gate.touch()
        return jobs

    def record(self, jobs, *options):
        path = harness.new_directory() / "run.stackshot"
        launchers = ",".join(str(job.launcher.pid) for job in jobs.values())
        self.stackshot("-p", launchers, "--children", "--max-overhead", 50, "-o", path, *options)
        return path

    def cron(self, job, status):
        """Runs the shipped line, and returns what it would mail."""
        words = shlex.split(CRON_LINE.replace("$HOME", str(self.directory)))[6:]
        # Another suite may run a program of the same name.
        at = words.index("--name")
        words[at:at + 2] = ["-p", ",".join(map(str, job.pids)), "--max-overhead", 50]
        result = self.stackshot(*words, status=status)
        return result.stdout + result.stderr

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
        self.assertEqual(self.cron(jobs["asleep"], status=0), "")
        # A second sampler meets this one at the same threads.
        rival = self.spawn(harness.stackshot_path(), "-p", ",".join(map(str, jobs["receive"].pids)),
                           "-r", 500, "--max-overhead", 50, "-d", "1h", "-o", "rival.stackshot",
                           cwd=self.directory)
        watcher = self.spawn(harness.stackshot_path(), "-p", jobs["early"].launcher.pid,
                             "--children", "--every", "1s", "--fail-on-hang", "-q", "-o", "a.prom",
                             cwd=self.directory, stderr=subprocess.DEVNULL)
        whole = self.record(jobs, "-n", 40, "-r", 10)
        rival.terminate()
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
        self.assertIn("Rank 1 reached MPI_Finalize too early", " ".join(text.split()))

        with self.subTest("two samplers at once"):
            self.assertEqual(rival.wait(), 0)
            self.assertEqual(self.hangs(whole, "rival.stackshot"), hangs)
        with self.subTest("a job goes by its ranks' name, and not its launcher's"):
            alone = self.record({"timed": jobs["timed"]}, "-n", 2)
            self.assertEqual(self.report(alone, "--job", "timed")["shots"], 2)
        with self.subTest("--every"):
            self.assertEqual(watcher.wait(harness.PATIENCE), 5)
            self.assertRegex((self.directory / "a.prom").read_text(), r"\nstackshot_hung\{.*\} 1\n")
        with self.subTest("cron, and a restart"):
            self.assertIn("is asleep in await_licence", self.cron(jobs["asleep"], status=5))
            for job in jobs.values():
                job.end()
            again = programs.MpiJob(self, "tcp", self.directory / "asleep", "computing")
            self.assertEqual(self.cron(again, status=0), "")
            report = self.report("snapshots", "--fail-on-hang")
            self.assertEqual([(each["ranks"], each["state"]) for each in report["launches"]],
                             [(2, "progress"), (2, "was-hung")])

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
        for pid in jobs["ring-suspended"].pids:
            os.kill(pid, signal.SIGSTOP)
        # Without its child, of which only the kernel's count then tells.
        farm = self.spawn(harness.stackshot_path(), "-p", ",".join(map(str, jobs["farm"].pids)),
                          "-d", "4s", "-f", "json")
        first = self.record(jobs, "-n", 8)
        whole = self.record(jobs, "-n", 40, "-r", 10)
        last = self.record(jobs, "-n", 8)
        self.assertEqual(self.hangs(whole), {})
        self.assertEqual(self.report(whole)["past_hangs"], [])
        self.stackshot(whole, "--fail-on-hang")
        self.assertEqual(self.hangs(last, first), {})
        states = {each["name"]: each["state"] for each in self.report(whole)["launches"]}
        for name in ("computing", "uneven", "ring", "farm"):
            self.assertEqual(states[name], "progress", name)
        for name in ("nap", "download", "ring-suspended"):
            self.assertEqual(states[name], "unknown", name)
        self.assertEqual(json.load(farm.stdout)["launches"][0]["state"], "progress")
        # The ranks that wait for one that computes stand as still as in a hang.
        report = self.report(whole, "--rank", 0)
        self.assertEqual(report["hangs"], [])
        self.assertIn("only all of 2 ranks can show", " ".join(report["findings"]))


if __name__ == "__main__":
    harness.main()
