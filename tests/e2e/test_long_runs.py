"""Runs that never stop showing something new: what is exact, and what the report gives up."""
import collections
import csv
import gzip
import json
import random
import resource

import harness
import scripted

DEPTH, RARE, LATE = 1000, 2400, 300  # far more frames than the reader or a report keeps
LATE_STACK = ("main", *["left"] * DEPTH, "late_work")
ALL_ALONG = ("main", "rest", "clock_nanosleep")


def rare_stack(lots, number):
    middle = lots.choices(("left", "right"), k=DEPTH)
    return ("main", "thirds" if number % 3 == 0 else "others", *middle, f"leaf_{number % 2}")


def stacks_sampled(path):
    """Each thread's stack in each shot, root first. Checks that none is used once replaced."""
    frames, stacks, latest, shots = {}, {}, {}, []
    for record in harness.records(path):
        if record["type"] == "frame":
            frames[record["id"]] = record["function"]
        elif record["type"] == "stack":
            if "replaces" in record:
                del stacks[record["replaces"]]
            stacks[record["id"]] = tuple(frames[frame] for frame in reversed(record["frames"]))
        elif record["type"] == "shot":
            for sample in record.get("samples", []):
                if "stack" in sample:
                    latest[sample["thread"]] = stacks.get(sample["stack"])
            shots.append([latest.get(thread) for thread in sorted(latest)])
    return shots, len(stacks)


def folded_counts(text):
    pairs = (line.rsplit(" ", 1) for line in text.splitlines())
    return {tuple(stack.split(";")): int(count) for stack, count in pairs}


class EverNewStacks(harness.TestCase):
    @classmethod
    def setUpClass(cls):
        """A recording that retires no stack, and at its end goes back to early and late ones."""
        lots = random.Random(1)
        rare = [rare_stack(lots, number) for number in range(RARE)]
        cls.stacks = [*rare, *[LATE_STACK] * LATE, *rare[::100]]
        run, asleep = scripted.Run(["worker", "sleeper"]), scripted.sleeping(*ALL_ALONG[:-1])
        for stack in cls.stacks:
            run.shot(scripted.computing(*stack), asleep)
        cls.recording = run.save(harness.new_directory() / "many.stackshot")

    def check_functions(self, *arguments, **options):
        rows = self.stackshot(*arguments, "--show", "functions", "-f", "csv", **options).stdout
        found = {row["function"]: round(float(row["total_fraction"]) * len(self.stacks))
                 for row in csv.DictReader(rows.splitlines())}
        self.assertEqual(found, collections.Counter(
            function for stack in self.stacks for function in set(stack)))

    def test_functions_are_exact(self):
        self.check_functions(self.recording)

    def test_without_room_for_a_temporary_file_the_stacks_stay_in_memory(self):
        self.check_functions(self.recording, env={**self.environment, "TMPDIR": "/nonexistent"})
        self.check_functions(self.recording, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (100_000, 100_000)))

    def test_a_filter_sees_whole_stacks(self):
        folded = self.stackshot(self.recording, "--within", "thirds", "-f", "folded").stdout
        self.assertTrue(folded_counts(folded) == collections.Counter(
            stack for stack in self.stacks if "thirds" in stack))

    def test_the_summary_gives_up_nothing(self):
        self.assertNotIn("rare stacks", self.stackshot(self.recording).stdout)

    def test_rare_stacks_are_abridged_and_the_totals_add_up(self):
        result = self.stackshot(self.recording, "-f", "folded")
        counts, truth = folded_counts(result.stdout), collections.Counter(self.stacks)
        self.assertEqual(counts.pop(ALL_ALONG), len(self.stacks))
        leaves = collections.Counter()
        for stack, count in counts.items():
            leaves[stack[-1]] += count
            if stack[0] != "[rare stacks]":
                self.assertLessEqual(count, truth[stack])
        self.assertEqual(leaves, collections.Counter(stack[-1] for stack in self.stacks))
        self.assertGreater(counts[LATE_STACK], 0.95 * LATE)
        abridged = sum(count for stack, count in counts.items() if stack[0] == "[rare stacks]")
        self.assertGreater(abridged, RARE / 4)
        self.assertIn(f"{abridged} of {2 * len(self.stacks)} samples are under [rare stacks]",
                      result.stderr)

    def test_a_copy_has_every_stack_and_retires_most(self):
        copy = self.directory / "copy.stackshot"
        self.stackshot(self.recording, "-o", copy)
        shots, never_replaced = stacks_sampled(copy)
        self.assertTrue(shots == [[stack, ALL_ALONG] for stack in self.stacks])
        self.assertLess(never_replaced, RARE / 2)
        self.check_functions(copy)

    def test_a_live_run_and_its_recording_agree(self):
        target = self.start(harness.build("ever_new.c"), "stacks")
        recording, live = self.directory / "run.stackshot", self.directory / "live.folded"
        self.stackshot("-p", target.pid, "-n", 700, "-r", 1000, "--max-overhead", 100,
                       "-o", recording, "-o", live)
        self.assertTrue(live.read_text() == self.stackshot(recording, "-f", "folded").stdout)
        shots, never_replaced = stacks_sampled(recording)
        self.assertEqual(len(shots), 700)
        self.assertLess(never_replaced, len({shot[0] for shot in shots}))
        whole = folded_counts(live.read_text())
        whole.pop(("[no stack]",), None)
        self.assertTrue(whole == collections.Counter(shot[0] for shot in shots if shot[0]))


