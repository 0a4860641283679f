"""Real programs to sample. Each takes the TestCase, and is ended with it."""
import functools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import harness

SERVER_PATH = os.environ.get("PATH", "") + ":/usr/sbin:/sbin:/usr/libexec"


def quietly(*command):
    result = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, timeout=harness.PATIENCE, text=True)
    if result.returncode:
        raise AssertionError(f"{command} failed:\n{result.stdout}")


class MariaDB:
    """A server on a unix socket, with an empty database. `prefix` may be ordinary_user()."""

    def __init__(self, test, prefix=(), as_root=False):
        daemon = shutil.which("mariadbd", path=SERVER_PATH)
        harness.need(daemon, "the program mariadbd")
        self.test = test
        directory = harness.new_directory()
        self.socket = directory / "socket"
        (directory / "sbtest").mkdir()
        (directory / "sbtest").chmod(0o777)
        log = directory / "server.log"
        # Without grant tables it needs no mariadb-install-db, which takes seconds.
        self.server = test.spawn(
            *prefix, daemon, "--no-defaults", f"--datadir={directory}", f"--tmpdir={directory}",
            f"--socket={self.socket}", f"--log-error={log}", "--skip-networking",
            "--skip-grant-tables", "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
            *(["--user=root"] if harness.IS_ROOT and (as_root or not prefix) else []),
            stderr=subprocess.DEVNULL)
        self.pid = self.server.pid

        def ready():
            said = log.read_text() if log.exists() else ""
            test.assertIsNone(self.server.poll(), said)
            return "ready for connections" in said

        harness.wait_until(ready, "MariaDB is ready")

    def load(self, threads=16, rows=200, workload="oltp_read_write"):
        """Starts sysbench, and returns it once its clients run. Few rows make for contention."""
        harness.need_programs("sysbench", "stdbuf")
        command = ["sysbench", workload, "--db-driver=mysql", f"--mysql-socket={self.socket}",
                   "--mysql-user=root", f"--table-size={rows}"]
        quietly(*command, "prepare")
        client = self.test.spawn("stdbuf", "-oL", *command, f"--threads={threads}", "--time=0",
                                 "run")
        while "Threads started" not in client.read_line():
            pass
        return client


def private_network():
    """A command prefix for a network namespace with only lo: launchers listen on every address."""
    address = shutil.which("ip", path=SERVER_PATH)
    harness.need(address, "the program ip")
    unshare = ["unshare", "--net", *([] if harness.IS_ROOT else ["--map-root-user"])]
    allowed = subprocess.run([*unshare, "true"], stderr=subprocess.DEVNULL).returncode == 0
    harness.need(allowed, "a network namespace")
    return [*unshare, "sh", "-c", f'{address} link set lo up && exec "$@"', "sh"]


def open_mpi(transport, yielding):
    settings = {"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo", "pml": "ob1",
                "btl": f"self,{transport}", "mpi_yield_when_idle": str(int(yielding))}
    return ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
            *(word for setting in settings.items() for word in ("--mca", *setting))]


LAUNCHERS = {
    "tcp": open_mpi("tcp", yielding=False),
    "shared-memory": open_mpi("vader", yielding=False),
    "yield": open_mpi("vader", yielding=True),
    "mpich": ["mpirun.mpich", "-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1",
              "-genv", "UCX_TLS", "self,sm"],
}


def build_mpi(source, flavour, *flags):
    """Compiles a file of tests/targets for one of LAUNCHERS."""
    compiler = "mpicc.mpich" if flavour == "mpich" else "mpicc.openmpi"
    return harness.build(source, *flags, compiler=compiler)


def mpirun(flavour, ranks, prefix=()):
    """The command prefix that runs `ranks` copies of a program under one of LAUNCHERS."""
    harness.need_programs(LAUNCHERS[flavour][0])
    return [*private_network(), *prefix, *LAUNCHERS[flavour], "-np", str(ranks)]


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            found += [int(word) for word in children.read_text().split()]
        except (FileNotFoundError, ProcessLookupError):
            pass  # it has just ended
    return found + [grandchild for child in found for grandchild in descendants(child)]


class MpiJob:
    """Runs `command`, of which each rank prints "ready RANK PID". `pids` is in order of rank.

    With ready=False nothing is read and `pids` is empty, for programs such as LAMMPS.
    """

    def __init__(self, test, flavour, *command, ranks=2, ready=True, prefix=(), **options):
        # What a killed job leaves behind goes with the test's directory.
        scratch = str(harness.new_directory())
        environment = {**test.environment, "TMPDIR": scratch,
                       "OMPI_MCA_btl_vader_backing_directory": scratch}
        self.launcher = test.spawn(*mpirun(flavour, ranks, prefix), *command,
                                   **{"env": environment, **options})
        test.addCleanup(self.end)
        self.await_ranks(ranks if ready else 0)

    def await_ranks(self, ranks):
        pids = {}
        while len(pids) < ranks:
            words = self.launcher.read_line().split()
            if words[:1] == ["ready"]:
                pids[int(words[1])] = int(words[2])
        self.pids = [pids[rank] for rank in sorted(pids)]

    def end(self):
        """Launchers put each rank in a process group of its own, which would spin on."""
        for pid in descendants(self.launcher.pid) if self.launcher.poll() is None else []:
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass


