"""Merging the recordings of a large job: time, memory, growth, and the size of a snapshot."""
import sys

import bench
from bench import harness

RANKS_PER_NODE = 128
MOST_SECONDS, MOST_MB, MOST_GROWTH, MOST_KB = 60, 3072, 12, 200
REPORTS = {"summary": [], "--show ranks": ["--show", "ranks"], "-f json": ["-f", "json"]}


def generate(nodes, shots):
    directory = harness.new_directory()
    bench.run(harness.BUILD / "tests" / "generate_job", directory, nodes, shots)
    return directory


def best_of(rounds, *arguments):
    runs = (bench.run(harness.stackshot_path(), "-o", "/dev/null", *arguments)
            for _ in range(rounds))
    return min(runs, key=lambda run: run.cpu)


def merge(options):
    tenth_nodes = max(options.nodes // 10, 1)
    whole, tenth = generate(options.nodes, 10), generate(tenth_nodes, 10)
    ranks = options.nodes * RANKS_PER_NODE
    headline = bench.run(harness.stackshot_path(), tenth).output
    assert f"({tenth_nodes * RANKS_PER_NODE} ranks" in headline, headline
    bench.heading("Report", "Ranks", "Time", "Peak memory", "CPU time over that of a tenth")
    misses = 0
    for name, arguments in REPORTS.items():
        small = best_of(options.rounds, *arguments, tenth)
        large = best_of(options.rounds, *arguments, whole)
        growth = large.cpu / small.cpu
        bench.row(name, f"{ranks:,}", f"{large.wall:.1f} s", f"{large.peak_mb:.0f} MiB",
                  f"{growth:.1f}")
        too_costly = large.wall > MOST_SECONDS or large.peak_mb > MOST_MB
        misses += (too_costly and not arguments) or growth > MOST_GROWTH
    [snapshot] = generate(1, 50).iterdir()
    size_kb = snapshot.stat().st_size / 1000
    print(f"\nA snapshot of 50 shots of {RANKS_PER_NODE} ranks takes {size_kb:.0f} kB.")
    if misses or size_kb >= MOST_KB:
        sys.exit(f"past the limits of {MOST_SECONDS} s, {MOST_MB} MiB, {MOST_GROWTH} times or "
                 f"{MOST_KB} kB")


def add_options(add):
    add("--nodes", type=int, default=7813, help="by default, for a million ranks")
    add("--rounds", type=int, default=1, help="of which the cheapest counts")


if __name__ == "__main__":
    bench.main(__doc__, {"merge": merge}, add_options)
