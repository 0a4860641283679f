"""What the benchmarks share: the end-to-end harness, measured commands, and tables."""
import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402

CPUS = sorted(os.sched_getaffinity(0))
WARM_UP, SETTLING = 2, 0.02  # seconds
ENVIRONMENT = {**os.environ, "XDG_STATE_HOME": str(harness.new_directory())}


def build(name):
    return harness.build(f"../bench/{name}.c")


@contextlib.contextmanager
def target(*command):
    program = harness.Program(command)
    try:
        assert program.read_line() == "ready"
        yield program
    finally:
        program.end()


@contextlib.contextmanager
def every_core_busy():
    with contextlib.ExitStack() as stack:
        for cpu in CPUS:
            stack.enter_context(target("taskset", "-c", cpu, build("paused"), 0, 1))
        yield


@dataclass
class Run:
    output: str
    wall: float
    cpu: float  # with its threads and the children that it waited for
    peak_mb: float


def run(*command):
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        child = subprocess.Popen([str(word) for word in command], stdout=output,
                                 stderr=subprocess.DEVNULL, env=ENVIRONMENT)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - began
        child.returncode = status
        assert status == 0, f"{command} ended with wait status {status}"
        output.seek(0)
        return Run(output.read(), wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def stackshot(*arguments, prefix=()):
    return run(*prefix, harness.stackshot_path(), "-f", "json", *arguments)


def without_and_with(lap, pairs, *arguments, prefix=()):
    """Pairs of `lap()`, with one sampler suspended and running, so that its start is no part of
    any. They alternate which goes first, so that a drift favours neither."""
    recording = harness.new_directory() / "run.stackshot"
    sampler = harness.Program([*prefix, harness.stackshot_path(), "-q", "-d", "1h", "-o", recording,
                               *arguments], env=ENVIRONMENT)

    def lap_after(number):
        sampler.send_signal(number)
        time.sleep(SETTLING)
        assert sampler.poll() is None, "stackshot has ended"
        return lap()

    try:
        time.sleep(WARM_UP)
        return [(lap_after(signal.SIGTSTP), lap_after(signal.SIGCONT)) if pair % 2 else
                (lap_after(signal.SIGCONT), lap_after(signal.SIGTSTP))[::-1]
                for pair in range(pairs)]
    finally:
        sampler.end()


def means(pairs):
    return [statistics.mean(column) for column in zip(*pairs)]


def change(pairs, scale=1):
    """The mean difference, and twice its standard error."""
    differences = [scale * (second - first) for first, second in pairs]
    error = statistics.stdev(differences) / len(pairs)**0.5
    return f"{statistics.mean(differences):+.2f} +- {2 * error:.2f}"


def main(description, parts, add_options):
    """Runs the parts named on the command line, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    add_options(parser.add_argument)
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options)


def heading(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)
