"""--job and the Slurm examples, on a real cluster of two nodes."""
import json
import os
import re
import shutil
import signal
import subprocess

import harness
import programs
import slurm

CONTRIB = harness.ROOT / "contrib" / "snapshots"
QUICK = ("-n", 10, "-r", 200)


def places(report):
    return sorted((each["host"], each["name"], each["rank"]) for each in report["processes"])


class OnCluster(slurm.TestCase):
    def solver(self, name="solver"):
        return shutil.copy(harness.build("light_work.c"), self.directory / name)

    def run_job(self, tasks=4, name="solver", *arguments, **options):
        job = self.submit("-N2", f"-n{tasks}", *arguments, "--wrap", f"srun {self.solver(name)}",
                          **options)
        self.await_ready(job, tasks)
        return job

    def from_login(self, *arguments, user=(), **options):
        return self.stackshot(*arguments, prefix=[*self.cluster.login, *user], **options)

    def report_from_login(self, *arguments, **options):
        return json.loads(self.from_login("-f", "json", *arguments, **options).stdout)


class Launched(OnCluster):
    def test_tasks_on_two_nodes_get_a_signal_once_and_share_a_recording(self):
        job = self.submit("-N2", "-n4", "--wrap",
                          f"srun {harness.stackshot_path()} -o job.stackshot -- "
                          f"{harness.build('signal_echo.c')}; echo status $?")
        self.await_ready(job, 4)
        self.cluster.run("scancel", "--signal=USR1", job)
        usr1 = str(int(signal.SIGUSR1))
        harness.wait_until(lambda: self.output(job).splitlines().count(usr1) >= 4, "all got it")
        self.cluster.run("scancel", "--signal=USR2", job)
        harness.wait_until(lambda: "status" in self.output(job), "the step has ended")
        lines = self.output(job).splitlines()
        self.assertEqual((lines.count(usr1), lines.count("end"), lines[-1]), (4, 4, "status 7"))
        self.assertEqual(places(self.report("job.stackshot")),
                         [(f"n{1 + rank // 2}", "signal_echo", rank) for rank in range(4)])


