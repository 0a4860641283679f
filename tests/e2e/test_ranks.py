"""Finding the ranks of real MPI jobs, and what --show ranks says of them."""
import shutil
import sys
from pathlib import Path

import harness
import programs
import slurm

WRAPPER = ["sh", "-c", '"$@"; exit $?', "sh"]
QUICK = ["-r", 200, "--max-overhead", 50]


def ranks(report):
    return sorted((process["rank"], process["name"]) for process in report["processes"]
                  if process["rank"] is not None)


def left_out(report):
    return {(group["name"], group["role"]) for group in report["left_out"]}


def scenarios(flavour):
    return programs.build_mpi("mpi_scenarios.c", flavour)


BOTH = [(0, "mpi_scenarios"), (1, "mpi_scenarios")]


class Finding(harness.TestCase):
    def check_attaching(self, flavour, launchers):
        name = f"app-{self.directory.name}"
        program = shutil.copy(scenarios(flavour), self.directory / name)
        job = programs.MpiJob(self, flavour, *WRAPPER, program, "computing", "helpers")
        alone = self.report("-p", ",".join(map(str, job.pids)), "-n", 10, *QUICK)
        family = self.report("-p", job.launcher.pid, "--children", "-n", 10, *QUICK)
        self.assertRegex(self.stackshot().stdout, r"\(2 ranks on \S+\)(.|\n)*Left out.*mpirun")
        named = self.report("--name", name, "-n", 10, *QUICK)
        for report in (alone, family, named):
            self.assertEqual(sorted((process["rank"], process["pid"])
                                    for process in report["processes"]), list(enumerate(job.pids)))
            self.assertEqual(report["sampling"]["samples"], alone["sampling"]["samples"])
        self.assertEqual(left_out(family), {("sh", "wrapper"), ("sleep", "helper"),
                                            (name, "helper"),
                                            *((launcher, "launcher") for launcher in launchers)})
        # Asked for by themselves, they are reported, but as no ranks.
        for pid in (job.launcher.pid, programs.descendants(job.pids[1])[-1]):
            [process] = self.report("-p", pid, "-n", 2)["processes"]
            self.assertIsNone(process["rank"])

    def test_open_mpi_in_a_batch_script(self):
        self.environment.update(SLURM_PROCID="0", SLURM_NTASKS="2")
        self.check_attaching("yield", ["mpirun.openmpi"])

    def test_mpich(self):
        self.check_attaching("mpich", ["mpirun.mpich", "hydra_pmi_proxy"])

    def launch(self, flavour, *command):
        """`stackshot -- mpirun`, inside the launcher's network."""
        prefix = [harness.stackshot_path(), *QUICK, "-o", self.directory / "run.stackshot", "--"]
        job = programs.MpiJob(self, flavour, *command, ready=False, prefix=prefix)
        self.assertEqual(job.launcher.wait(harness.PATIENCE), 0)
        return self.report("run.stackshot", "--show", "ranks")

    def test_launching_and_the_wait_in_finalize(self):
        report = self.launch("tcp", "sh", "-c", 'sleep 0.1; "$@"; true', "sh", scenarios("tcp"),
                             "brief")
        self.assertEqual(ranks(report), BOTH)
        early, late = report["ranks"]
        self.assertGreater(early["finalize_s"], late["finalize_s"] + 0.3)
        self.assertGreater(early["duration_s"], 0.6)
        self.assertEqual(report["hangs"], [])

    def test_python_that_loads_mpi_late(self):
        report = self.launch("mpich", sys.executable, harness.TARGETS / "mpi_loaded_late.py",
                             "libmpich.so.12")
        python = Path(sys.executable).name
        self.assertEqual(ranks(report), [(0, python), (1, python)])
        # The child counts if a shot finds it starting up, and is left out otherwise.
        counted = [process["rank"] for process in report["processes"] if process["name"] == "sleep"]
        self.assertEqual(set(counted), {None} if counted else set())
        self.assertTrue(counted or ("sleep", "helper") in left_out(report))

    def test_as_a_wrapper(self):
        for flavour in ("tcp", "mpich"):
            folder, gate = harness.new_directory(), self.directory / f"{flavour}-gate"
            self.environment["GATE"] = str(gate)
            with open(self.directory / "errors", "w+") as errors:
                job = programs.MpiJob(self, flavour, harness.stackshot_path(), "-o", f"{folder}/",
                                      "--", *WRAPPER, scenarios(flavour), "brief", stderr=errors)
                seen = self.report("-p", job.launcher.pid, "--children", "-n", 1, "--stop", "none")
                gate.touch()
                self.assertEqual(job.launcher.wait(harness.PATIENCE), 0)
                self.assertEqual(job.launcher.stdout.read(), b"")
            self.assertEqual((self.directory / "errors").read_text(), "")
            self.assertEqual(ranks(self.report(folder)), BOTH)
            self.assertLessEqual({process["name"] for process in seen["processes"]},
                                 {"mpi_scenarios"})

    def test_static_program_under_an_unknown_wrapper(self):
        self.environment.update(PMI_RANK="3", PMI_SIZE="8")
        driver = self.start(sys.executable, "-c", "import subprocess as s, sys; s.run(sys.argv[1])",
                            harness.build("mpi_static.c", "-static"))
        report = self.report("-p", driver.pid, "--children", "-n", 3)
        self.assertEqual([(process["rank"], process["name"]) for process in report["processes"]],
                         [(3, "mpi_static")])
        self.assertIn("(1 of 8 ranks on", self.stackshot().stdout)


class UnderSlurm(slurm.TestCase):
    def test_tasks_without_mpi_and_the_batch_script(self):
        wrapper = f"{harness.stackshot_path()} -r 200 -o"
        # MPI stays on one node: over UCX's TCP, MPICH can hang in MPI_Finalize.
        job = self.submit("-N2", "-n4", "--wrap",
                          f"{wrapper} batch/ -- sleep 0.1; "
                          f"srun {wrapper} tasks/ -- sh -c 'sleep 0.3; true'; "
                          f"srun -N1 -n2 --mpi=pmi2 {wrapper} mpi/ -- {scenarios('mpich')} none; "
                          "echo finished", env={**self.environment, "UCX_TLS": "self,sm"})
        harness.wait_until(lambda: "finished" in self.output(job), "the job ends")
        self.assertEqual(ranks(self.report("batch")), [])
        self.assertEqual(ranks(self.report("tasks")), [(rank, "sleep") for rank in range(4)])
        self.assertIn("sleep (4 ranks on 2 hosts)", self.stackshot("tasks").stdout)
        self.assertEqual(ranks(self.report("mpi")), BOTH)


class Shares(harness.TestCase):
    def test_the_slow_rank_is_named(self):
        job = programs.MpiJob(self, "yield", scenarios("yield"), "uneven", ranks=3)
        for _ in range(2):
            self.stackshot("-p", job.launcher.pid, "--children", "-n", 60, "-r", 100, "-o", "runs/",
                           "--max-overhead", 50)
        report = self.report("runs", "--show", "ranks")
        self.assertEqual([(row["rank"], row["pid"]) for row in report["ranks"]],
                         list(enumerate(job.pids)))
        self.assertEqual(report["mpi_routines"][0]["routine"], "MPI_Allreduce")
        self.assertEqual(report["mpi_sites"][0]["site"]["function"], "reduce")
        self.assertEqual(report["imbalance"][0]["max_rank"], 1)
        self.assertIn("The others wait for rank 1:",
                      self.stackshot(sorted((self.directory / "runs").iterdir())[0]).stdout)


if __name__ == "__main__":
    harness.main()