def without_debug_symbols():
    """A command prefix that hides /usr/lib/debug. Give it to the target as well as to stackshot,
    which looks inside the target's root too. ordinary_user() may follow it."""
    if not list(Path("/usr/lib/debug").glob(".build-id/*")):
        return []
    harness.need(harness.IS_ROOT, "root, to hide /usr/lib/debug")
    return ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"',
            "sh"]


@functools.lru_cache(maxsize=None)
def build_rust(source, *flags):
    """Compiles a file of tests/targets, with the distribution's compiler if there is one."""
    compiler = shutil.which("rustc", path="/usr/bin") or shutil.which("rustc")
    harness.need(compiler, "the program rustc")
    output = harness.new_directory() / Path(source).stem
    quietly(compiler, "-O", "-g", *flags, harness.TARGETS / source, "-o", output)
    return output


@functools.lru_cache(maxsize=None)
def build_java(source):
    """Compiles a file of tests/targets, and returns the class path."""
    harness.need_programs("javac")
    output = harness.new_directory()
    quietly("javac", "-J-XX:TieredStopAtLevel=1", "-d", output, harness.TARGETS / source)
    return output


def postgres_program(name):
    folders = [str(path) for path in sorted(Path("/usr/lib/postgresql").glob("*/bin"))]
    found = shutil.which(name, path=":".join([*reversed(folders), SERVER_PATH]))
    harness.need(found, f"the program {name}")
    return found


@functools.lru_cache(maxsize=None)
def empty_cluster():
    data = harness.new_directory() / "data"
    quietly(*harness.ordinary_user(), postgres_program("initdb"), "--no-sync", "--auth=trust",
            "--username=postgres", "--no-locale", data)
    return data


class PostgreSQL:
    """A server on a unix socket. It refuses to be root, so ordinary_user() follows `prefix`."""

    def __init__(self, test, prefix=(), fsync=False):
        self.test = test
        directory = harness.new_directory()
        quietly("cp", "-a", empty_cluster(), directory)
        self.connection = ["-h", directory, "-U", "postgres"]
        self.server = test.spawn(
            *prefix, *harness.ordinary_user(), postgres_program("postgres"), "-D",
            directory / "data", "-k", directory, "-c", "listen_addresses=", "-c", f"fsync={fsync}",
            "-c", "dynamic_shared_memory_type=mmap", cwd=directory, stderr=subprocess.STDOUT)
        self.pid = self.server.pid
        test.addCleanup(self.end)
        while "ready to accept connections" not in self.server.read_line():
            pass

    def backends(self):
        """The processes that serve clients."""
        def serves(pid):
            try:
                return b"[local]" in Path(f"/proc/{pid}/cmdline").read_bytes()
            except (FileNotFoundError, ProcessLookupError):
                return False

        return [pid for pid in descendants(self.pid) if serves(pid)]

    def load(self, clients=4, script="tpcb-like"):
        """Starts pgbench, and returns it once its clients run. By default all update one row."""
        pgbench = [postgres_program("pgbench"), *self.connection]
        quietly(*pgbench, "--initialize", "postgres")
        client = self.test.spawn(*pgbench, "--no-vacuum", f"--client={clients}", "--time=3600",
                                 "--progress=1", f"--builtin={script}", "postgres",
                                 stderr=subprocess.STDOUT)
        while not client.read_line().startswith("progress"):
            pass
        return client

    def end(self):
        """Its children have sessions of their own, and only the server frees its shared memory."""
        self.server.send_signal(signal.SIGQUIT)
        self.server.communicate(timeout=harness.PATIENCE)


class Redis:
    """A server on a unix socket. `prefix` may be ordinary_user()."""

    def __init__(self, test, prefix=()):
        harness.need_programs("redis-server", "redis-benchmark")
        self.test = test
        directory = harness.new_directory()
        self.socket = directory / "socket"
        self.server = test.spawn(*prefix, "redis-server", "--port", "0", "--unixsocket",
                                 self.socket, "--save", "", cwd=directory)
        self.pid = self.server.pid
        while "ready to accept connections" not in self.server.read_line().lower():
            pass

    def load(self):
        """Starts redis-benchmark, and returns it once its clients run."""
        client = self.test.spawn("redis-benchmark", "-s", self.socket, "-l", "-P", "16", "-r",
                                 "10000", "-t", "set,get,zadd", stdout=subprocess.DEVNULL)
        descriptors = Path(f"/proc/{self.pid}/fd")
        harness.wait_until(lambda: len(os.listdir(descriptors)) > 40, "the clients connect")
        return client
