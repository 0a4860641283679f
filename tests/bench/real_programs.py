"""What sampling costs MariaDB and LAMMPS, and how soon stackshot answers."""
import contextlib
import json
import re
import statistics
import subprocess
import time

import bench
import cost
from bench import harness

import programs  # beside the harness

MELT = """units lj
lattice fcc 0.8442
region box block 0 12 0 12 0 12
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
run 400
"""


@contextlib.contextmanager
def fixture():
    """The programs' fixtures want a test to clean up after them."""
    test = harness.TestCase()
    test.setUp()
    try:
        yield test
    finally:
        test.doCleanups()


def compare(title, alone, sampled, pairs):
    """Alternates which of the two goes first, so that a drift favours neither."""
    results = [(alone(), sampled()) if pair % 2 else (sampled(), alone())[::-1]
               for pair in range(pairs)]
    changes = [100 * (with_it / without - 1) for without, with_it in results]
    error = statistics.stdev(changes) / pairs**0.5
    bench.row(title, *(f"{statistics.mean(column):.4g}" for column in zip(*results)),
              f"{statistics.mean(changes):+.1f}% +- {2 * error:.1f}")


def commits_a_second(server, action):
    def commits():
        status = bench.run("mariadb", "--no-defaults", "-S", server.socket, "-Ne",
                           "show global status like 'Com_commit'").output
        return int(status.split()[1]), time.monotonic()

    before, began = commits()
    action()
    after, ended = commits()
    return (after - before) / (ended - began)


def mariadb(options):
    with fixture() as test:
        server = programs.MariaDB(test)
        server.load(rows=10000)
        bench.heading("16 clients", "alone", "sampled", "change, with twice its standard error")
        compare("MariaDB, commits a second",
                lambda: commits_a_second(server, lambda: time.sleep(2)),
                lambda: commits_a_second(server,
                                         lambda: bench.stackshot("-p", server.pid, "-d", "2s")),
                options.pairs)


def first_answer(options):
    with fixture() as test:
        server = programs.MariaDB(test)
        server.load()
        recording, delays, runs = harness.new_directory() / "one.stackshot", [], []
        for _ in range(5):
            began = time.time()
            runs.append(bench.stackshot("-p", server.pid, "-n", 1, "-o", recording))
            delays.append(harness.records(recording)[0]["start_unix_ns"] / 1e9 - began)
        ours = statistics.median(run.wall for run in runs)
        gdb = statistics.median(bench.run(*cost.gdb(server.pid)).wall for _ in range(3))
        whole = bench.stackshot("-p", server.pid)
    sampling = json.loads(whole.output)["sampling"]
    bench.heading("MariaDB under sysbench", "")
    bench.row("first shot after", f"{1e3 * statistics.median(delays):.0f} ms")
    bench.row("-n 1", f"{ours:.2f} s, {gdb / ours:.1f} times faster than gdb's {gdb:.2f} s")
    bench.row("200 shots", f"{whole.wall:.1f} s, paused {100 * sampling['paused']:.1f}%")
    bench.row("peak memory, mapped files included", f"{whole.peak_mb:.0f} MB")


def lammps(options):
    script = harness.new_directory() / "in.melt"
    script.write_text(MELT)

    def loop_time(*wrapper):
        command = [*programs.mpirun("shared-memory", len(bench.CPUS)), "lmp", "-in", script,
                   "-log", "none"]
        output = subprocess.check_output([str(word) for word in (*wrapper, *command)], text=True,
                                         env=bench.ENVIRONMENT)
        return float(re.search(r"Loop time of (\S+)", output)[1])

    bench.heading("a rank on every core", "alone", "sampled", "change")
    compare("LAMMPS, loop time in seconds", loop_time,
            lambda: loop_time(harness.stackshot_path(), "-q", "--"), options.pairs)


def add_options(add):
    add("--pairs", type=int, default=10)


if __name__ == "__main__":
    PARTS = {"first": first_answer, "mariadb": mariadb, "lammps": lammps}
    bench.main(__doc__, PARTS, add_options)
