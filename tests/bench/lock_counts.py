"""What --count-locks costs: on a lock that nobody else wants, and on MariaDB."""
import contextlib
import json
import signal
import time

import bench
from bench import harness
from real_programs import fixture

import programs  # beside the harness

LAP, SETTLING = 0.4, 0.05  # seconds


def counting(report):
    """Takes next to no shots, whose cost is measured elsewhere."""
    return [harness.BUILD / "stackshot", "--count-locks", "-q", "-r", 0.1, "-o", report, "--"]


def uncontended(_):
    report = harness.new_directory() / "report.json"
    output = bench.run(*counting(report), bench.build("uncontended")).output
    assert json.loads(report.read_text())["counted_locks"]
    bench.heading("lock and unlock, in ns", "alone", "added: best lap", "median")
    for line in output.splitlines():
        title, figures = line.split(": ")
        alone, counted, usually_alone, usually_counted = map(float, figures.split())
        bench.row(title, alone, f"{counted - alone:.1f}", f"{usually_counted - usually_alone:.1f}")


class Server:
    """One of two, whose clients are stopped while the other's run."""

    def __init__(self, test, prefix):
        self.server = programs.MariaDB(test, prefix=[str(word) for word in prefix], as_root=True)
        self.load = self.server.load(rows=10000)
        self.load.send_signal(signal.SIGSTOP)
        self.client = test.spawn("mariadb", "--no-defaults", "-S", self.server.socket, "-N",
                                 "--unbuffered")

    def commits(self):
        self.client.send_line("show global status like 'Com_commit';")
        return int(self.client.read_line().split()[1]), time.monotonic()

    def lap(self):
        self.load.send_signal(signal.SIGCONT)
        time.sleep(SETTLING)
        before, began = self.commits()
        time.sleep(LAP)
        after, ended = self.commits()
        self.load.send_signal(signal.SIGSTOP)
        return (after - before) / (ended - began)


def mariadb(options):
    report = harness.new_directory() / "report.json"
    with fixture() as test:
        plain, counted = Server(test, []), Server(test, counting(report))
        pairs = [(plain.lap(), counted.lap()) if pair % 2 else (counted.lap(), plain.lap())[::-1]
                 for pair in range(options.pairs)]
        commits = counted.commits()[0]
        counted.load.end()
        with contextlib.suppress(BrokenPipeError):
            counted.client.send_line("shutdown;")
        counted.server.server.wait()
    taken = sum(lock["acquisitions"] for lock in json.loads(report.read_text())["counted_locks"])
    alone, with_counts = bench.means(pairs)
    bench.heading("", "alone", "counted", "change in percent, with twice its standard error",
                  "locks taken for each")
    bench.row("MariaDB with 16 clients, commits a second", f"{alone:.4g}", f"{with_counts:.4g}",
              bench.change(pairs, 100 / alone), taken // commits)


def add_options(add):
    add("--pairs", type=int, default=100)


if __name__ == "__main__":
    bench.main(__doc__, {"uncontended": uncontended, "mariadb": mariadb}, add_options)
