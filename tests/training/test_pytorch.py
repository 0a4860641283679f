"""Real PyTorch over gloo on three ranks. STACKSHOT_TORCH names another Python that has it."""
import os
import subprocess

import harness
import programs

PYTHON = os.environ.get("STACKSHOT_TORCH", "/usr/bin/python3")
SCRIPT = harness.TARGETS / "training" / "train.py"
QUICK = ["-r", 100, "--max-overhead", 50]


def lines(mark):
    return [number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
            if line.endswith(f"# the line that {mark}")]


class TorchJob(programs.MpiJob):
    def __init__(self, test, fault):
        environment = {**test.environment, "TMPDIR": str(harness.new_directory()),
                       "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        # Debian's 1.13 cannot read the default of the last two under Python 3.11.
        self.launcher = test.spawn(*programs.private_network(), PYTHON, "-m",
                                   "torch.distributed.run", "--nproc_per_node=3", "--redirects=0:0",
                                   "--tee=0:0", SCRIPT, fault, env=environment,
                                   stderr=subprocess.DEVNULL)
        test.addCleanup(self.end)
        self.await_ranks(3)


class Gloo(harness.TestCase):
    def sample(self, fault, shots=200):
        self.job = TorchJob(self, fault)
        self.stackshot("-p", self.job.launcher.pid, "--children", "-n", shots, *QUICK)
        report = self.report("--show", "summary,ranks")
        self.assertEqual([(row["rank"], row["pid"]) for row in report["ranks"]],
                         list(enumerate(self.job.pids)))
        self.assertIn("launcher", [group["role"] for group in report["left_out"]])
        return report

    def test_the_straggler_under_srun_and_setproctitle(self):
        self.environment.update(SLURM_PROCID="1", SLURM_STEP_NUM_TASKS="2", SLURM_STEP_ID="0")
        report = self.sample("straggler")
        cause = report["verdict"][0]
        self.assertEqual((cause["kind"], cause["rank"]), ("straggler", 1))
        self.assertIn(cause["site"]["line"], lines("burns"))
        self.assertIn(report["mpi_sites"][0]["site"]["line"], lines("reduces"))
        self.assertRegex(self.stackshot().stdout, r"trainer \(3 ranks(.|\n)*waiting for other ranks")

    def check_loader(self, fault, mark):
        cause = self.sample(fault)["verdict"][0]
        self.assertEqual(cause["kind"], "data-loader")
        self.assertIn(cause["site"]["line"], lines("loads"))
        self.assertIn(cause["worker_site"]["line"], lines(mark))

    def test_a_loader_that_computes(self):
        self.check_loader("slow-decoding", "burns")

    def test_a_loader_that_waits(self):
        self.check_loader("slow-storage", "fetches")

    def test_the_rank_that_never_reached_the_collective(self):
        report = self.sample("absent", shots=450)
        odd, others = report["hangs"][0]["classes"]
        self.assertEqual((odd["ranks"], others["ranks"]), ("[1]", "[0,2]"))
        self.assertIn(odd["site"]["line"], lines("never ends"))
        self.assertIn(others["site"]["line"], lines("reduces"))
        self.stackshot("--fail-on-hang", status=5)

    def test_a_rank_that_sleeps_in_every_step_is_no_hang(self):
        self.assertEqual(self.sample("napping", shots=450)["verdict"][0]["kind"], "straggler")
        self.stackshot("--fail-on-hang")


if __name__ == "__main__":
    harness.main()
