"""How many results change in shots of programs that are built to provoke it.

    STACKSHOT_BUILD=build python3 tests/bench/changed_results.py [PART...] [--seconds S]

Each program is sampled in both modes that interrupt, as root and as a user who is denied perf, from
its own CPUs and from another. The machine need not be quiet. It fails if any result has changed.
"""
import collections
import json
import re
import sys

import bench
import harness
import provocations
import watched

FRANTIC = ("-r", 10000, "--max-overhead", 100)
totals = collections.Counter()


def add(sums, report, faults):
    sums.update(shots=report["shots"], repaired=report["sampling"]["restarted_calls"],
                changed=faults)


def show(name, sums):
    bench.row(name, sums["shots"], sums["repaired"], sums["changed"])
    totals.update(sums)


def provoke(cases, options):
    for case in cases:
        if not re.search(options.only, " ".join(case)):
            continue
        sums = collections.Counter()
        for mode, denied, apart in provocations.SETTINGS:
            command, prefix = provocations.commands(case, denied, apart)
            with bench.target(*command) as program:
                run = bench.stackshot("-p", program.pid, "--stop", mode, "-d",
                                      f"{options.seconds}s", *FRANTIC, prefix=prefix)
                answer, _ = program.communicate(b"\n", timeout=harness.PATIENCE)
                add(sums, json.loads(run.output), int(answer.split()[1]))
        show(" ".join(case), sums)


def set_uid(options):
    sums = collections.Counter()
    for mode in provocations.INTERRUPTING:
        user = harness.ordinary_user()
        with bench.target(*user, provocations.set_uid_program(), 4 * options.seconds) as program:
            sampler = harness.Program([*user, harness.stackshot_path(), "-p", program.pid, "--stop",
                                       mode, "-d", "1h", "-q", "-f", "json", *FRANTIC],
                                      env=bench.ENVIRONMENT)
            watched.await_shots(sampler)
            answer, _ = program.communicate(b"\n")
            add(sums, json.loads(sampler.communicate()[0]), int(answer.split()[1]))
    show("set-uid exec", sums)


def add_options(add_option):
    add_option("--seconds", type=float, default=1, help="for each program in each setting")
    add_option("--only", default="", help="a pattern for the programs' names")


if __name__ == "__main__":
    bench.heading("Program", "Shots", "Calls repaired", "Results changed")
    bench.main(__doc__, {
        "transfers": lambda options: provoke(provocations.TRANSFERS + provocations.UNREPAIRED,
                                             options),
        "dead-ends": lambda options: provoke(provocations.DEAD_ENDS + provocations.SUDDEN_RESETS,
                                             options),
        "entering": lambda options: provoke(provocations.ENTERING, options),
        "ignored": lambda options: provoke(provocations.IGNORED, options),
        "set-uid": set_uid}, add_options)
    bench.row("all", totals["shots"], totals["repaired"], totals["changed"])
    sys.exit(totals["changed"] > 0)
