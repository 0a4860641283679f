"""Which variables give a process its rank, and what becomes of it when they are overwritten."""
import harness

TORCHRUN = "RANK=4 WORLD_SIZE=8 LOCAL_RANK=0 MASTER_PORT=29500 TORCHELASTIC_RUN_ID=none"
SRUN = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2"
# The variables, and the rank and size that they stand for.
CASES = {
    TORCHRUN: (4, 8),
    f"{TORCHRUN} {SRUN}": (4, 8),
    f"{TORCHRUN} {SRUN} PMIX_RANK=1": (4, 8),
    f"RANK=5 WORLD_SIZE=8 {SRUN}": (5, 8),
    "RANK=5 WORLD_SIZE=8": (5, 8),
    f"RANK=0 WORLD_SIZE=2 {SRUN}": (1, 2),  # exported once, by the batch script
    "RANK=0 WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3": (2, 3),
    "MV2_COMM_WORLD_RANK=3 MV2_COMM_WORLD_SIZE=4": (3, 4),
    "PALS_RANKID=6 PMI_SIZE=7": (6, 7),
    f"FLUX_TASK_RANK=2 FLUX_JOB_SIZE=5 {SRUN}": (2, 5),
    f"PMI_ID=7 PMI_PORT=node:1 {SRUN}": (7, 0),
    "RANK=3": (-1, 0),
    "RANK=captain WORLD_SIZE=8": (-1, 0),
    "RANK=8 WORLD_SIZE=8": (-1, 0),
    "RANK=0 WORLD_SIZE=1": (-1, 0),
}


class Variables(harness.TestCase):
    def start_with(self, variables, *flags, title=()):
        return self.start("env", *variables.split(), harness.build("retitled.c", *flags), *title)

    def places(self, *targets):
        self.stackshot("-p", ",".join(str(target.pid) for target in targets), "-n", 1,
                       "-o", "run.stackshot")
        found = {record["pid"]: (record["rank"], record.get("ranks", 0))
                 for record in harness.records(self.directory / "run.stackshot")
                 if record["type"] == "process"}
        return [found[target.pid] for target in targets]

    def test_each_launcher(self):
        places = self.places(*map(self.start_with, CASES))
        self.assertEqual(dict(zip(CASES, places)), CASES)

    def test_a_title_keeps_the_rank(self):
        targets = [self.start_with(TORCHRUN, *flags, title=["trainer"])
                   for flags in ([], ["-static"], ["-DBY_SETENV"])]
        self.assertEqual(self.places(*targets), [(4, 8)] * 3)

    def test_a_rank_that_is_lost_is_reported(self):
        lost = self.start_with(TORCHRUN, "-static", "-s", title=["trainer"])
        other = self.start_with("RANK=5 WORLD_SIZE=8")
        report = self.report("-p", f"{lost.pid},{other.pid}", "-n", 1)
        self.assertIn(f"({lost.pid}) was lost", " ".join(report["warnings"]))
        self.assertNotIn("was lost", " ".join(self.report("-p", lost.pid, "-n", 1)["warnings"]))


if __name__ == "__main__":
    harness.main()
