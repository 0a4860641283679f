"""Real PyTorch over gloo on three ranks. STACKSHOT_TORCH names another Python that has it."""
import os
import subprocess

import harness
import programs

PYTHON = os.environ.get("STACKSHOT_TORCH", "/usr/bin/python3")
SCRIPT = harness.TARGETS / "training" / "train.py"


def lines(mark):
    return [number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
            if line.endswith(f"# the line that {mark}")]


class TorchJob(programs.MpiJob):
    """torchrun as the second task of an srun."""

    def __init__(self, test):
        self.control = test.directory / "fault"
        self.control.write_text("none")
        environment = {**test.environment, "TMPDIR": str(harness.new_directory()),
                       "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "SLURM_PROCID": "1",
                       "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_ID": "0"}
        # Under Python 3.11, Debian's 1.13 fails on the defaults of --redirects and --tee.
        self.launcher = test.spawn(*programs.private_network(), PYTHON, "-m",
                                   "torch.distributed.run", "--nproc_per_node=3", "--redirects=2",
                                   "--tee=2", SCRIPT, self.control, env=environment,
                                   stderr=subprocess.DEVNULL)
        test.addCleanup(self.end)
        self.await_ranks(3)

    def plant(self, fault):
        draft = self.control.with_suffix(".new")
        draft.write_text(fault)
        draft.replace(self.control)
        while self.launcher.read_line() != fault:
            pass


class Gloo(harness.TestCase):
    def sample(self, fault, *length):
        self.job.plant(fault)
        self.stackshot("-p", self.job.launcher.pid, "--children", *(length or ("-n", 100)),
                       "--max-overhead", 50)
        report = self.report("--show", "summary,ranks")
        self.assertEqual([(row["rank"], row["pid"]) for row in report["ranks"]],
                         list(enumerate(self.job.pids)))
        self.assertIn("launcher", [group["role"] for group in report["left_out"]])
        return report

    def check_straggler(self, fault="straggler", mark="reduces"):
        report = self.sample(fault)
        cause = report["verdict"][0]
        self.assertEqual((cause["kind"], cause["rank"]), ("straggler", 1))
        self.assertIn(cause["site"]["line"], lines("burns"))
        self.assertIn(report["mpi_sites"][0]["site"]["line"], lines(mark))
        self.assertGreater(cause["others_wait"], 0.7)
        self.assertRegex(self.stackshot().stdout, r"\(3 ranks(.|\n)*waiting for other ranks")

    def check_a_wait_for_a_future(self):
        self.check_straggler("straggler-by-future", "awaits")

    def check_loader(self, fault, mark):
        cause = self.sample(fault)["verdict"][0]
        self.assertEqual(cause["kind"], "data-loader")
        self.assertIn(cause["site"]["line"], lines("loads"))
        self.assertIn(cause["worker_site"]["line"], lines(mark))

    def check_slow_decoding(self):
        self.check_loader("slow-decoding", "burns")

    def check_slow_storage(self):
        self.check_loader("slow-storage", "fetches")

    def check_a_sleep_in_every_step_is_no_hang(self):
        self.assertEqual(self.sample("napping", "-d", 5)["verdict"][0]["kind"], "straggler")
        self.stackshot("--fail-on-hang")

    def check_the_rank_that_never_reached_the_collective(self):
        odd, others = self.sample("absent", "-d", 5)["hangs"][0]["classes"]
        self.assertEqual((odd["ranks"], others["ranks"]), ("[1]", "[0,2]"))
        self.assertIn(odd["site"]["line"], lines("never ends"))
        self.assertIn(others["site"]["line"], lines("reduces"))
        self.stackshot("--fail-on-hang", status=5)

    def test_each_fault(self):
        """All in one job, since its start takes longer than the rest."""
        self.job = TorchJob(self)
        for check in (self.check_straggler, self.check_a_wait_for_a_future,
                      self.check_slow_decoding, self.check_slow_storage,
                      self.check_a_sleep_in_every_step_is_no_hang,
                      self.check_the_rank_that_never_reached_the_collective):
            with self.subTest(check.__name__):
                check()


if __name__ == "__main__":
    harness.main()
