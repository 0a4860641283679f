"""What sampling costs MariaDB and LAMMPS, and how soon stackshot answers."""
import contextlib
import json
import re
import select
import statistics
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
label lap
run 40 post no
jump SELF lap
"""
LAP = 0.3  # seconds


@contextlib.contextmanager
def fixture():
    """The programs' fixtures want a test to clean up after them."""
    test = harness.TestCase()
    test.setUp()
    try:
        yield test
    finally:
        test.doCleanups()


def compare(title, lap, options, *arguments):
    pairs = bench.without_and_with(lap, options.pairs, *arguments)
    alone, sampled = bench.means(pairs)
    bench.heading("", "alone", "sampled", "change in percent, with twice its standard error")
    bench.row(title, f"{alone:.4g}", f"{sampled:.4g}", bench.change(pairs, 100 / alone))


def mariadb(options):
    with fixture() as test:
        server = programs.MariaDB(test)
        server.load(rows=10000)
        client = test.spawn("mariadb", "--no-defaults", "-S", server.socket, "-N", "--unbuffered")

        def commits():
            client.send_line("show global status like 'Com_commit';")
            return int(client.read_line().split()[1]), time.monotonic()

        def commits_a_second():
            before, began = commits()
            time.sleep(LAP)
            after, ended = commits()
            return (after - before) / (ended - began)

        compare("MariaDB with 16 clients, commits a second", commits_a_second, options, server.pid)


def first_answer(options):
    with fixture() as test:
        server = programs.MariaDB(test)
        server.load()
        recording, delays, runs, gdbs = harness.new_directory() / "one.stackshot", [], [], []
        for _ in range(21):
            began = time.time()
            runs.append(bench.stackshot("-p", server.pid, "-n", 1, "-o", recording))
            delays.append(harness.records(recording)[0]["start_unix_ns"] / 1e9 - began)
            gdbs.append(bench.run(*cost.gdb(server.pid)))
        ours, gdb = (statistics.median(run.wall for run in own) for own in (runs, gdbs))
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

    with fixture() as test:
        job = programs.MpiJob(test, "shared-memory", "lmp", "-in", script, "-log", "none",
                              ranks=len(bench.CPUS), ready=False).launcher

        def next_loop():
            while not (loop := re.match(r"Loop time of (\S+)", job.read_line())):
                pass
            return float(loop[1])

        def loop_time():
            """Of loops that began after this call."""
            while select.select([job.stdout], [], [], 0)[0]:
                job.read_line()
            return statistics.mean([next_loop() for _ in range(4)][1:])

        next_loop()
        compare("LAMMPS with a rank on every core, loop time in seconds", loop_time, options,
                "--children", job.pid)


def add_options(add):
    add("--pairs", type=int, default=150)


if __name__ == "__main__":
    PARTS = {"first": first_answer, "mariadb": mariadb, "lammps": lammps}
    bench.main(__doc__, PARTS, add_options)
