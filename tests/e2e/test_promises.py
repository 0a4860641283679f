"""What a release has offered keeps working: its recordings, and its report's keys."""
import harness

VERSION_1 = harness.ROOT / "tests" / "recordings" / "version1.stackshot"
KEYS = """
categories changes conditions confidence deadlocks duration_s filters findings functions hangs
idle_syscalls include_idle jobs kernel left_out locks mpi_routines mpi_sites page_faults phases
polls pools possible_deadlocks processes ranks sampling shots sites snapshots stacks summary
syscalls threads tree trend uninterruptible warnings
""".split()


class Version1(harness.TestCase):
    """Three threads want the mutex `ledger`, one spins on poll, and the main thread sleeps."""

    def setUp(self):
        super().setUp()
        self.read = self.report(VERSION_1, "--show", "all")

    def test_every_sample_is_read(self):
        self.assertEqual(self.read["shots"], 48)
        samples = {name: share["samples"] for name, share in self.read["categories"].items()}
        self.assertEqual(samples, {"lock": 96, "spin": 48, "syscall": 0, "user": 48, "idle": 48})
        self.assertEqual(self.read["warnings"], [])

    def test_every_kind_of_fact_is_read(self):
        lock, [descriptor] = self.read["locks"][0], self.read["polls"][0]["descriptors"]
        self.assertEqual(lock["name"], "ledger")
        self.assertEqual(lock["holders"][0]["site"]["line"], 11)
        self.assertEqual((descriptor["fd"], descriptor["protocol"]), (3, "unix"))
        self.assertIn("listener (sample.c:19)", self.stackshot(VERSION_1, "--show", "polls").stdout)
        self.assertEqual(self.read["phases"][0]["phase"], "serving")

    def test_no_key_has_gone(self):
        self.assertEqual([key for key in KEYS if key not in self.read], [])


if __name__ == "__main__":
    harness.main()
