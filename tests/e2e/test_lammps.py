"""Shares against those of a program that times itself, and that we did not write."""
import re

import harness
import programs

# Rank 0 gets a quarter of the box, and rank 1 the rest.
MELT = """
processors 2 1 1
lattice fcc 0.8442
region box block 0 20 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
balance 1.0 x 0.25
fix 1 all nve
timer timeout 0:00:05 every 20
run 1000000
"""


class Lammps(harness.TestCase):
    def test_lammps_agrees_with_its_own_timers(self):
        harness.need_programs("lmp")
        (self.directory / "in.melt").write_text(MELT)
        prefix = [harness.stackshot_path(), "-r", 500, "--max-overhead", 50, "-o", "run.stackshot",
                  "--"]
        job = programs.MpiJob(self, "shared-memory", "lmp", "-in", "in.melt", "-screen", "none",
                              ready=False, prefix=prefix, cwd=self.directory)
        self.assertEqual(job.launcher.wait(harness.PATIENCE), 0)
        table = re.search(r"^Pair .*\| *([\d.]+)$", (self.directory / "log.lammps").read_text(),
                          re.MULTILINE)
        # Its table is of the time-step loop alone.
        report = self.report("run.stackshot", "--show", "ranks", "--within", "*Verlet::run")
        pair = sum(stack["share"]["fraction"] for stack in report["stacks"]
                   if "LAMMPS_NS::PairLJCut::compute" in harness.functions(stack))
        print(f"pair forces: {100 * pair:.1f}% sampled, {table[1]}% by LAMMPS")
        self.assertAlmostEqual(100 * pair, float(table[1]), delta=3)
        self.assertEqual([row["ranks"] for row in report["rank_outliers"]
                          if row["kind"] == "waited for"], ["[1]"])

    def test_without_mpirun_it_is_no_wrapper_of_the_daemon_that_it_starts(self):
        harness.need_programs("lmp")
        script = re.sub(r"(processors|balance) .*", "", MELT).replace("0:00:05", "0:00:01")
        (self.directory / "in.melt").write_text(script)
        self.stackshot("--", "lmp", "-in", "in.melt", "-screen", "none",
                       prefix=programs.private_network())
        report = self.report("--show", "summary")
        self.assertNotIn("lmp", [group["name"] for group in report["left_out"]])
        self.assertEqual(report["sites"][0]["site"]["function"], "LAMMPS_NS::PairLJCut::compute")


if __name__ == "__main__":
    harness.main()
