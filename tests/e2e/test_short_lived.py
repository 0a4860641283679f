"""Children and threads that live for milliseconds get their share, their stacks and their names."""
import json
import os
import shutil
import signal

import harness
import watched

OFTEN = ("-r", 400, "--max-overhead", 100, "--confidence", 0.999)


def target():
    return harness.build("short_lived.c")


def under(report, function):
    return sum(stack["share"]["fraction"] for stack in report["stacks"]
               if stack["category"] == "user" and function in harness.functions(stack))


def runs_of(pid):
    return sum(int(text.split()[2]) for text in watched.thread_files(pid, "schedstat"))


class ShortLived(harness.TestCase):
    def launch(self, *command, prefix=()):
        path = harness.new_directory() / "out.json"
        output = self.stackshot(*OFTEN, "-o", path, "--", *command, prefix=prefix).stdout
        return json.loads(path.read_text()), output

    def assert_task_has_its_share(self, kind, microseconds, **options):
        report, output = self.launch(target(), kind, microseconds, 750000 // microseconds,
                                     **options)
        in_task, in_steady = map(float, output.split())
        task, steady = under(report, "task"), under(report, "steady")
        samples = (task + steady) * report["categories"]["user"]["samples"]
        # 3 points, and 3.5 standard errors of a share near a half.
        self.assertAlmostEqual(task / (task + steady), in_task / (in_task + in_steady),
                               delta=0.03 + 1.75 / samples ** 0.5)
        return report

    def test_forked_children(self):
        for microseconds, prefix in (2000, ()), (25000, harness.ordinary_user()):
            with self.subTest(microseconds):
                report = self.assert_task_has_its_share("fork", microseconds, prefix=prefix)
                self.assertEqual(report["kernel"]["unseen_s"], 0)

    def test_orphans(self):
        self.assert_task_has_its_share("orphan", 3000)

    def test_a_spawned_program_has_its_own_name_rank_and_whole_stacks(self):
        name = "a-name-of-over-15-bytes"
        self.environment["TASK"] = shutil.copy(target(), str(self.directory / name))
        report = self.assert_task_has_its_share("spawn", 3000)
        stacks = [stack for stack in report["stacks"] if "task" in harness.functions(stack)]
        self.assertEqual({frame["module"] for stack in stacks for frame in stack["frames"]
                          if frame["function"] in ("task", "main")}, {name})
        self.assertTrue(all(stack["complete"] for stack in stacks))
        self.assertIn(name, {process["name"] for process in report["processes"]})

    def test_a_brief_rank_has_its_number(self):
        loop = f"for i in $(seq 40); do PMI_RANK=7 {target()} task 4000 1; done >/dev/null"
        report, _ = self.launch("sh", "-c", loop)
        self.assertEqual({process["rank"] for process in report["processes"]
                          if process["name"] == "short_lived"} - {None}, {7})

    def test_a_process_is_not_named_after_the_program_that_replaces_it(self):
        self.environment["TASK"] = shutil.copy(target(), str(self.directory / "second"))
        count = "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done"
        loop = f"for n in $(seq 30); do ({count}; exec $TASK task 5000 1); done >/dev/null"
        report, _ = self.launch("sh", "-c", loop)
        stacks = [stack for stack in report["stacks"] if stack["category"] == "user"]
        whole = sum(stack["samples"] for stack in stacks if stack["complete"])
        self.assertGreater(whole, 0.9 * sum(stack["samples"] for stack in stacks))
        self.assertGreater(under(report, "task"), 0.1)

    def test_new_threads_that_wait_for_a_cpu_are_not_in_a_system_call(self):
        cpu = min(os.sched_getaffinity(0))
        self.spawn("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
        report, _ = self.launch("taskset", "-c", cpu, target(), "thread", 1000, 200)
        cloning = sum(row["share"]["low"] for row in report["syscalls"] if "clone" in row["call"])
        self.assertLess(cloning, 0.05)

    def test_the_orphans_of_others_are_left_out(self):
        self.spawn(target(), "orphan", 3000, 100000)
        shell = self.start("sh", "-c", "echo ready; read line")
        report = self.report(*OFTEN, "-n", 100, "-p", shell.pid, "--children")
        self.assertEqual([process["pid"] for process in report["processes"]], [shell.pid])

    def test_a_child_that_no_shot_met_is_unseen_time(self):
        shell = self.start("bash", "-c", "echo ready; while read line; do "
                           f"{harness.build('resources.c', '-fopenmp')} work $line >/dev/null; "
                           "echo done; done")
        sampler = self.spawn(harness.stackshot_path(), *OFTEN, "-p", shell.pid, "--children",
                             "-d", "1h", "-f", "json")
        watched.await_shots(sampler)
        sampler.send_signal(signal.SIGTSTP)
        watched.await_states(sampler.pid, "T")
        shell.send_line("500")
        self.assertEqual(shell.read_line(), "done")
        sampler.send_signal(signal.SIGCONT)
        capture = watched.capture_process(sampler.pid)
        before = runs_of(capture)
        harness.wait_until(lambda: runs_of(capture) > before + 600, "more shots are taken")
        sampler.send_signal(signal.SIGINT)
        report = json.load(sampler.stdout)
        self.assertAlmostEqual(report["kernel"]["unseen_s"], 0.5, delta=0.1)
        self.assertEqual(report["categories"]["user"]["high"], 1)
        self.assertIn("went unseen", " ".join(report["warnings"]))


if __name__ == "__main__":
    harness.main()
