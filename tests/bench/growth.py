"""Peak memory of stackshot at some number of shots and at ten times as many.

    STACKSHOT_BUILD=build python3 tests/bench/growth.py [KIND...] [--shots N]

Each kind is something that the target makes anew without end. Fails if any peak more than doubles.
"""
import sys

import bench
from bench import harness

KINDS = ("stacks", "code", "descriptors", "locks", "threads", "processes")
MOST_GROWTH = 2
failures = []


def peak_mb(*arguments):
    """By GNU time, since a child of this process would start with all of Python's pages."""
    figure = harness.new_directory() / "peak"
    bench.run("time", "-f", "%M", "-o", figure, harness.stackshot_path(), "-q", *arguments)
    return int(figure.read_text()) / 1024


def peaks(kind, shots):
    directory = harness.new_directory()
    recording, report = directory / "run.stackshot", directory / "report.json"
    with bench.target(harness.build("ever_new.c"), kind) as target:
        attach = ["-p", target.pid, "--children", "-n", shots, "-r", 2000, "--max-overhead", 100]
        found = {"to a recording": peak_mb(*attach, "-o", recording),
                 "to the summary": peak_mb(*attach),
                 "to JSON": peak_mb(*attach, "-o", report)}
    return {**found, "recording to the summary": peak_mb(recording),
            "recording to JSON": peak_mb(recording, "-o", report)}


def measure(kind, options):
    short, long = peaks(kind, options.shots), peaks(kind, 10 * options.shots)
    bench.heading(f"ever new {kind}", f"MB at {options.shots} shots", "at ten times", "ratio")
    for use in short:
        ratio = long[use] / short[use]
        bench.row(use, f"{short[use]:.1f}", f"{long[use]:.1f}", f"{ratio:.2f}")
        if ratio > MOST_GROWTH:
            failures.append(f"{kind}, {use}")


if __name__ == "__main__":
    bench.main(__doc__, {kind: lambda options, kind=kind: measure(kind, options) for kind in KINDS},
               lambda add: add("--shots", type=int, default=3600, help="of the shorter run"))
    sys.exit(f"not flat: {'; '.join(failures)}" if failures else 0)