class Job(OnCluster):
    def test_every_rank_is_reported_in_any_output(self):
        job = self.run_job(4, "solver", "--gres=gpu:1", prefix=harness.ordinary_user())
        # What a surrounding job leaves in the environment must not reach srun.
        self.environment.update(SLURM_NTASKS="99", SLURM_LABELIO="1", SQUEUE_USERS="root",
                                SRUN_CPUS_PER_TASK="1")
        report = self.report_from_login("--job", job, *QUICK, "-o", "job.stackshot",
                                        user=harness.ordinary_user())
        self.assertEqual(places(report), [("n1", "solver", 0), ("n1", "solver", 1),
                                          ("n2", "solver", 2), ("n2", "solver", 3)])
        self.assertEqual((report["shots"], report["snapshots"]), (20, 1))
        self.assertEqual(self.report("job.stackshot"), report)
        runs = [each for each in harness.records(self.directory / "job.stackshot")
                if each["type"] == "run"]
        self.assertEqual([run["cpus"] for run in runs], [min(2, os.cpu_count())] * 2)
        self.assertEqual(self.cluster.state(job), "RUNNING")

    def test_only_that_job_is_sampled_and_long_streams_stay_apart(self):
        self.run_job(2, "neighbour")
        job = self.run_job(2)
        result = self.from_login("--job", job, "-n", 1500, "-r", 2000, "--max-overhead", 100, "-f",
                                 "json")
        report = json.loads(result.stdout)
        self.assertEqual(result.stderr, "")
        self.assertEqual(places(report), [("n1", "solver", 0), ("n2", "solver", 1)])
        self.assertEqual(report["shots"], 3000)
        self.assertEqual(self.report(), report)

    def test_ctrl_c_reports_what_was_taken_and_spares_the_job(self):
        holds_nothing = "" if self.cluster.version >= (22, 5) else "-O --exact --mem=0 --gres=none"
        job = self.submit("-N2", "-n4", "--gres=gpu:1", "--wrap",
                          f"srun --overlap {holds_nothing} {self.solver()}")
        self.await_ready(job, 4)
        sampler = self.spawn(*self.cluster.login, harness.stackshot_path(), "--job", job,
                             "-d", "1h", "-f", "json")
        step = harness.wait_until(lambda: re.search(
            r"^(\S+) stackshot (.*)", self.cluster.run("squeue", "-s", "-o", "%i %j %N"), re.M),
            "the samplers start")
        if self.cluster.version >= (22, 5):
            self.assertIn(" CPUs=4 ", self.cluster.run("scontrol", "show", "step", step[1]))
        # All of the job's CPUs, memory and GPUs are still there for a step that shares nothing.
        self.cluster.run("srun", "--jobid", job, "--immediate=5", "-n4", "--gres=gpu:1",
                         "--mem=1000", "true")
        os.kill(slurm.only_child(sampler.pid), signal.SIGINT)
        report = json.loads(sampler.communicate(timeout=harness.PATIENCE)[0])
        self.assertEqual([host for host, _, _ in places(report)], ["n1", "n1", "n2", "n2"])
        self.assertEqual(self.cluster.state(job), "RUNNING")

    def test_a_heterogeneous_job_is_sampled_whole_or_by_component(self):
        script = self.directory / "job.sh"
        script.write_text(f"#!/bin/sh\nsrun --het-group=0,1 {self.solver()}\n")
        job = self.submit("-N1", "-n2", "--gres=gpu:1", ":", "-N1", "-n1", script)
        self.await_ready(job, 3)
        first, second = [("n1", "solver", 0), ("n1", "solver", 1)], [("n2", "solver", 2)]
        for name, expected in ((job, first + second), (f"{job}+0", first), (f"{job}+1", second),
                               (int(job) + 1, second)):
            self.assertEqual(places(self.report_from_login("--job", name, *QUICK)), expected)

    def test_a_rank_that_died_unseen_is_named(self):
        program = programs.build_mpi("mpi_scenarios.c", "mpich")
        self.environment["UCX_TLS"] = "self,sm"
        job = self.submit("-N1", "-n2", "--wrap", f"srun --mpi=pmi2 {program} exited")
        self.await_ready(job, 2)
        text = self.from_login("--job", job, "-n", 18, "-r", 5, "--max-overhead", 100,
                               "--fail-on-hang", status=5).stdout
        self.assertIn("Rank 1 has exited or died; rank 0", " ".join(text.split()))

    def test_a_slow_node_is_named_and_the_rest_are_reported(self):
        job = self.run_job(2)
        daemon = self.cluster.slurmd("n2")
        os.kill(daemon, signal.SIGSTOP)
        try:
            result = self.from_login("--job", job, *QUICK, "--wait", "3s", "-f", "json")
        finally:
            os.kill(daemon, signal.SIGCONT)
        report = json.loads(result.stdout)
        self.assertIn("n2: no answer within 3.0 s", result.stderr)
        self.assertEqual(places(report), [("n1", "solver", 0)])
        self.assertRegex(" ".join(report["warnings"]), "1 of the job's 2 nodes .*: n2")
        self.assertEqual(self.cluster.state(job), "RUNNING")

    def test_a_node_that_cannot_be_reached_does_not_take_the_others_with_it(self):
        job = self.run_job(2)
        route = ("prohibit", "127.0.0.12/32", "table", "local")
        self.cluster.run("ip", "route", "add", *route)
        try:
            result = self.from_login("--job", job, "-d", "1s", "-f", "json")
        finally:
            self.cluster.run("ip", "route", "delete", *route)
        self.assertIn("stackshot: n2: ", result.stderr)
        self.assertNotIn("n1", result.stderr)
        self.assertEqual(places(json.loads(result.stdout)), [("n1", "solver", 0)])
        self.assertEqual(self.cluster.state(job), "RUNNING")

    def test_a_node_that_cannot_run_stackshot_is_named(self):
        job = self.run_job(2)
        hidden = harness.new_directory()
        program = shutil.copy(harness.stackshot_path(), hidden)
        subprocess.run([*self.cluster.node("n1"), "mount", "-t", "tmpfs", "none", hidden],
                       check=True)
        result = subprocess.run([*self.cluster.login, program, "--job", job, "-n3", "-fjson"],
                                capture_output=True, text=True, env=self.environment)
        self.assertIn("n1: cannot run", result.stderr)
        self.assertEqual(places(json.loads(result.stdout)), [("n2", "solver", 1)])

    def test_jobs_that_cannot_be_sampled(self):
        held = self.submit("--hold", "--wrap", "true")
        array = self.submit("--array=1-2", "-n1", "--wrap", f"exec {self.solver()}")
        harness.wait_until(lambda: self.cluster.state(array).split() == ["RUNNING"] * 2, "both run")
        for job, status, words in (("999999", 3, "knows no job 999999"), (held, 3, "is pending"),
                                   (array, 2, "several parts"), ("1;id", 2, "as squeue prints")):
            self.assertIn(words, self.from_login("--job", job, status=status).stderr)
        foreign = self.from_login("--job", f"{array}_1", user=harness.ordinary_user(), status=1)
        self.assertIn("belongs to root", foreign.stderr)
        harness.wait_until(lambda: "ready" in self.output(array), "the last part is ready")
        self.assertEqual(len(self.report_from_login("--job", f"{array}_2", *QUICK)["processes"]), 1)
        self.cluster.cancel(held)
        self.assertIn("cancelled", self.from_login("--job", held, status=3).stderr)
        self.assertEqual(self.from_login("--job", held, "-q", status=3).stderr, "")
        missing = self.stackshot("--job", 1, env={"PATH": str(self.directory)}, status=1)
        self.assertIn("srun, which is not in PATH", missing.stderr)


