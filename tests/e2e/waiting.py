"""What the suites on real programs' waits share: the verdict on each thread."""
import collections
import time

import harness
import programs

SETTLING = 10  # seconds that threads may take to reach their waits


class TestCase(harness.TestCase):
    """`prefix` goes before both the target and stackshot."""
    prefix = ()

    def sample(self, *pids, shots=20):
        return self.report("-p", ",".join(map(str, pids)), "-n", shots, "-r", 500,
                           "--max-overhead", 100, "--show", "threads", prefix=self.prefix)

    def verdicts(self, *pids, key="name"):
        """For each thread name, or id, the verdict of at least 80% of its samples."""
        self.latest = self.sample(*pids)
        seen = collections.defaultdict(collections.Counter)
        for stack in self.latest["stacks"]:
            verdict = f"{stack['category']}/{stack['kind']}".rstrip("/")
            for thread in stack["threads"]:
                seen[thread[key]][verdict] += stack["samples"]
        return {name: next((verdict for verdict, count in counts.items()
                            if count >= 0.8 * sum(counts.values())), str(counts))
                for name, counts in seen.items()}

    def assert_settles(self, pids, expected, key="name"):
        """An expected verdict may be a category alone."""
        deadline = time.monotonic() + SETTLING
        while True:
            verdicts = self.verdicts(*pids, key=key)
            wrong = {name: f"{verdicts.get(name)}, not {verdict}"
                     for name, verdict in expected.items()
                     if not f"{verdicts.get(name)}/".startswith(f"{verdict}/")}
            if not wrong or time.monotonic() > deadline:
                break
        stacks = [f"{thread[key]}: {stack['rule']} {' < '.join(harness.functions(stack)[:9])}"
                  for stack in self.latest["stacks"] for thread in stack["threads"]
                  if thread[key] in wrong]
        self.assertFalse(wrong, "\n".join(["", *stacks]))


class WithoutDebugSymbols:
    """Goes before a suite in a class's bases."""

    def setUp(self):
        super().setUp()
        self.prefix = programs.without_debug_symbols()
