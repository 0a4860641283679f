"""Real programs to sample. Each takes the TestCase, and is ended with it."""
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

    def __init__(self, test, prefix=()):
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
            *(["--user=root"] if harness.IS_ROOT and not prefix else []),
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


def mpirun(flavour, ranks):
    """The command prefix that runs `ranks` copies of a program under one of LAUNCHERS."""
    harness.need_programs(LAUNCHERS[flavour][0])
    return [*private_network(), *LAUNCHERS[flavour], "-np", str(ranks)]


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

    def __init__(self, test, flavour, *command, ranks=2, ready=True, **options):
        # What a killed job leaves behind goes with the test's directory.
        scratch = str(harness.new_directory())
        environment = {**test.environment, "TMPDIR": scratch,
                       "OMPI_MCA_btl_vader_backing_directory": scratch}
        self.launcher = test.spawn(*mpirun(flavour, ranks), *command,
                                   **{"env": environment, **options})
        test.addCleanup(self.end)
        pids = {}
        while ready and len(pids) < ranks:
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