class EverNewProcesses(harness.TestCase):
    BRIEF, LONG = 5000, 200

    def setUp(self):
        """A server, 5,000 children that live for one shot each, and then one that lives on."""
        super().setUp()
        run = scripted.Run(["server"], name="server")
        asleep = {"thread": 0, **scripted.sleeping("main"), "stack": run.stack(ALL_ALONG)}
        for number, shots in enumerate([1] * self.BRIEF + [self.LONG]):
            run.add("process", id=1, pid=1000 + number, parent=100, name="child", rank=-1)
            run.add("thread", id=1, process=1, tid=1000 + number, name="child")
            stack = run.stack(("main", f"work_{shots}"))
            for _ in range(shots):
                run.add("shot", time_ns=run.shots * scripted.PERIOD_NS,
                        weight_ns=scripted.PERIOD_NS, threads=[0, 1],
                        samples=[asleep, {"thread": 1, "state": "running", "stack": stack}])
                run.shots += 1
            run.add("thread-end", thread=1)
            run.add("process-end", process=1)
        self.recording = run.save(self.directory / "forks.stackshot")

    def test_short_lived_ones_are_grouped_and_the_totals_add_up(self):
        report = self.report(self.recording, "--show", "threads")
        samples = {row["pid"]: row["categories"]["user"]["samples"] for row in report["processes"]}
        self.assertLess(len(samples), self.BRIEF / 2)
        self.assertEqual(sum(samples.values()), self.BRIEF + self.LONG)
        self.assertGreater(samples[1000 + self.BRIEF], 0.95 * self.LONG)
        self.assertIn(f"{self.BRIEF + 3 - len(samples)} short-lived", " ".join(report["warnings"]))
        for thread in report["threads"]:
            self.assertEqual(thread["pid"], thread["tid"])
        for stack in report["stacks"]:
            self.assertTrue(all(thread["pid"] == thread["tid"] for thread in stack["threads"]))

    def test_the_summary_counts_them_all(self):
        self.assertIn(f"child and {self.BRIEF + 1} more", self.stackshot(self.recording).stdout)


class DeepRecursion(harness.TestCase):
    def test_stacks_that_compress_like_a_bomb_are_read(self):
        run = scripted.Run(["worker"])
        for number in range(1004):
            run.frame(f"f{number}")
        run.shot(scripted.computing("f0"))
        path = self.directory / "deep.stackshot"
        frames, size = json.dumps([1000, 1001, 1002, 1003] * 1024, separators=(",", ":")), 0
        with path.open("wb") as out:
            out.write(gzip.compress("\n".join([*run.lines, ""]).encode()))
            for first in range(1, 7000, 50):
                text = "".join(f'{{"type":"stack","id":{number},"frames":{frames}}}\n'
                               for number in range(first, first + 50)).encode()
                size += len(text)
                out.write(gzip.compress(text, 4))
        self.assertGreater(size, (32 << 20) + 250 * path.stat().st_size)
        self.assertEqual(self.report(path)["shots"], 1)


if __name__ == "__main__":
    harness.main()
