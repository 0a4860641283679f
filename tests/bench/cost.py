"""What a shot costs stackshot and its target, beside eu-stack, gdb and perf."""
import json
import statistics
import subprocess
import time
from pathlib import Path

import bench
from bench import harness

DEFAULT_RATE = 50


def lap(program, action):
    """Runs `action`, and returns its result, the lap's seconds and the pauses in it, in us."""
    program.send_line()
    read_lap(program)
    result = action()
    program.send_line()
    length, *pauses = read_lap(program)
    return result, length / 1e9, [pause / 1e3 for pause in pauses]


def read_lap(program):
    text = b""
    while not text.endswith(b"\n"):
        text += program.stdout.read(1 << 20)
    return [int(word) for word in text.split()]


def blocked_switches(pid):
    tasks = [tid for tid, state in harness.thread_states(pid).items() if state == "S"]
    return sum(int(Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()[2])
               for tid in tasks if tid != pid)


def repeated(count, *command):
    return sum(bench.run(*command).cpu for _ in range(count))


def gdb(pid):
    return ["gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"]


def steady_cpu(pid, shots, *options):
    """Of `shots` shots, less that of starting up and reporting, which a run pays once."""
    once = min(bench.stackshot("-p", pid, "-n", 1, *options).cpu for _ in range(3))
    return lambda: bench.stackshot("-p", pid, "-n", shots + 1, *options).cpu - once


def base(options):
    with bench.target(bench.build("paused"), 100, 1) as program:
        pid, shots = program.pid, int(options.seconds * DEFAULT_RATE)
        perf = ["perf", "record", "-q", "-F", DEFAULT_RATE, "--call-graph", "dwarf", "-p", pid,
                "-o", harness.new_directory() / "perf.data", "--", "sleep", options.seconds]
        tools = [("eu-stack", 15, lambda: repeated(15, "eu-stack", "-p", pid)),
                 ("gdb", 3, lambda: repeated(3, *gdb(pid))),
                 ("perf record (running threads only)", shots, lambda: bench.run(*perf).cpu),
                 *[(f"stackshot --stop {mode}", shots, steady_cpu(pid, shots, "--stop", mode))
                   for mode in ("running", "none")]]
        bench.heading("100 blocked threads, 1 busy", "CPU a shot", "times less than eu-stack",
                      "median pause", "times less", "wakes of a blocked thread a shot")
        first = None
        for name, count, action in tools:
            before = blocked_switches(pid)
            cpu, _, pauses = lap(program, action)
            woken = (blocked_switches(pid) - before) / 100 / count
            # The longest gaps are the tool's; the rest are the kernel's ticks.
            cpu, pause = 1e3 * cpu / count, statistics.median(sorted(pauses)[-count:])
            first = first or (cpu, pause)
            bench.row(name, f"{cpu:.2f} ms", f"{first[0] / cpu:.3g}", f"{pause:.0f} us",
                      f"{first[1] / pause:.2g}", f"{woken:.2g}")


def loss(options):
    """Time that the busy threads did not get, while stackshot is in its stride and without it."""
    busy = len(bench.CPUS)
    with bench.target(bench.build("paused"), 100, busy) as program:
        def lost():
            _, seconds, pauses = lap(program, lambda: time.sleep(options.seconds / 4))
            return sum(pauses) / 1e4 / seconds / busy

        def lost_while_sampled():
            recording = harness.new_directory() / "run.stackshot"
            sampler = subprocess.Popen([harness.stackshot_path(), "-q", "-p", str(program.pid),
                                        "-d", "1h", "-o", recording], env=bench.ENVIRONMENT)
            try:
                time.sleep(0.5)
                return lost()
            finally:
                sampler.terminate()
                sampler.wait()

        pairs = [(lost(), lost_while_sampled()) for _ in range(7)]
    alone, sampled = (statistics.median(column) for column in zip(*pairs))
    bench.heading("every core busy", "time lost alone", "sampled", "to stackshot")
    bench.row(f"100 blocked, {busy} busy", f"{alone:.2f}%", f"{sampled:.2f}%",
              f"{sampled - alone:.2f}%")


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


if __name__ == "__main__":
    PARTS = {"base": base, "loss": loss, "scale": scale, "governor": governor}
    bench.main(__doc__, PARTS, add_options)
