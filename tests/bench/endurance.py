"""Memory and descriptors of stackshot over 100,000 shots of a target whose threads churn.

    STACKSHOT_BUILD=build python3 tests/bench/endurance.py [SHOTS [MODE]]

Fails if the last quarter of the run needs notably more of either than the second.
"""
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402
import watched  # noqa: E402

GROWTH_ALLOWED = 1.1
DESCRIPTORS_ALLOWED = 40  # those of threads that have ended are closed in batches


def footprint(pid):
    """Of the main and the capture process together; None while either is missing."""
    try:
        both = [Path(f"/proc/{each}") for each in (pid, watched.capture_process(pid))]
        pages = sum(int((path / "statm").read_text().split()[1]) for path in both)
        return (pages * os.sysconf("SC_PAGESIZE") / 1e6,
                sum(len(os.listdir(path / "fd")) for path in both))
    except (FileNotFoundError, ProcessLookupError):
        return None


def measure(shots, mode):
    directory = harness.new_directory()
    target = harness.Program([harness.build("safety/thread_churn.c")])
    try:
        target.read_line()
        sampler = subprocess.Popen(
            [harness.stackshot_path(), "-p", str(target.pid), "-n", shots, "--stop", mode, "-q",
             "-r", "5000", "--max-overhead", "100", "-o", directory / "report.json"],
            env={**os.environ, "XDG_STATE_HOME": str(directory)})
        readings = []
        while sampler.poll() is None:
            readings.append(footprint(sampler.pid))
            time.sleep(0.05)
        target.send_line()
        rounds, faults = map(int, target.read_line().split())
    finally:
        target.end()
    if sampler.returncode or faults:
        sys.exit(f"stackshot ended with {sampler.returncode}, and the target had {faults} faults")
    report = json.loads((directory / "report.json").read_text())
    print(f"{report['shots']} shots in {report['duration_s']:.0f} s, {rounds * 8} threads")
    return [reading for reading in readings if reading]


def main():
    shots, mode = sys.argv[1:] + ["100000", "running"][len(sys.argv) - 1:]
    readings = measure(shots, mode)
    size = len(readings) // 4
    quarters = [[statistics.median(column) for column in zip(*readings[i * size:(i + 1) * size])]
                for i in range(4)]
    for number, (megabytes, descriptors) in enumerate(quarters, 1):
        print(f"quarter {number}: {megabytes:.1f} MB, {descriptors:.0f} descriptors")
    (early_memory, early_descriptors), (memory, descriptors) = quarters[1], quarters[3]
    if (memory > early_memory * GROWTH_ALLOWED or
            descriptors > early_descriptors * GROWTH_ALLOWED + DESCRIPTORS_ALLOWED):
        sys.exit("not flat")


if __name__ == "__main__":
    main()
