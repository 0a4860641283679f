"""Python frames: cost beside py-spy, impossible stacks, and agreement on numerical libraries.

Samples every interpreter that contrib/install-pythons.sh has installed. `cost` and `libraries` need
py-spy on the PATH, and the latter a Python with numpy, PyTorch or mpi4py (--python).
"""
import json
import shutil
import statistics
import subprocess
import time

import bench
import harness
import pythons

CROWD = pythons.SCRIPTS / "crowd.py"
CALLS = {
    "numpy": ("import numpy; a = numpy.ones((1500, 1500))", "numpy.linalg.matrix_power(a, 3)"),
    "torch": ("import torch; net = torch.nn.Sequential(torch.nn.Linear(3000, 3000)); "
              "x = torch.ones(1000, 3000)", "net(x).sum().backward()"),
    "mpi4py": ("from mpi4py import MPI", "MPI.COMM_SELF.recv(source=0)"),
}


def cost(options):
    """100 blocked threads and a busy one, at 50 shots a second. The tools take turns."""
    seconds = str(options.seconds)
    tools = {
        "nothing": lambda pid: ["sleep", seconds],
        "stackshot": lambda pid: [harness.stackshot_path(), "-r", 50, "-d", seconds, pid],
        "py-spy record --native": lambda pid: [
            "py-spy", "record", "--native", "-r", 50, "-d", seconds, "-f", "raw", "-o",
            harness.new_directory() / "out", "-p", pid],
    }
    results = {name: [] for name in tools}
    with bench.target(options.python, CROWD) as crowd:
        for _ in range(options.rounds):
            for name, command in tools.items():
                crowd.send_line()
                crowd.read_line()
                run = bench.run(*command(crowd.pid))
                crowd.send_line()
                results[name].append((run.cpu, float(crowd.read_line())))
    bench.heading("Tool", "its CPU time", "the busy thread loses")
    for name, runs in results.items():
        cpu, lost = (statistics.median(column) for column in zip(*runs))
        bench.row(name, f"{1000 * cpu:.0f} ms", f"{lost:.2%}")


def impossible(options):
    lines = pythons.calls_lines()
    bench.heading("Python", "samples", "without Python frames", "impossible")
    for version, python in pythons.ALL.items():
        with bench.target(python, pythons.SCRIPTS / "calls.py", 1) as target:
            report = json.loads(bench.stackshot(
                "-n", options.samples, "-r", 10000, "--max-overhead", 100, "--frames", "script",
                "--show", "stacks", target.pid).output)
        wrong = [stack for stack in report["stacks"] if (frames := pythons.script_frames(stack))
                 and not pythons.is_possible(frames, lines)]
        sampling = report["sampling"]
        bench.row(version, sampling["samples"], sampling["unread_script_samples"],
                  sum(stack["samples"] for stack in wrong))
        for stack in wrong[:5]:
            print("   ", [(name, line) for name, _, line in pythons.script_frames(stack)])


def compare_stopped(pid):
    """Whether both tools see the same in a process that is stopped."""
    subprocess.run(["kill", "-STOP", str(pid)], check=True)
    harness.wait_until(lambda: set(harness.thread_states(pid).values()) == {"T"}, "it stops")
    theirs = json.loads(bench.run("py-spy", "dump", "--nonblocking", "--json", "-p", pid).output)
    stacks = json.loads(bench.stackshot("-n", 1, "--show", "stacks", pid).output)["stacks"]
    subprocess.run(["kill", "-CONT", str(pid)], check=True)
    ours = [[(name.rpartition(".")[2], file, line) for name, file, line in frames]
            for stack in stacks if (frames := pythons.script_frames(stack))]
    return sorted(ours) == sorted(
        [(frame["name"].rpartition(".")[2], frame["filename"], frame["line"])
         for frame in thread["frames"]] for thread in theirs if thread["frames"])


def libraries(options):
    bench.heading("Library", "stacks as py-spy's", "leading site")
    for name, (setup, call) in CALLS.items():
        if subprocess.run([options.python, "-c", f"import {name}"], capture_output=True).returncode:
            bench.row(name, "not installed", "")
            continue
        script = harness.new_directory() / "job.py"
        script.write_text(f"import threading; {setup}\ndef step():\n    {call}\n"
                          "print('ready', flush=True)\nwhile True: step()\n")
        # MPI opens ports.
        with bench.target("unshare", "--user", "--map-root-user", "--net", "sh", "-c",
                          'ip link set lo up; exec "$@"', "sh", options.python, script) as target:
            agreed = sum(time.sleep(0.1) or compare_stopped(target.pid) for _ in range(5))
            run = bench.stackshot("-n", 30, "--thread", "MainThread", "--include-idle",
                                  "--show", "summary", target.pid)
        site = json.loads(run.output)["sites"][0]["site"]
        bench.row(name, f"{agreed} of 5", f"{site['call']} < {site['function']}:{site['line']}")


def add_options(add):
    add("--python", default=pythons.SYSTEM)
    add("--seconds", type=int, default=5)
    add("--rounds", type=int, default=5)
    add("--samples", type=int, default=100000)


if __name__ == "__main__":
    parts = {"impossible": impossible}
    if shutil.which("py-spy"):
        parts |= {"cost": cost, "libraries": libraries}
    else:
        print("Without py-spy, `cost` and `libraries` are left out.")
    bench.main(__doc__, parts, add_options)
