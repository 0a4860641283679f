"""Holds stackshot's shares against programs that time themselves."""
import contextlib
import fnmatch
import itertools
import json
import statistics
import struct
import time

import bench
from bench import harness

CATEGORIES = ["lock", "spin", "syscall", "user", "idle"]
AIM = 3  # points
RATE = 200
LAP = 0.2  # seconds
FEW, MANY = 2, 3 * len(bench.CPUS)
WORKLOADS = [
    *[("syscall", us, 1) for us in (2, 20, 1000)],
    *[("sleep", us, 1) for us in (100, 1000, 10000)],
    *[("children", us, 1) for us in (2000, 50000)], ("threads", 1000, 1),
    ("poll", 2, 1), ("yield", 1, 1),
    *[("mutex", us, threads) for threads in (FEW, MANY) for us in (5, 200, 5000)],
    ("spinlock", 20, FEW), ("periodic", 1000000 // RATE, 1), ("in-step", 3000, 2 * FEW),
    *[("relay", us, FEW) for us in (20, 200)],
    ("convoy", 100, MANY), ("select", 2, 2),
]
LACKS = {"root": [], "user": [], "no-hint": ["priority"], "no-hint-or-perf": ["priority", "perf"]}
SAMPLERS = [sampler for sampler in LACKS if sampler != "root" or harness.IS_ROOT]
CONDITIONS = list(itertools.product(SAMPLERS, ["free", "busy"], ["unpinned", "pinned"]))


class Workload:
    def __init__(self, stack, workload, condition):
        sampler, cores, pinning = condition
        user = [] if sampler == "root" else harness.ordinary_user()
        hindrance = [word for lack in LACKS[sampler] for word in (harness.build("without.c"), lack)]
        self.prefix = user + hindrance
        self.scope = ["--children"] if workload[0] == "children" else []
        self.ledger = harness.new_directory() / "ledger"
        self.crowded = cores == "busy"
        if self.crowded:
            stack.enter_context(bench.every_core_busy())
        command = [*user, bench.build("self_timed"), self.ledger, *workload, pinning]
        self.pid = stack.enter_context(bench.target(*command)).pid

    def ticks(self):
        return [sum(column) for column in zip(*struct.iter_unpack("5Q24x",
                                                                  self.ledger.read_bytes()))]

    def truth_during(self, action):
        """As reports give them: idle as a share of all thread time, the rest of active time."""
        before, result = self.ticks(), action()
        spent = dict(zip(CATEGORIES, (after - start for start, after in zip(before, self.ticks()))))
        total = sum(spent.values())
        return {category: ticks / (total if category == "idle" else total - spent["idle"])
                for category, ticks in spent.items()}, result

    def sample(self, *options):
        return json.loads(bench.stackshot("-p", self.pid, *self.scope, *options,
                                          prefix=self.prefix).output)

    def sample_quickly(self, rate, *options):
        """Where threads queue for the CPUs a shot lasts milliseconds, so it takes half as many."""
        return self.sample("-r", rate / (2 if self.crowded else 1), "--max-overhead", 100, *options)


def name(workload):
    kind, us, threads = workload
    return f"{kind} {us} us" + (f" x{threads}" if threads > 1 else "")


def covers(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def worst_error(runs):
    """Of the runs' mean: the category that is furthest off, and by how many points."""
    errors = {c: 100 * statistics.mean(report["categories"][c]["fraction"] - truth[c]
                                       for truth, report in runs) for c in CATEGORIES}
    return max(errors.items(), key=lambda item: abs(item[1]))


def is_warned(report):
    return any(sign in warning for warning in report["warnings"]
               for sign in ("widened", "were late", "another CPU", "points off"))


def describe(truth, report):
    shares = {c: report["categories"][c]["fraction"] for c in CATEGORIES}
    counts = ("missed_shots", "late_shots", "interrupts", "remote_interrupts", "unseen_samples")
    return [*[f"{c} {100 * truth[c]:.0f}{100 * (shares[c] - truth[c]):+.1f}" for c in CATEGORIES
              if truth[c] or shares[c]],
            *[f"{key} {report['sampling'][key]}" for key in counts],
            *[warning[:40] for warning in report["warnings"]]]


def bias(workload, condition, options):
    """The largest error of any printed share in points, over a number of runs that is fixed
    beforehand. Beyond the aim, it is followed by w if every report warned of a bias, and by c if
    every interval still covers the truth."""
    with contextlib.ExitStack() as stack:
        program = Workload(stack, workload, condition)
        runs = [program.truth_during(lambda: program.sample_quickly(
            options.rate, "-d", f"{options.seconds}s", "--stop", options.stop))
            for _ in range(options.repeats)]
    for result in runs if options.verbose else ():
        print(" ", name(workload), *condition, *describe(*result))
    worst, error = worst_error(runs)
    points = round(abs(error), 1)
    if points <= AIM:
        return points
    return (f"**{points}**" + "w" * all(is_warned(report) for _, report in runs) +
            "c" * all(covers(report["categories"][worst], truth[worst]) for truth, report in runs))


def bias_tables(options):
    workloads = [w for w in WORKLOADS if fnmatch.fnmatch(name(w), options.workloads)]
    conditions = [c for c in CONDITIONS if fnmatch.fnmatch(" ".join(c), options.conditions)]
    for sampler, group in itertools.groupby(conditions, lambda condition: condition[0]):
        group = list(group)
        bench.heading(sampler, *[", ".join(condition[1:]) for condition in group])
        for workload in workloads:
            bench.row(name(workload), *[bias(workload, c, options) for c in group])


def disturbance(options):
    """The program's own lock share, in alternating laps with and without sampling."""
    bench.heading("lock share", "alone", "sampled at the default rate",
                  "change, with twice its standard error")
    for workload in [w for w in WORKLOADS if w[0] == "mutex"]:
        with contextlib.ExitStack() as stack:
            program = Workload(stack, workload, ("user", "free", "unpinned"))
            pairs = bench.without_and_with(
                lambda: 100 * program.truth_during(lambda: time.sleep(LAP))[0]["lock"],
                options.runs // 2, program.pid, prefix=program.prefix)
        bench.row(name(workload), *[f"{share:.1f}%" for share in bench.means(pairs)],
                  bench.change(pairs))


def coverage(options):
    """How often the 95% interval of a short run at the default rate holds the program's share."""
    runs = options.runs
    bench.heading("coverage", "share", f"of {runs} runs of 20 shots", "of 100 shots")
    for workload, category in [(("syscall", 20, 1), "syscall"), (("sleep", 1000, 1), "idle"),
                               (("mutex", 200, MANY), "lock"), (("in-step", 2000, 4), "idle")]:
        with contextlib.ExitStack() as stack:
            program = Workload(stack, workload, ("user", "free", "unpinned"))
            truth, reports = program.truth_during(lambda: [
                [program.sample("-n", shots) for _ in range(runs)]
                for shots in (20, 100)])
        bench.row(name(workload), f"{100 * truth[category]:.0f}% {category}", *[
            sum(covers(report["categories"][category], truth[category]) for report in group)
            for group in reports])


def add_options(add):
    add("--workloads", default="*", help="a pattern, such as 'sleep*'")
    add("--conditions", default="*", help="a pattern, such as 'user busy*'")
    add("--seconds", type=float, default=5, help="for each run")
    add("--repeats", type=int, default=3, help="runs for each cell")
    add("--rate", type=int, default=RATE)
    add("--runs", type=int, default=100, help="for each figure of coverage or disturbance")
    add("--stop", default="running")
    add("--verbose", action="store_true")


if __name__ == "__main__":
    PARTS = {"bias": bias_tables, "disturbance": disturbance, "coverage": coverage}
    bench.main(__doc__, PARTS, add_options)
