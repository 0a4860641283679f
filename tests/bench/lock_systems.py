"""Threads in lock wait, by stackshot and by the account of each lock or system itself."""
import argparse
import collections
import os
import shutil
import subprocess
import threading

import bench
from bench import harness

import contention
import programs

LOCKS = harness.TARGETS / "locks"


def ask(session, query):
    session.send_line(query)
    return session.read_line()


class Systems(harness.TestCase):
    options = None

    def sampling(self):
        return ("-d", self.options.seconds, "-r", 100, "-o", self.directory / "run.stackshot")

    def row(self, name, own, report):
        rows = ", ".join(f"{lock['name']} {lock['share']['threads']:.2f}"
                         for lock in report["locks"] if lock["share"]["threads"] >= 0.05)
        waiting = sum(lock["mean_waiters"] for lock in report["locks"])
        in_all = report["categories"]["lock"]["threads"]
        bench.row(name, own, f"{waiting:.2f}", f"{in_all:.2f}", rows)
        if self.options.keep:
            shutil.copy(self.directory / "run.stackshot", f"{self.options.keep}/{name}.stackshot")

    def timed(self, name, *command):
        target = self.start(*command, cwd=harness.new_directory())
        report, own = contention.measure(self, target, *self.sampling())
        target.end()
        self.row(name, f"{own:.2f}", report)

    def polled(self, name, pids, waits):
        """`waits` gives what each of the server's sessions waits for now, if that is a lock."""
        seen, polls, done = collections.Counter(), [], threading.Event()

        def poll():
            while not done.wait(0.02):
                polls.append(seen.update(waits()))

        poller = threading.Thread(target=poll)
        poller.start()
        report = self.report("-p", ",".join(map(str, pids)), "--max-overhead", 100,
                             *self.sampling())
        done.set()
        poller.join()
        parts = ", ".join(f"{what} {count / len(polls):.2f}" for what, count in seen.most_common(3))
        self.row(name, f"{sum(seen.values()) / len(polls):.2f} ({parts})", report)

    def kinds(self):
        program = contention.build_cxx("kinds.cc")
        for kind in subprocess.check_output([program], text=True).split():
            self.timed(kind, program, kind)

    def sqlite(self):
        self.timed("SQLite", harness.build("locks/sqlite.c", "-lsqlite3"))

    def rocksdb(self):
        program = harness.build("locks/rocksdb.cc", "-std=c++17", "-lrocksdb", compiler="g++")
        self.timed("RocksDB, writer queue", program)
        self.timed("RocksDB, write stall", program, "stall")

    def jemalloc(self):
        self.timed("jemalloc", harness.build("locks/jemalloc.c", "-ljemalloc"))

    def ruby(self):
        for number, ruby in enumerate(["ruby", *self.options.ruby]):
            self.timed(f"Ruby {number + 1}", ruby, LOCKS / "gvl.rb")

    def parking_lot(self):
        crate = shutil.copytree(LOCKS / "parking_lot", self.directory / "crate")
        (crate / ".cargo").mkdir()
        (crate / ".cargo/config.toml").write_text(
            '[source.crates-io]\nreplace-with = "debian"\n'
            '[source.debian]\ndirectory = "/usr/share/cargo/registry"\n')
        subprocess.run(["cargo", "build", "--release", "--offline", "--quiet"], cwd=crate,
                       env={**os.environ, "PATH": "/usr/bin:/bin"}, check=True)
        self.timed("parking_lot", crate / "target/release/parking_lot_target")

    def java(self):
        classes = programs.build_java("locks/Synchronized.java")
        for number, java in enumerate(["java", *self.options.java]):
            self.timed(f"JVM {number + 1}", java, "-XX:-UsePerfData", "-cp", classes,
                       "Synchronized")

    def postgresql(self):
        server = programs.PostgreSQL(self, fsync=True)
        monitor = self.spawn(programs.postgres_program("psql"), *server.connection, "-XAtq")
        own_backend = int(ask(monitor, "select pg_backend_pid();"))
        query = ("select string_agg(wait_event, ' ') from pg_stat_activity where wait_event_type "
                 "in ('Lock', 'LWLock') and backend_type = 'client backend';")
        for name, script in [("row locks", "tpcb-like"), ("WAL", "simple-update")]:
            client = server.load(clients=8, script=script)
            self.polled(f"PostgreSQL, {name}", set(server.backends()) - {own_backend},
                        lambda: ask(monitor, query).split())
            client.end()

    def blocked_clients(self, name, server):
        def connect():
            return self.spawn("mariadb", "--no-defaults", f"--socket={server.socket}", "-uroot",
                              "-nN", "--force", "sbtest", stderr=subprocess.DEVNULL)

        def waits():
            states = ask(monitor, "select coalesce(group_concat(state), '') from "
                                  "information_schema.processlist where state like '%lock';")
            return [state for state in states.split(",") if state]

        monitor = connect()
        holding = "select count(*) from information_schema.processlist where state = 'User sleep';"
        ask(monitor, "create table a(x int); create table b(x int) engine=myisam; "
                     "insert into b values (1), (2); select 1;")
        for what, hold, want in [
                ("metadata lock", "lock tables a write; select sleep(3600);", "select * from a;"),
                ("table lock", "select sleep(3600) from b;", "update b set x = 2;")]:
            connect().send_line(hold)
            harness.wait_until(lambda: ask(monitor, holding) != "0", "the lock is held")
            for _ in range(8):
                connect().send_line(want)
            harness.wait_until(lambda: len(waits()) >= 8, "eight clients wait")
            self.polled(f"{name}, {what}", [server.pid], waits)
            others = ask(monitor, "select group_concat(id) from information_schema.processlist "
                                  "where db = 'sbtest' and id != connection_id();")
            ask(monitor, "".join(f"kill {other};" for other in others.split(",")) + "select 1;")
            harness.wait_until(lambda: ask(monitor, holding) == "0", "the holder is gone")

    def mariadb(self):
        server = programs.MariaDB(self)
        self.blocked_clients("MariaDB", server)
        monitor = self.spawn("mariadb", "--no-defaults", f"--socket={server.socket}", "-nN")
        server.load()
        query = "show status like 'Innodb_row_lock_current_waits';"
        self.polled("MariaDB, sysbench", [server.pid],
                    lambda: ["row lock"] * int(ask(monitor, query).split()[1]))

    def mysql(self):
        for daemon in self.options.mysqld:
            data = self.directory / "data"
            command = [daemon, "--no-defaults", f"--datadir={data}", "--user=root"]
            programs.quietly(*command, "--initialize-insecure")
            socket = self.directory / "socket"
            server = self.spawn(*command, f"--socket={socket}", "--skip-networking", "--mysqlx=0",
                                stderr=subprocess.STDOUT)
            server.socket = socket
            while "ready for connections" not in server.read_line():
                pass
            programs.quietly("mariadb", "--no-defaults", f"--socket={socket}", "-uroot", "-e",
                             "create database sbtest")
            self.blocked_clients("MySQL", server)


SYSTEMS = ["kinds", "sqlite", "rocksdb", "jemalloc", "ruby", "parking_lot", "java", "postgresql",
           "mariadb", "mysql"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=SYSTEMS, help=", ".join(SYSTEMS))
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--keep", metavar="DIRECTORY", help="for the recordings")
    for program in ("java", "ruby", "mysqld"):
        parser.add_argument(f"--{program}", action="append", default=[], metavar="PATH",
                            help="a further build to try")
    Systems.options = parser.parse_args()
    bench.heading("Lock", "By its own account", "Waiting", "With waking", "Rows")
    for system in Systems.options.systems:
        test = Systems(system)
        test.setUp()
        try:
            getattr(test, system)()
        finally:
            test.doCleanups()


if __name__ == "__main__":
    main()
