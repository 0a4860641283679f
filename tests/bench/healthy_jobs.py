"""How often --fail-on-hang raises a false alarm on healthy parallel jobs, and finds hung ones."""
import collections
import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import bench
from bench import harness

import programs

HEALTHY = """computing uneven barriers ring paced brisk broadcast farm delegate nap checkpoint
background mpi_io upload download suspended python-busy python-asleep lammps""".split()
HUNG = "asleep deadlocked receive collective finalize early".split()
STATES = ("progress", "unknown", "few-shots", "was-hung", "hung")
MELT = """lattice fcc 0.8442\nregion box block 0 8 0 8 0 8\ncreate_box 1 box\ncreate_atoms 1 box
mass 1 1\nvelocity all create 3 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\nfix 1 all nve
restart 5 a.restart b.restart\nprint "ready 0 0"\nprint "ready 1 0"\nrun 100000000\n"""


def start(case, kind, flavour):
    if kind.startswith("python"):
        return programs.MpiJob(case, "yield", "/usr/bin/python3", harness.TARGETS / "mpi_farm.py",
                               kind.split("-")[1], 8)
    if kind == "lammps":
        (case.directory / "melt").write_text(MELT)
        return programs.MpiJob(case, "yield", "stdbuf", "-oL", "lmp", "-in", "melt", "-log", "none",
                               cwd=case.directory)
    program = programs.build_mpi("mpi_scenarios.c", flavour)
    job = programs.MpiJob(case, flavour, program, "ring" if kind == "suspended" else kind)
    for pid in job.pids if kind == "suspended" else ():
        os.kill(pid, signal.SIGSTOP)
    return job


def judge(case, *arguments):
    result = case.stackshot("--fail-on-hang", "-f", "json", *arguments, status=None)
    report = json.loads(result.stdout)
    launches = report["launches"]
    assert [each["ranks_sampled"] for each in launches] == [2], launches
    if "hung" in launches[0]["state"]:
        print(launches[0]["text"], file=sys.stderr)
    hung = launches[0]["state"] == "hung" or report["deadlocks"]
    assert result.returncode == (5 if hung else 0), result.stderr
    return "few-shots" if "Too few" in (launches[0]["next"] or "") else launches[0]["state"]


def one_job(kind, number):
    """The verdicts on one run of 4 s, and on snapshots of 1 s before and after it."""
    case = harness.TestCase()
    case.setUp()
    try:
        job = start(case, kind, list(programs.LAUNCHERS)[number % len(programs.LAUNCHERS)])
        family = ["-p", job.launcher.pid, "--children"]
        alone = kind != "lammps" and number // len(programs.LAUNCHERS) % 2 == 0
        target = ["-p", ",".join(map(str, job.pids))] if alone else family
        # On crowded CPUs the default limit would leave too few shots for any alarm.
        target += ["--max-overhead", 50]
        case.stackshot(*target, "-d", "1s", "-q", "-o", "snapshots/")
        run = judge(case, *target, "-d", "4s")
        case.stackshot(*target, "-d", "1s", "-q", "-o", "snapshots/")
        verdicts = run, judge(case, "snapshots/")
        print(kind, number, *verdicts, file=sys.stderr)
        return verdicts
    finally:
        case.doCleanups()
        shutil.rmtree(case.directory)


def measure(kinds, rounds, options):
    for flavour in programs.LAUNCHERS:
        programs.build_mpi("mpi_scenarios.c", flavour)
    harness.stackshot_path()
    plan = [(kind, number) for number in range(rounds) for kind in kinds]
    with ThreadPoolExecutor(options.at_once) as pool:
        verdicts = list(pool.map(lambda each: one_job(*each), plan))
    bench.heading("Kind", "Jobs", *(f"{state}: run, snapshots" for state in STATES))
    for kind in [*kinds, None]:
        own = [pair for (each, _), pair in zip(plan, verdicts) if kind in (each, None)]
        counts = [collections.Counter(column) for column in zip(*own)]
        bench.row(kind or "all", len(own),
                  *(f"{counts[0][state]}, {counts[1][state]}" for state in STATES))
    return verdicts


def healthy(options):
    kinds = options.kinds or HEALTHY
    if any("hung" in state for pair in measure(kinds, options.rounds, options) for state in pair):
        sys.exit("a healthy job was said to hang, or to have hung")


def hung(options):
    measure(HUNG, len(programs.LAUNCHERS), options)


def add_options(add):
    add("--rounds", type=int, default=11, help="jobs of each healthy kind")
    add("--at-once", type=int, default=4)
    add("--kinds", type=lambda text: text.split(","))


if __name__ == "__main__":
    bench.main(__doc__, {"healthy": healthy, "hung": hung}, add_options)
