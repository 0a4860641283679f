"""What only an aarch64 kernel can show."""
import json
import resource
import signal
from pathlib import Path

import cores
import guest
import harness
import provocations
import pythons
import test_locks
import test_safety_calls
import unwinding
import watched


class Processor(harness.TestCase):
    def test_return_addresses_are_signed(self):
        self.assertIn(" paca ", Path("/proc/cpuinfo").read_text())
        paciasp = (0xd503233f).to_bytes(4, "little")
        self.assertIn(paciasp, harness.build("unwind/chain.c").read_bytes())


class Leaves(unwinding.UnwindCase):
    def start_waits(self, *flags):
        program = self.start(harness.build("unwind/leaf_waits.c", *flags))
        watched.await_states(program.pid, "S")
        return program

    def test_the_caller_is_found_without_an_interrupt(self):
        for flags in ((), ("-O0",), ("-fno-plt",)):
            stacks = self.report("-p", self.start_waits(*flags).pid, "-n", 1, "--stop",
                                 "none")["stacks"]
            for caller in ("one_call", "two_calls", "lock_file"):
                stack = self.commonest(stacks, caller)
                self.assertEqual(self.calls(stack)[1:3], [caller, f"run_{caller}"])
                self.assertTrue(stack["complete"])
            self.assertTrue(self.commonest(stacks, "called_by_pointer")["complete"])
            self.doCleanups()

    def test_an_interrupt_settles_what_the_stack_leaves_open(self):
        stacks = self.stacks(self.start_waits())
        self.assertEqual([stack["complete"] for stack in stacks], [True] * 5)
        source = (harness.TARGETS / "unwind" / "leaf_waits.c").read_text().splitlines()
        line = self.commonest(stacks, "two_calls")["frames"][1]["line"]
        self.assertIn("SECOND CALL", source[line - 1])


class BlockingCalls(test_safety_calls.BlockingCalls):
    timeout, builds, modes = 10, test_safety_calls.BUILDS[:1], ("all",)

    def start_sampled(self, flag, mode):
        """stackshot can take longer to start here than the calls wait."""
        program = self.start(self.build_calls(flag), "late")
        sampler = self.begin_sampling(program, mode, "-f", "json", "-r", 5, "--max-overhead", 100)
        program.send_line()
        self.assertEqual(program.read_line(), "ready")
        return program, sampler


class Repairs(watched.TestCase):
    """As in test_safety_results, but with few and long runs, since a start is slow here."""

    def check(self, *cases, least=1, mode="running"):
        for case in cases:
            with self.subTest(case):
                command, prefix = provocations.commands(case.split(), False, True)
                program, repairs = self.start(*command), []

                def meets_hazard():
                    report = self.sample(program, mode, shots=25, prefix=prefix)
                    self.assertEqual(report["sampling"]["cut_calls"], 0)
                    repairs.append(report["sampling"]["restarted_calls"])
                    return sum(repairs) >= least

                harness.wait_until(meets_hazard, "calls have been repaired")
                watched.await_release(program.pid)
                self.assert_unharmed(program)
                program.end()

    def test_waits_that_are_being_entered(self):
        self.check("entering sigtimedwait", "entering epoll", "event_loop 3000")

    def test_transfers(self):
        self.check("entering zero", "transfers recv tcp", "transfers write pipe handled", least=3)

    def test_transfers_of_vectors_and_under_a_filter(self):
        self.check("transfers sendmmsg unix restarted", "transfers writev tcp filtered", least=3,
                   mode="all")

    def test_a_filter_that_kills_on_restart_syscall(self):
        self.check("filtered", "filtered", least=0)


class Python(harness.TestCase):
    def test_frames(self):
        script = ("import time\ndef inner(): print('ready', flush=True); time.sleep(9999)\n"
                  "def outer(): inner()\nouter()")
        program = self.start(pythons.SYSTEM, "-S", "-c", script)
        watched.await_states(program.pid, "S")
        (stack,) = self.report("-p", program.pid, "-n", 1)["stacks"]
        self.assertEqual([(name, line) for name, _, line in pythons.script_frames(stack)],
                         [("inner", 2), ("outer", 3), ("<module>", 4)])
        self.assertEqual((stack["complete"], stack["kind"]), (True, "sleep"))


class Perf(watched.TestCase):
    def test_stop_none_has_stacks(self):
        program = self.start(watched.target("busy"))
        harness.wait_until(lambda: watched.samples_in(self.sample(program, "none", shots=30),
                                                      "compute"), "perf has given a whole stack")


class ForTheHost(test_locks.Case):
    def hand_over(self, name, report):
        (self.directory / name).write_text(json.dumps(report))
        guest.save(self.directory / name)

    def test_a_recording(self):
        target = self.scene("kinds", waiters=15)
        report = self.sample(target, "-o", "locks.stackshot", shots=4)
        held = {lock["name"] for lock in report["locks"]
                if {hold["tid"] for hold in lock["holders"]} == {target.pid}}
        self.assertLessEqual({"pool.shards[2].mutex", "robust", "inheriting", "recursive", "timed",
                              "catalog"}, held)
        guest.save(self.directory / "locks.stackshot")
        self.hand_over("locks.json", self.report("locks.stackshot"))

    def test_a_core_file(self):
        target = self.scene("ring", 2, waiters=3, flags=("-static",),
                            prefix=("sh", "-c", 'ulimit -s 256; exec "$@"', "sh"))
        harness.wait_until(lambda: self.sample(target, shots=1)["possible_deadlocks"], "it is")
        resource.prlimit(target.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        target.send_signal(signal.SIGABRT)
        target.wait()
        report = self.report("core")
        self.assertEqual([stack["complete"] for stack in report["stacks"]],
                         [True] * len(report["stacks"]))
        self.assertEqual([len(row["threads"])
                          for row in report["deadlocks"] + report["possible_deadlocks"]], [2])
        self.hand_over("core.json", report)
        guest.save(self.directory / "core")
        guest.save(harness.build("locks.c", "-static"))

    def test_the_core_of_a_crash(self):
        core = cores.of_static_crash()
        self.assertEqual(self.report(core)["crashes"][0]["site"]["function"], "store")
        guest.save(core.rename(core.with_name("crashed.core")))
        guest.save(core.with_name("scenes"))
