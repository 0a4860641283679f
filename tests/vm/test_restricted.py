"""An ordinary user under Yama's scope 1, who is denied perf, as on Ubuntu's and Debian's nodes."""
import json
import os
from pathlib import Path

import harness
import watched
from watched import INTERRUPTING, QUICK, samples_in, target


def setting(name):
    return int(Path("/proc/sys/kernel", name).read_text())


class Restricted(watched.TestCase):
    def setUp(self):
        super().setUp()
        self.assertEqual((setting("yama/ptrace_scope"), setting("perf_event_paranoid")), (1, 3))
        self.assertTrue(os.uname().release.startswith("5.10."))
        self.user = harness.ordinary_user()

    def launch(self, mode, *command):
        """Returns the command's rounds and faults, and the report, once it has been in shots."""
        output = self.directory / f"{len(list(self.directory.iterdir()))}.json"
        program = self.start(*self.user, harness.stackshot_path(), "--stop", mode, *QUICK,
                             "-n", 60, "-o", output, "--", *command)

        def report():
            self.assertIsNone(program.poll())
            try:
                return json.loads(output.read_text())
            except (OSError, ValueError):
                return None
        return program, harness.wait_until(report, "the report is written")

    def test_attaching_is_refused_with_the_cure(self):
        program = self.start(*self.user, target("busy"))
        result = self.stackshot("-p", program.pid, prefix=self.user, status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertRegex(" ".join(result.stderr.split()), r"ptrace_scope.* -- ")

    def test_a_launched_command_has_whole_stacks(self):
        for mode in INTERRUPTING:
            _, report = self.launch(mode, target("busy"))
            self.assertGreater(samples_in(report, "compute"), 0.7 * report["shots"])
            self.assertTrue(samples_in(report, "main"))
            self.doCleanups()

    def test_stop_none_says_that_it_lacks_perf(self):
        _, report = self.launch("none", target("busy"))
        self.assertTrue(samples_in(report, "main"))
        self.assert_warns(report, "perf_event_open is not permitted")

    def test_calls_keep_their_results(self):
        for name, *arguments in (("event_loop",), ("transfers", "write", "pipe"),
                                 ("transfers", "sendmsg", "tcp"), ("entering", "urandom")):
            with self.subTest(name=name, arguments=arguments):
                program, report = self.launch("running", target(name), *arguments)
                self.assertEqual((self.counts(program)[1], report["sampling"]["cut_calls"]), (0, 0))
                self.doCleanups()

    def test_a_lock_has_its_holder(self):
        _, report = self.launch("running", harness.build("one_mutex.c"))
        lock = report["locks"][0]
        self.assertEqual(lock["name"], "ledger")
        self.assertIn("thread", [hold["holder"] for hold in lock["holders"]])
