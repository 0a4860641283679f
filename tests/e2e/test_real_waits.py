"""The built-in rules against the waits of real libraries and runtimes."""
import subprocess

import harness
import programs
import waiting


def each(verdict, *names):
    return dict.fromkeys(names, verdict)


GLIBC = {
    **each("lock/mutex", "mutex", "mutex_shared", "mutex_pi", "mutex_robust", "mutex_timed",
           "mutex_retake"),
    **each("lock/rwlock", "reader", "writer", "writer_on_read", "reader_timed"),
    **each("lock/file", "file_flock", "file_fcntl"),
    **each("idle/condvar", "condition", "condition_timed"),
    **each("idle/semaphore", "semaphore", "semaphore_timed"),
    **each("idle/barrier", "barrier", "barrier_again"),
    "join": "idle/join", "once": "lock/once", "once_running": "idle", "stdio": "lock/stdio",
    "spinlock": "lock/spinlock",
    "condition_clock": "idle/condvar", "arena": "lock/malloc", "arena_holder": "lock/stdio",
}
MUSL = {name: verdict for name, verdict in GLIBC.items()
        if not name.startswith(("arena", "condition_clock"))}


class Waits(waiting.TestCase):
    def check(self, program, expected):
        self.assert_settles([self.start(*self.prefix, program, cwd=harness.new_directory()).pid],
                            expected)

    def test_glibc(self):
        self.check(harness.build("waits/libc.c"), GLIBC)

    def test_static_glibc(self):
        self.check(harness.build("waits/libc.c", "-static"), GLIBC)

    def test_musl(self):
        self.check(harness.build("waits/libc.c", compiler="musl-gcc"), MUSL)

    def test_static_musl(self):
        self.check(harness.build("waits/libc.c", "-static", compiler="musl-gcc"), MUSL)

    def test_cxx(self):
        expected = {**each("lock/mutex", "mutex", "recursive", "timed"),
                    **each("lock/rwlock", "reader", "writer"), "condition": "idle/condvar",
                    **each("idle", "atomic", "latch", "barrier", "semaphore", "future")}
        self.check(harness.build("waits/standard.cc", "-std=c++20", compiler="g++"), expected)

    def test_rust(self):
        self.check(programs.build_rust("waits/standard.rs"),
                   {"mutex": "lock/mutex", **each("lock/rwlock", "reader", "writer"),
                    **each("idle", "channel", "condition")})

    def check_openmp(self, compiler):
        program = harness.build("waits/openmp.c", "-fopenmp", compiler=compiler)
        for policy, barrier in [("active", "spin/barrier"), ("passive", "idle/barrier")]:
            environment = {**self.environment, "OMP_WAIT_POLICY": policy}
            if policy == "active":
                environment["GOMP_SPINCOUNT"] = "infinite"
            team = self.spawn(*self.prefix, program, env=environment)
            for stage, verdict in [("critical", "lock/critical"), ("lock", "lock/critical"),
                                   ("barrier", barrier), ("end-of-region", barrier),
                                   ("spare", barrier)]:
                self.assertEqual(team.read_line(), f"ready {stage}")
                with self.subTest(policy=policy, stage=stage):
                    self.assert_settles([team.pid], {"second": verdict})
                team.send_line()

    def test_libgomp(self):
        self.check_openmp("gcc")

    def test_libomp(self):
        self.check_openmp("clang")

    def test_mpi(self):
        for flavour in programs.LAUNCHERS:
            with self.subTest(flavour):
                program = programs.build_mpi("mpi_late_sender.c", flavour)
                job = programs.MpiJob(self, flavour, program, prefix=self.prefix,
                                      stderr=subprocess.DEVNULL)
                self.assert_settles(job.pids, {job.pids[0]: "idle/input", job.pids[1]: "spin/mpi"},
                                    key="tid")
                report = self.report("-p", job.pids[0], "-p", job.pids[1], "-n", 50, "-r", 500,
                                     "--max-overhead", 100, "--rank", 1, "--show", "summary",
                                     prefix=self.prefix)
                job.end()
                self.assertEqual([process["rank"] for process in report["processes"]], [1])
                self.assertGreater(report["categories"]["spin"]["fraction"], 0.95)
                site = report["sites"][0]["site"]
                self.assertEqual((site["call"], site["function"]), ("MPI_Recv", "await_halo"))

    def test_python_gil(self):
        harness.need_programs("/usr/bin/python3")
        python = self.start(*self.prefix, "/usr/bin/python3", harness.TARGETS / "waits/gil.py")
        tids = [int(word) for word in python.words]
        self.assert_settles([python.pid], each("idle", *tids[:3]), key="tid")
        report = self.sample(python.pid, shots=100)
        waiters = sum(stack["share"]["threads"] for stack in report["stacks"]
                      if stack["kind"] == "gil")
        # All three wait while the GIL changes hands, which takes long on a busy machine.
        self.assertTrue(1.8 < waiters < 2.9, waiters)
        self.assertAlmostEqual(report["categories"]["idle"]["threads"], 3, delta=0.1)

    def test_jvm_monitors(self):
        harness.need_programs("java")
        java = self.start(*self.prefix, "java", "-Xint", "-XX:-UsePerfData", "-cp",
                          programs.build_java("waits/Monitors.java"), "Monitors")
        self.assert_settles([java.pid], {"synchronized": "lock/monitor",
                                         **each("idle", "wait", "reentrant", "Finalizer")})


class WaitsWithoutDebugSymbols(waiting.WithoutDebugSymbols, Waits):
    pass


if __name__ == "__main__":
    harness.main()
