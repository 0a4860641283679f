"""What a shot costs stackshot and its target, beside eu-stack, gdb and perf."""
import json
import os
import statistics
import time
from pathlib import Path

import bench
from bench import harness

DEFAULT_RATE = 50
BLOCKED = 100


def lap(program, action):
    """Runs `action`, and returns its result, the lap's seconds and the pauses in it: each a letter
    for its cause, and its length in us."""
    program.send_line()
    read_lap(program)
    result = action()
    program.send_line()
    length, *pauses = read_lap(program)
    return result, int(length) / 1e9, [(pause[0], int(pause[1:]) / 1e3) for pause in pauses]


def read_lap(program):
    text = b""
    while not text.endswith(b"\n"):
        text += program.stdout.read(1 << 20)
    return text.decode().split()


def schedstat(pid, tid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()]


def cpu_time(pid, tid):
    return schedstat(pid, tid)[0]


def blocked_switches(pid):
    return sum(schedstat(pid, tid)[2] for tid, state in harness.thread_states(pid).items()
               if state == "S" and tid != pid)


def repeated(count, *command):
    return sum(bench.run(*command).cpu for _ in range(count))


def gdb(pid):
    return ["gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"]


def steady_cpu(pid, shots, *options):
    """Of `shots` shots, less that of starting up and reporting, which a run pays once."""
    once = min(bench.stackshot("-p", pid, "-n", 1, *options).cpu for _ in range(3))
    return lambda: bench.stackshot("-p", pid, "-n", shots + 1, *options).cpu - once


def median_pause(pauses, count, stops):
    """Of a tool that made `count`. Those of one that never stops the thread look like the
    machine's own, so the longest are taken, and the figure is an upper bound."""
    lengths = [us for cause, us in pauses if cause == ("s" if stops else "o")]
    return statistics.median(sorted(lengths)[-count:])


def measure(program, count, stops, action):
    """A shot's CPU time in ms, its pause in us, and how often it wakes a blocked thread."""
    before = blocked_switches(program.pid)
    cpu, _, pauses = lap(program, action)
    woken = (blocked_switches(program.pid) - before) / BLOCKED / count
    return 1e3 * cpu / count, median_pause(pauses, count, stops), woken


def in_turns(program, tools, turns):
    """The median of each figure, since a virtual machine's speed drifts."""
    figures = [[measure(program, *tool) for tool in tools.values()] for _ in range(turns)]
    return {name: [statistics.median(column) for column in zip(*own)]
            for name, own in zip(tools, zip(*figures))}


def bare_stop(program, shots, cpu, deed):
    """Keeps the busy thread on the first CPU meanwhile."""
    tid = max(harness.thread_states(program.pid), key=lambda tid: cpu_time(program.pid, tid))
    os.sched_setaffinity(tid, bench.CPUS[:1])
    run = bench.run(bench.build("bare_stop"), tid, cpu, shots, deed)
    os.sched_setaffinity(tid, bench.CPUS)
    return run.cpu


def base(options):
    with bench.target(bench.build("paused"), BLOCKED, 1) as program:
        pid, shots = program.pid, int(options.seconds * DEFAULT_RATE)
        perf = ["perf", "record", "-q", "-F", DEFAULT_RATE, "--call-graph", "dwarf", "-p", pid,
                "-o", harness.new_directory() / "perf.data", "--", "sleep", options.seconds]
        near, far = bench.CPUS[0], bench.CPUS[-1]
        figures = in_turns(program, {
            "eu-stack": (15, True, lambda: repeated(15, "eu-stack", "-p", pid)),
            "gdb": (1, True, lambda: repeated(1, *gdb(pid))),
            "perf record": (shots, False, lambda: bench.run(*perf).cpu),
            "stackshot": (shots, True, steady_cpu(pid, shots)),
            "stackshot --stop none": (shots, False, steady_cpu(pid, shots, "--stop", "none")),
            "floor: no tool": (shots, False, lambda: bench.run("sleep", options.seconds).cpu),
            "floor: stop from another CPU": (50, True, lambda: bare_stop(program, 50, far, "stop")),
            "floor: wake on its CPU": (50, True, lambda: bare_stop(program, 50, near, "wake")),
            "floor: stop on its CPU": (50, True, lambda: bare_stop(program, 50, near, "stop")),
        }, options.turns)
    bench.heading(f"{BLOCKED} blocked threads, 1 busy", "CPU a shot", "times less than eu-stack",
                  "median pause", "times less", "wakes of a blocked thread a shot")
    first = figures["eu-stack"]
    for name, (cpu, pause, woken) in figures.items():
        bench.row(name, f"{cpu:.2f} ms", f"{first[0] / cpu:.3g}", f"{pause:.0f} us",
                  f"{first[1] / pause:.2g}", f"{woken:.2g}")


def loss(options):
    """Time for which the busy threads were off their CPUs, without stackshot and with it."""
    busy = len(bench.CPUS)
    with bench.target(bench.build("paused"), BLOCKED, busy) as program:
        def lost():
            _, seconds, pauses = lap(program, lambda: time.sleep(options.seconds / 8))
            return sum(us for cause, us in pauses if cause == "s") / 1e4 / seconds / busy

        pairs = bench.without_and_with(lost, 8 * options.turns, program.pid)
    bench.heading("every core busy", "time lost alone", "sampled", "to stackshot, in points")
    bench.row(f"{BLOCKED} blocked, {busy} busy", *[f"{part:.2f}%" for part in bench.means(pairs)],
              bench.change(pairs))


def scale(options):
    bench.heading("blocked threads", "CPU of a run of one shot", "CPU a shot after that",
                  "times the row above")
    previous = None
    for threads in (100, 1000, 10000):
        with bench.target(bench.build("paused"), threads, 1) as program:
            shots = int(options.seconds * DEFAULT_RATE)
            once = bench.stackshot("-p", program.pid, "-n", 1).cpu
            cpu = 1e3 * steady_cpu(program.pid, shots)() / shots
        bench.row(threads, f"{1e3 * once:.0f} ms", f"{cpu:.2f} ms",
                  f"{cpu / previous:.1f}" if previous else "")
        previous = cpu


def governor(options):
    with bench.target(bench.build("paused"), 0, 500) as program:
        run = bench.stackshot("-p", program.pid, "-r", 10000, "-d", f"{2 * options.seconds}s")
    report = json.loads(run.output)
    bench.heading("10 kHz asked of 500 busy threads", "rate", "paused", "stackshot's CPU")
    bench.row("--max-overhead 2", f"{report['sampling']['rate']:.1f} Hz",
              f"{100 * report['sampling']['paused']:.1f}%",
              f"{100 * run.cpu / run.wall / len(bench.CPUS):.1f}% of the machine")
    print("", *report["warnings"], sep="\n")


def add_options(add):
    add("--seconds", type=float, default=4, help="for each measurement")
    add("--turns", type=int, default=5, help="of each tool, for the base table")


if __name__ == "__main__":
    PARTS = {"base": base, "loss": loss, "scale": scale, "governor": governor}
    bench.main(__doc__, PARTS, add_options)
