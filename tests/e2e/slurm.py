"""A real Slurm cluster for tests: a login node, and the compute nodes n1 and n2.

It has a network of its own, with only loopback. Each node has its own host name and its own
processes, as a real one does; all share the file system. Subclass slurm.TestCase, then:

    job = self.submit("-N2", "-n4", "--wrap", f"srun {program}")
    self.stackshot("--job", job, prefix=self.cluster.login)
    self.stackshot("--name", "solver", prefix=self.cluster.node("n1"))

With STACKSHOT_SLURM set to a folder of unpacked packages, the cluster runs that Slurm.
"""
import atexit
import functools
import os
import signal
import subprocess
from pathlib import Path

import harness

NODES = ("n1", "n2")
NEW_HOST = ["unshare", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]

SETTINGS = """\
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmctldPidFile={home}/login.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
ScronParameters=enable
KillWait=10
NodeName=DEFAULT CPUs=2 RealMemory=1000 Gres=gpu:1
NodeName=n1 NodeAddr=127.0.0.11 Port=7001
NodeName=n2 NodeAddr=127.0.0.12 Port=7002
PartitionName=all Nodes=ALL Default=YES
"""
HOSTS = "127.0.0.1 localhost login\n127.0.0.11 n1\n127.0.0.12 n2\n"


def only_child(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children")
    return int(harness.wait_until(children.read_text, f"{pid} has a child").split()[0])


class Cluster:
    """`login` and node() are command prefixes that lead into it."""

    def __init__(self):
        self.home = harness.new_directory()
        self.home.chmod(0o755)
        self._write_files()
        self._log = open(self.home / "daemons.log", "ab")
        self._daemons = {}
        # It waits on a pipe from the tests, so the cluster ends with them however they end.
        self._first = harness.Program([*NEW_HOST, "--net", "sh", "-c", "echo ready; read -r _"])
        atexit.register(self.stop)
        self._first.read_line()
        self.login = self._prefix(only_child(self._first.pid))
        self._prepare_login()
        self._start("login", "slurmctld", "-D")
        harness.wait_until(lambda: "UP" in self.run("scontrol", "ping", check=False), "slurmctld")
        for name in NODES:
            self._start(name, *NEW_HOST, "sh", "-c", 'hostname "$0" && slurmd -D -N "$0"', name)
        harness.wait_until(self._is_idle, "the nodes are idle")
        self.version = tuple(map(int, self.run("srun", "--version").split()[1].split(".")[:2]))

    def _write_files(self):
        for name in ("state", *NODES):
            (self.home / name).mkdir()
        (self.home / "slurm.conf").write_text(SETTINGS.format(home=self.home))
        (self.home / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        (self.home / "hosts").write_text(HOSTS)
        (self.home / "munge.key").write_bytes(os.urandom(64))
        (self.home / "munge.key").chmod(0o600)

    def _prefix(self, pid):
        return ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--pid", "--wd=.",
                "env", f"SLURM_CONF={self.home}/slurm.conf"]

    def _prepare_login(self):
        self.run("hostname", "login")
        self.run("mount", "--bind", self.home / "hosts", "/etc/hosts")
        if os.environ.get("STACKSHOT_SLURM"):
            self._mount_other_slurm(Path(os.environ["STACKSHOT_SLURM"]))
        self.run("ip", "link", "set", "lo", "up")
        # Without an address besides 127.0.0.1, getaddrinfo's AI_ADDRCONFIG finds no IPv4.
        self.run("ip", "address", "add", "127.0.0.11/8", "dev", "lo")
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self._start("munge", "munged", "--foreground", "--force",
                    *(f"--{option}={self.home}/munge.{end}" for option, end in files.items()))
        harness.wait_until((self.home / "munge.socket").exists, "munged listens")

    def _mount_other_slurm(self, root):
        """Its programs look for each other, and for their plugins, at the system's paths."""
        for path in [*root.glob("usr/*bin/*"), *root.glob("usr/lib/*/slurm-wlm")]:
            system = Path("/", path.relative_to(root))
            if path.is_file():
                system = system.with_name(system.name.replace("-wlm", ""))
            if system.exists():
                self.run("mount", "--bind", path, system)

    def _start(self, name, *command):
        self._daemons[name] = subprocess.Popen(
            [*self.login, *command], stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log,
            start_new_session=True)

    def _is_idle(self):
        if any(daemon.poll() is not None for daemon in self._daemons.values()):
            raise AssertionError("a daemon ended:\n" + (self.home / "daemons.log").read_text())
        return self.run("sinfo", "-h", "-o", "%D %t", check=False) == f"{len(NODES)} idle"

    def stop(self):
        self._first.end()
        for daemon in self._daemons.values():
            daemon.send_signal(signal.SIGKILL)
            daemon.wait()
        self._log.close()

    def _first_process(self, name):
        return only_child(only_child(self._daemons[name].pid))

    def node(self, name):
        return self._prefix(self._first_process(name))

    def slurmd(self, name):
        """The pid of a node's daemon, as the tests see it."""
        return only_child(self._first_process(name))

    def run(self, *command, check=True, **options):
        """Runs a command on the login node, and returns what it printed."""
        result = subprocess.run([*self.login, *map(str, command)], capture_output=True, text=True,
                                timeout=harness.PATIENCE, **options)
        if check and result.returncode:
            raise AssertionError(f"{command} ended with {result.returncode}: {result.stderr}")
        return result.stdout.strip()

    def state(self, job):
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T")

    def cancel(self, job):
        self.run("scancel", job, check=False)
        harness.wait_until(lambda: not self.run("squeue", "-h", "-j", job, check=False),
                           f"job {job} has gone")


@functools.lru_cache(maxsize=None)
def cluster():
    """The suite's one cluster, started when first asked for."""
    harness.need_programs("slurmctld", "slurmd", "srun", "munged", "ip", "unshare", "nsenter")
    allowed = subprocess.run([*NEW_HOST, "--net", "true"], capture_output=True).returncode == 0
    harness.need(harness.IS_ROOT and allowed, "root, with the right to make namespaces")
    return Cluster()


class TestCase(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.cluster = cluster()

    def submit(self, *arguments, prefix=(), **options):
        """Gives sbatch a job that is cancelled with the test, and returns its id."""
        job = self.cluster.run(*prefix, "sbatch", "--parsable", "-o", "%j.out", *arguments,
                               **{"cwd": self.directory, "env": self.environment, **options})
        self.addCleanup(self.cluster.cancel, job)
        return job

    def output(self, job):
        path = self.directory / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def await_ready(self, job, count):
        """Waits until the job has printed that many "ready" lines."""
        harness.wait_until(lambda: self.output(job).count("ready") >= count, f"job {job} is ready")
