"""Targets that time their own lock waits, to which tests and benchmarks hold stackshot."""
import time

import harness

CONTENDERS = 4


def build_cxx(source, *flags):
    """Compiles a file of tests/targets/locks that uses Abseil, Boost and oneTBB."""
    return harness.build(f"locks/{source}", "-std=c++20", "-labsl_synchronization", "-ltbb",
                         "-lboost_thread", *flags, compiler="g++")


def waited(target):
    target.send_line()
    return float(target.read_line()), time.monotonic()


def measure(test, target, *arguments):
    """The report, and the mean number of waiting threads by the target's own account."""
    before, began = waited(target)
    report = test.report("-p", target.pid, "--max-overhead", 100, *arguments)
    after, ended = waited(target)
    return report, (after - before) / (ended - began)
