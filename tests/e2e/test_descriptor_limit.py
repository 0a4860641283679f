"""Running out of file descriptors is named as such."""
import harness
from harness import build
from test_names import CHAIN


class Descriptors(harness.TestCase):
    def test_every_small_limit_gives_whole_stacks_or_names_the_cause(self):
        target = self.start(build("names/chain.c"))
        harness.wait_until(lambda: harness.thread_states(target.pid)[target.pid] == "S", "it waits")
        for limit in range(4, 33):
            with self.subTest(limit=limit):
                result = self.stackshot("-p", target.pid, "-n", 2, "-r", 500, "-f", "folded",
                                        status=None, prefix=["prlimit", f"--nofile={limit}"])
                if result.returncode or ";".join(reversed(CHAIN)) not in result.stdout:
                    self.assertRegex(result.stderr, "(?i)too many open files")
                    self.assertNotIn("no such process", result.stderr)
        self.assertIn(";".join(reversed(CHAIN)), result.stdout)


if __name__ == "__main__":
    harness.main()
