"""The workers, the tracers and the main process under ThreadSanitizer: `.ci/run races`."""
import harness
import watched
from watched import MODES, target


class Races(watched.TestCase):
    def setUp(self):
        super().setUp()
        self.assertIn(b"__tsan_init", harness.stackshot_path().read_bytes())
        # The capture process has no stderr.
        self.environment["TSAN_OPTIONS"] = f"log_path={self.directory}/race"

    def check(self, *command, options=(), prefix=()):
        for mode in MODES:
            with self.subTest(mode=mode):
                program = self.start(*command)
                # Its shadow memory does not fit beside the widest random layouts.
                report = self.sample(program, mode, *options, shots=150,
                                     prefix=("setarch", "-R", *prefix), status=None)
                program.end()
                self.assertEqual("".join(log.read_text() for log in self.directory.glob("race*")),
                                 "")
                self.assertEqual(report["shots"], 150)

    def test_threads_that_come_and_go(self):
        self.check(target("thread_churn"))

    def test_processes_that_come_and_go(self):
        self.check(target("fork_storm"), options=["--children"])

    def test_dormant_threads(self):
        self.check(target("many_threads"), 100)

    def test_locks_without_priority(self):
        self.check(harness.build("one_mutex.c"), 0, prefix=(harness.build("without.c"), "priority"))

    def test_calls_that_are_continued(self):
        self.check(target("large_reads"))

    def test_guarded_threads(self):
        self.check(target("ignored_signal"), "SIGWINCH", 200000)

    def test_recordings_that_are_read_ahead(self):
        program = self.start(target("many_threads"), 10)
        runs = 12
        for run in range(runs):
            self.stackshot("-p", program.pid, "-n", 5, "-o", f"{run}.stackshot",
                           prefix=("setarch", "-R"))
        report = self.report(".", prefix=("setarch", "-R"))
        self.assertEqual(list(self.directory.glob("race*")), [])
        self.assertEqual(report["shots"], 5 * runs)


if __name__ == "__main__":
    harness.main()
