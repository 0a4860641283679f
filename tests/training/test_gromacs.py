"""GROMACS's thread-MPI, on a box that has all its water in one half."""
import itertools
import subprocess

import harness

TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
SOL {}
"""
SETTINGS = "nsteps = -1\ndt = 0.0005\ncoulombtype = reaction-field\ntcoupl = v-rescale\n" \
    "tc-grps = system\ntau-t = 0.1\nref-t = 100\n"
ATOMS = [("OW", 0, 0), ("HW1", 0.1, 0), ("HW2", -0.033, 0.094)]


def write_water(folder, side=12, spacing=0.31):
    molecules = list(itertools.product(range(side), repeat=3))
    rows = [f"{index + 1:5}SOL  {name:>5}{3 * index + atom + 1:5}"
            f"{1.5 + x * spacing + dx:8.3f}{y * spacing + dy:8.3f}{z * spacing:8.3f}"
            for index, (x, y, z) in enumerate(molecules)
            for atom, (name, dx, dy) in enumerate(ATOMS)]
    box = f"14 {side * spacing} {side * spacing}"
    (folder / "conf.gro").write_text("\n".join(["water", str(len(rows)), *rows, box, ""]))
    (folder / "topol.top").write_text(TOPOLOGY.format(len(molecules)))
    (folder / "grompp.mdp").write_text(SETTINGS)


class ThreadMpi(harness.TestCase):
    def test_the_thread_that_has_the_water_is_waited_for(self):
        harness.need_programs("gmx")
        write_water(self.directory)
        subprocess.run(["gmx", "grompp", "-maxwarn", "5"], cwd=self.directory, check=True,
                       capture_output=True)
        run = self.spawn("gmx", "mdrun", "-ntmpi", 2, "-ntomp", 1, "-dd", 2, 1, 1, "-dlb", "no",
                         "-pin", "off", cwd=self.directory, stderr=subprocess.STDOUT)
        while "starting mdrun" not in run.read_line():
            pass
        self.stackshot("-p", run.pid, "-n", 300, "-r", 200, "--max-overhead", 50)
        report = self.report("--show", "summary,ranks")
        busy, spare = report["ranks"]
        self.assertEqual((busy["rank"], busy["pid"], spare["rank"]), (0, run.pid, 1))
        self.assertGreater(spare["wait"]["fraction"], 0.7)
        self.assertIn(("straggler", 0), [(cause["kind"], cause.get("rank"))
                                         for cause in report["verdict"]])
        self.assertTrue(report["mpi_routines"][0]["routine"].startswith("tMPI_"))


if __name__ == "__main__":
    harness.main()
