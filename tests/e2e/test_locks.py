"""--show locks and deadlocks, on programs whose locks and holders are known."""
import os
import re
import subprocess
import sys
from pathlib import Path

import harness

FAST = ["-r", 200, "--max-overhead", 50]


def line_of(mark):
    lines = (harness.TARGETS / "locks.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(descendant for child in children for descendant in family(int(child)))]


def blocked_in(pid, *numbers):
    """The threads of a process and its descendants that sleep in one of these system calls."""
    tasks = [task for member in family(pid) for task in Path(f"/proc/{member}/task").iterdir()]
    return sorted(int(task.name) for task in tasks
                  if (task / "syscall").read_text().split()[0] in map(str, numbers))


FUTEX, FCNTL, FLOCK = (98, 25, 32) if harness.IS_AARCH64 else (202, 72, 73)


class Case(harness.TestCase):
    def scene(self, *arguments, waiters=0, prefix=(), flags=()):
        target = self.start(*prefix, harness.build("locks.c", *flags), *arguments,
                            cwd=self.directory)
        harness.wait_until(lambda: len(blocked_in(target.pid, FUTEX, FCNTL, FLOCK)) >= waiters,
                           "all threads wait")
        return target

    def sample(self, target, *arguments, shots=12, **options):
        return self.report("-p", target.pid, "--children", "-n", shots, *FAST, *arguments,
                           **options)

    def in_namespace(self):
        prefix = ["unshare", "--pid", "--fork", *([] if harness.IS_ROOT else ["--map-root-user"])]
        harness.need(subprocess.run([*prefix, "true"]).returncode == 0, "a PID namespace")
        return prefix


class Locks(Case):
    def assert_held_by(self, lock, tid):
        self.assertEqual({(hold["holder"], hold["tid"]) for hold in lock["holders"]},
                         {("thread", tid)}, lock["name"])

    def test_every_kind_live_and_from_a_recording(self):
        target = self.scene("kinds", waiters=15)
        live = self.sample(target, "-o", "run.stackshot")
        locks = {lock["name"]: lock for lock in live["locks"]}
        heap, stack = target.words
        owned = {"pool.shards[2].mutex": 3, f"heap {heap}": 1, f"stack {stack}": 1, "robust": 1,
                 "inheriting": 1, "recursive": 1, "timed": 1, "catalog": 2}
        for name, waiters in owned.items():
            lock = locks.pop(name)
            self.assertEqual(lock["kind"], "rwlock" if name == "catalog" else "mutex")
            self.assertAlmostEqual(lock["mean_waiters"], waiters)
            self.assertAlmostEqual(lock["share"]["fraction"], waiters / 14, delta=0.01)
            self.assertEqual(lock["peak_waiters"], waiters)
            self.assertEqual(lock["held"]["fraction"], 1)
            self.assertTrue(0 < lock["longest_wait_s"] <= live["duration_s"])
            self.assert_held_by(lock, target.pid)
            site = lock["holders"][0]["site"]
            self.assertIn("keep_busy", (site["function"], site["caller"]))
            if waiters == 3:
                self.assertEqual([(wait["site"]["function"], wait["site"]["line"])
                                  for wait in lock["waits"]], [("want", line_of("WAITING"))])
        self.assertEqual([hold["holder"] for hold in locks.pop("index_lock")["holders"]],
                         ["readers"])
        (stdio,) = locks.values()
        self.assertEqual((stdio["kind"], [hold["holder"] for hold in stdio["holders"]]),
                         ("stdio", ["unknown"]))
        self.assertEqual([(row["name"], row["peak_waiters"]) for row in live["conditions"]],
                         [("work_ready", 2)])
        self.assertEqual(live["deadlocks"], [])

        recorded = self.report("run.stackshot")
        for key in ("locks", "conditions", "findings"):
            self.assertEqual(recorded[key], live[key])
        self.assertRegex(" ".join(self.stackshot("run.stackshot").stdout.split()),
                         r"leading lock is pool.shards\[2\].mutex .* holder was in "
                         r"\w+ \((\d+% at )?\S+:\d+\)")
        self.assertIn("waiters: mean 3.00, peak 3; held 100%",
                      self.stackshot("--show", "locks", "run.stackshot").stdout)

    def test_musl(self):
        for flags in ((), ("-static",)):
            target = self.start(harness.build("locks.c", *flags, compiler="musl-gcc"), "kinds")
            harness.wait_until(lambda: len(blocked_in(target.pid, FUTEX)) >= 15, "all wait")
            report = self.sample(target, shots=4)
            target.end()
            self.assertTrue(all(stack["complete"] for stack in report["stacks"]))
            locks = {lock["name"]: lock for lock in report["locks"]}
            for name in ("robust", "inheriting", "recursive"):
                self.assert_held_by(locks[name], target.pid)
            for name, kind, sites in (("pool.shards[2].mutex", "mutex", {"want"}),
                                      ("catalog", "rwlock", {"want_to_read", "want_to_write"}),
                                      ("index_lock", "rwlock", {"want_to_write"})):
                lock = locks[name]
                self.assertEqual((lock["kind"], [hold["holder"] for hold in lock["holders"]]),
                                 (kind, ["unknown"]))
                self.assertEqual({wait["site"]["function"] for wait in lock["waits"]}, sites)

    def test_the_summary_sums_a_lock_over_the_processes_of_a_program(self):
        pids = [self.scene("kinds", waiters=15).pid for _ in range(3)]
        report = self.report("-p", ",".join(map(str, pids)), "-n", 5, *FAST)
        shares = [lock["share"]["fraction"] for lock in report["locks"]
                  if lock["name"] == "pool.shards[2].mutex"]
        self.assertEqual(len(shares), 3)
        said = re.search(r"pool.shards\[2\].mutex \(mutex\), at (\S+)%, summed over 3 processes",
                         " ".join(self.stackshot().stdout.split()))
        self.assertAlmostEqual(float(said[1]), 100 * sum(shares), delta=0.1)
        self.assertEqual(self.stackshot("--show", "locks").stdout.count("(condvar"), 1)

    def test_without_dwarf_a_lock_has_its_symbol(self):
        target = self.scene("kinds", waiters=15, flags=("-g0",))
        names = [lock["name"] for lock in self.sample(target, shots=1)["locks"]]
        self.assertEqual(names[:2], ["pool+0x70", "catalog"])

    def test_the_holder_is_followed_as_the_lock_changes_hands(self):
        target = self.start(harness.build("one_mutex.c"))
        lock = self.sample(target, shots=100)["locks"][0]
        self.assertEqual(lock["name"], "ledger")
        self.assertGreater(lock["held"]["fraction"], 0.6)
        samples = {"user": 0, "lock": 0}
        for hold in lock["holders"]:
            if hold["category"] in samples:
                samples[hold["category"]] += hold["share"]["samples"]
        # An owner that had grown stale would by now be one of the waiters.
        self.assertGreater(samples["user"], 5 * samples["lock"])

    def test_a_spinlock(self):
        target = self.scene("spin")
        harness.wait_until(lambda: self.sample(target, shots=1)["locks"], "it spins")
        (lock,) = self.sample(target)["locks"]
        self.assertEqual((lock["name"], lock["kind"], lock["held"]["fraction"]),
                         ("turnstile", "spinlock", 1))

    def test_a_rust_lock_names_no_holder(self):
        harness.need_programs("rustc")
        program = self.directory / "held"
        subprocess.run(["rustc", "-g", harness.TARGETS / "held_mutex.rs", "-o", program],
                       check=True)
        target = self.start(program)
        harness.wait_until(lambda: blocked_in(target.pid, FUTEX), "it waits")
        report = self.sample(target)
        (lock,) = report["locks"]
        self.assertIn("ACCOUNTS", lock["name"])
        self.assertEqual([hold["holder"] for hold in lock["holders"]], ["unknown"])
        self.assertEqual(report["deadlocks"], [])

    def test_a_shared_mutex_is_one_lock(self):
        for prefix in ((), self.in_namespace()):
            target = self.scene("shared", waiters=2, prefix=prefix)
            holder, waiter, _ = family(target.pid)[-3:]
            (lock,) = self.sample(target)["locks"]
            self.assertEqual((lock["home"], lock["peak_waiters"], lock["pid"]), ("shared", 2, None))
            self.assert_held_by(lock, holder)
            (lock,) = self.report("-p", waiter, "-n", 2)["locks"]
            self.assertEqual([(hold["holder"], hold["pid"], hold["process"])
                              for hold in lock["holders"]], [("process", holder, "locks")])

    def test_file_locks_name_the_process(self):
        for how in ("flock", "posix", "ofd"):
            with self.subTest(how):
                holder = self.scene("file-holder", how)
                waiter = self.scene("file-waiter", how, waiters=1)
                (lock,) = self.sample(waiter, shots=3)["locks"]
                self.assertEqual((lock["name"], lock["kind"]),
                                 (str(self.directory / "the.lock"), "file"))
                self.assertEqual([(hold["pid"], hold["process"]) for hold in lock["holders"]],
                                 [(holder.pid, "locks")])
                os.unlink(self.directory / "the.lock")


class Deadlocks(Case):
    def deadlock(self, target, *arguments):
        (deadlock,) = self.sample(target, "--fail-on-hang", *arguments, status=5)["deadlocks"]
        return deadlock

    def test_cycles_of_any_length(self):
        for seats, kind in ((1, "relock"), (2, "cycle"), (150, "cycle")):
            target = self.scene("ring", seats, waiters=seats + 1)
            harness.wait_until(lambda: self.sample(target, shots=1)["possible_deadlocks"], "it is")
            deadlock = self.deadlock(target)
            self.assertEqual((deadlock["kind"], len(set(deadlock["threads"]))), (kind, seats))
            self.assertLess(set(deadlock["threads"]), set(blocked_in(target.pid, FUTEX)))
            self.assertEqual({wait["lock"] for wait in deadlock["waits"]},
                             {f"forks[{seat}]" for seat in range(seats)})

    def test_it_leads_every_report(self):
        target = self.scene("shared-cycle", waiters=3)
        self.assertEqual(sorted(self.deadlock(target, "-o", "run.stackshot")["threads"]),
                         sorted(family(target.pid)[:2]))
        for view in ("summary", "stacks"):
            text = self.stackshot("run.stackshot", "--show", view).stdout
            self.assertTrue(text.startswith("Deadlock"), text)
        for form in (["--fraction", "lock"], ["-f", "folded"], ["-o", "again.stackshot"]):
            result = self.stackshot("run.stackshot", *form, "--fail-on-hang", status=5)
            self.assertIn("Deadlock", result.stderr)
        for mode in ("all", "none"):
            self.assertEqual(len(self.deadlock(target, "--stop", mode)["threads"]), 2)

    def test_an_owner_that_has_exited(self):
        for prefix in ((), self.in_namespace()):
            deadlock = self.deadlock(self.scene("abandoned", waiters=2, prefix=prefix))
            self.assertEqual((deadlock["kind"], deadlock["threads_behind"]), ("owner-exited", 1))

    def test_a_main_thread_that_has_exited(self):
        target = self.scene("leader-exits")
        harness.wait_until(lambda: sorted(harness.thread_states(target.pid).values()) == ["S", "Z"],
                           "one waits and one has exited")
        self.assertEqual(self.deadlock(target)["exited_owner"], target.pid)

    def test_a_cycle_of_file_locks(self):
        script = ("import fcntl, sys; files = [open(name, 'w') for name in sys.argv[1:]];"
                  "fcntl.flock(files[0], fcntl.LOCK_EX); print('ready', flush=True); input();"
                  "fcntl.flock(files[1], fcntl.LOCK_EX)")
        pair = [self.start(sys.executable, "-c", script, *names, cwd=self.directory)
                for names in ("ab", "ba")]
        for program in pair:
            program.send_line()
            harness.wait_until(lambda: blocked_in(program.pid, FLOCK), "it waits")
        pids = [program.pid for program in pair]
        report = self.report("-p", pids[0], "-p", pids[1], "-d", "1s", "--fail-on-hang", status=5)
        self.assertEqual([sorted(row["threads"]) for row in report["deadlocks"]], [sorted(pids)])

    def test_one_shot_only_suspects(self):
        target = self.scene("shared-cycle", waiters=3)
        text = self.stackshot("-p", target.pid, "--children", "-n", 1, "--fail-on-hang").stdout
        self.assertTrue(text.startswith("Possible deadlock"), text)

    def test_a_timed_wait_is_none(self):
        report = self.sample(self.scene("timed-ring", 3, waiters=4), "--fail-on-hang")
        self.assertEqual(report["deadlocks"] + report["possible_deadlocks"], [])

    def test_heavy_contention_raises_no_alarm(self):
        target = self.scene("churn")
        for mode in ("running", "all", "none"):
            report = self.report("-p", target.pid, "-d", "500ms", "-r", 2000, "--max-overhead", 50,
                                 "--stop", mode, "--fail-on-hang")
            self.assertEqual(report["deadlocks"], [])
            self.assertLessEqual({"forks[0]", "forks[1]", "forks[2]"},
                                 {lock["name"] for lock in report["locks"]})


if __name__ == "__main__":
    harness.main()
