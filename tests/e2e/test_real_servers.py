"""The built-in rules against real servers: their locks are lock wait, and their rest is idle."""
import os
import shutil
import signal
import subprocess

import harness
import programs
import waiting


class Servers(waiting.TestCase):
    def postgres_session(self, server):
        session = self.spawn(programs.postgres_program("psql"), *server.connection, "-XAtq")
        session.backend = int(ask(session, "select pg_backend_pid();"))
        return session

    def postgres_wait(self, monitor, session):
        """What pg_stat_activity says that a session waits for."""
        return ask(monitor, "select concat(wait_event_type, '/', wait_event) "
                            f"from pg_stat_activity where pid = {session.backend};")

    def test_postgresql_heavyweight_locks(self):
        server = programs.PostgreSQL(self, self.prefix)
        monitor, holder, *others = [self.postgres_session(server) for _ in range(6)]
        ask(holder, "create table a as select 1 x; create table b(); begin; update a set x = 2; "
                    "lock table b; select 'held' from pg_advisory_lock(1);")
        cases = [("update a set x = 3;", "Lock/transactionid", "lock/database"),
                 ("select from b;", "Lock/relation", "lock/database"),
                 ("select pg_advisory_lock(1);", "Lock/advisory", "lock/database"),
                 ("select pg_sleep(3600);", "Timeout/PgSleep", "idle"),
                 ("", "Client/ClientRead", "idle")]
        expected = {server.pid: "idle"}
        for session, (query, event, verdict) in zip([*others, holder], cases):
            session.send_line(query)
            harness.wait_until(lambda: self.postgres_wait(monitor, session) == event, event)
            expected[session.backend] = verdict
        self.assert_settles(expected, expected, key="tid")

    def test_postgresql_lwlock(self):
        # Two sessions share a sequence. One is stopped again and again, until it has the lock.
        server = programs.PostgreSQL(self, self.prefix)
        monitor, holder, waiter = [self.postgres_session(server) for _ in range(3)]
        ask(monitor, "create unlogged sequence s; select 1;")
        for session in (holder, waiter):
            session.send_line("select count(nextval('s')) "
                              "from (select generate_series(1, 100000000000)) numbers;")
        self.addCleanup(os.kill, holder.backend, signal.SIGCONT)

        def stuck():
            os.kill(holder.backend, signal.SIGSTOP)
            harness.wait_until(lambda: "T" in harness.thread_states(holder.backend).values(),
                               "the holder stops")
            if all(self.postgres_wait(monitor, waiter) == "LWLock/BufferContent"
                   and "S" in harness.thread_states(waiter.backend).values() for _ in range(5)):
                return True
            os.kill(holder.backend, signal.SIGCONT)
            return False

        harness.wait_until(stuck, "a session waits for an LWLock")
        self.assert_settles([waiter.backend], {waiter.backend: "lock/database"}, key="tid")

    def test_innodb_row_locks(self):
        harness.need_programs("mariadb")
        server = programs.MariaDB(self, [*self.prefix, *harness.ordinary_user()])
        holder, *waiters = [self.spawn("mariadb", "--no-defaults", f"--socket={server.socket}",
                                       "-nN", "sbtest") for _ in range(5)]
        ask(holder, "create table a(k int primary key, x int) engine=innodb; "
                    "insert into a values (1, 1); begin; update a set x = 2; select 1;")
        for session, query in zip(waiters, ["update a set x = 3 where k = 1;", "delete from a;",
                                            "insert into a values (2, 2);",
                                            "select * from a where k = 1 for update;"]):
            session.send_line(query)
        harness.wait_until(lambda: ask(holder, "show status like 'Innodb_row_lock_current_waits';")
                           .split()[1] == "4", "InnoDB counts four waits")
        report = self.sample(server.pid)
        self.assertAlmostEqual(report["categories"]["lock"]["threads"], 4, delta=0.3)
        self.assertGreater(report["categories"]["idle"]["threads"], 3)
        self.assertEqual((report["pools"][0]["entry"], report["pools"][0]["members"]),
                         ("handle_one_connection", 5))
        self.assertIn("The database's own locks", self.stackshot().stdout)

    def assert_idle(self, *pids):
        """A server's timers may wake it, but hardly ever in a shot."""
        self.assert_settles(pids, {tid: "idle" for pid in pids
                                   for tid in harness.thread_states(pid)}, key="tid")
        self.assertGreater(self.latest["categories"]["idle"]["fraction"], 0.9)

    def test_idle_redis(self):
        self.assert_idle(programs.Redis(self, self.prefix).pid)

    def test_idle_nginx(self):
        nginx = shutil.which("nginx", path=programs.SERVER_PATH)
        harness.need(nginx, "the program nginx")
        folders = "".join(f"{kind}_temp_path {kind};"
                          for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.directory / "nginx.conf").write_text(
            "daemon off; pid pid; worker_processes 2; events {} "
            f"http {{ access_log off; {folders} server {{ listen unix:{self.directory}/s; }} }}")
        master = self.spawn(*self.prefix, nginx, "-p", self.directory, "-c", "nginx.conf",
                            "-e", "stderr")
        harness.wait_until(lambda: len(programs.descendants(master.pid)) == 2, "the workers run")
        self.assert_idle(master.pid, *programs.descendants(master.pid))

    def test_idle_memcached(self):
        harness.need_programs("memcached")
        socket = self.directory / "socket"
        server = self.spawn(*self.prefix, *harness.ordinary_user(), "memcached", "-s", socket,
                            "-U", 0, stderr=subprocess.STDOUT)
        harness.wait_until(socket.exists, "memcached listens")
        self.assert_idle(server.pid)


def ask(session, query):
    session.send_line(query)
    return session.read_line()


class ServersWithoutDebugSymbols(waiting.WithoutDebugSymbols, Servers):
    pass


if __name__ == "__main__":
    harness.main()