class Examples(OnCluster):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] = f"{harness.stackshot_path().parent}:{os.environ['PATH']}"

    def test_the_job_script(self):
        self.solver("ccsm.exe")
        job = self.submit("--gres=gpu:1", CONTRIB / "job.sbatch")
        directory = self.directory / f"snapshots-{job}"
        self.await_ready(job, 4)
        harness.wait_until(lambda: len(harness.begun_recordings(directory)) == 2,
                           "both nodes sample")
        self.cluster.cancel(job)  # SIGTERM to every process, as at the time limit
        for path in directory.iterdir():
            self.assertEqual(harness.records(path)[-1]["type"], "end")
        self.assertEqual([rank for _, _, rank in places(self.report(directory))], [0, 1, 2, 3])

    def test_the_job_scripts_samplers_keep_nothing_from_a_step_that_comes_later(self):
        self.solver("ccsm.exe")
        script = (CONTRIB / "job.sbatch").read_text().replace(
            "\nsrun ./ccsm.exe", "\nuntil squeue -hs -o %j | grep -q stackshot; do sleep 0.05; done"
            "\nsrun --immediate=5 ./ccsm.exe || echo ready ready ready ready but blocked")
        job = self.submit("--gpus-per-node=1", "--cpus-per-task=1", input=script)
        self.await_ready(job, 4)
        self.assertNotIn("blocked", self.output(job))
        for node in slurm.NODES:
            show = [*self.cluster.node(node), "sh", "-c",
                    "cat /proc/$(pgrep -ox stackshot)/environ"]
            variables = harness.wait_until(lambda: subprocess.run(show, capture_output=True).stdout,
                                           "the sampler runs")
            self.assertNotIn(b"SLURM_STEP_GPUS=", variables)

    def test_the_scrontab(self):
        self.run_job(2, "solver", "--job-name=ccsm")
        # Debian builds Slurm without scrontab, which makes just such a job of each entry.
        *lines, entry = (CONTRIB / "scrontab").read_text().splitlines()
        options = [line.replace("#SCRON", "#SBATCH") for line in lines if line.startswith("#SCRON")]
        command = entry.split(maxsplit=5)[5].replace("/usr/local/bin/", "")
        self.environment["HOME"] = str(self.directory)
        job = self.submit(input="\n".join(["#!/bin/sh", *options, command]))
        harness.wait_until(lambda: self.cluster.state(job) in ("COMPLETED", "FAILED"), "it has run")
        self.assertEqual(self.output(job), "")
        self.assertEqual(places(self.report(self.directory / "snapshots")),
                         [("n1", "solver", 0), ("n2", "solver", 1)])


if __name__ == "__main__":
    harness.main()
