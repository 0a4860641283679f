"""Reading core files: time and memory against their size, their threads and their number."""
import os
import sys

import bench
from bench import harness

import cores

MOST_GROWTH = 1.5  # of time or memory, for a core that is 3,000 times as large


def best_of(rounds, *paths):
    runs = (bench.run(harness.stackshot_path(), *paths) for _ in range(rounds))
    return min(runs, key=lambda run: run.cpu)


def make(mebibytes, **options):
    program = cores.start(harness.build("cores/scenes.c"), "stuck", str(mebibytes), sleepers=9,
                          **options)
    return cores.of_crash(program)


def size(options):
    bench.heading("Cores", "Size of each", "Time", "CPU time", "Peak memory")
    ranks = [make(1, env={**os.environ, "PMI_RANK": str(rank)}) for rank in range(options.ranks)]
    runs = []
    for paths in (ranks[:1], [make(options.mebibytes)], ranks):
        runs.append(run := best_of(options.rounds, *paths))
        assert "Deadlock" in run.output, run.output
        bench.row(len(paths), f"{paths[0].stat().st_size / 2**20:,.0f} MiB", f"{run.wall:.2f} s",
                  f"{run.cpu:.2f} s", f"{run.peak_mb:.0f} MiB")
    if max(runs[1].cpu / runs[0].cpu, runs[1].peak_mb / runs[0].peak_mb) > MOST_GROWTH:
        sys.exit(f"the large core costs over {MOST_GROWTH} times as much as the small one")


def add_options(add):
    add("--mebibytes", type=int, default=10240)
    add("--ranks", type=int, default=256)
    add("--rounds", type=int, default=5, help="of which the cheapest counts")


if __name__ == "__main__":
    bench.main(__doc__, {"size": size}, add_options)
