"""What the safety suites share: targets that count their own faults, and samplers in flight."""
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import harness

MODES = ("running", "all", "none")
INTERRUPTING = ("running", "all")
QUICK = ("-r", 1000, "--max-overhead", 100)


def target(name, *flags):
    return harness.build(f"safety/{name}.c", *flags)


def thread_files(pid, name):
    for task in Path(f"/proc/{pid}/task").glob("*"):
        try:
            yield (task / name).read_text(errors="replace")
        except (FileNotFoundError, ProcessLookupError):
            pass  # it has just ended


def is_traced(pid):
    return any("\nTracerPid:\t0\n" not in status for status in thread_files(pid, "status"))


def await_release(pid):
    """The capture process outlives the main one by as long as its repairs take."""
    harness.wait_until(lambda: not is_traced(pid), f"{pid} is let go")


def await_states(pid, letters):
    harness.wait_until(lambda: set(harness.thread_states(pid).values()) <= set(letters),
                       f"every thread of {pid} is in a state of {letters}")


def capture_process(pid):
    """The capture process of the stackshot with this pid, once it takes shots; or None."""
    for child in " ".join(thread_files(pid, "children")).split():
        found = int(child) if "cpu-worker\n" in thread_files(child, "comm") else (
            capture_process(child))
        if found:
            return found
    return None


def await_shots(sampler):
    harness.wait_until(lambda: sampler.poll() is not None or capture_process(sampler.pid),
                       "stackshot takes shots")


def samples_in(report, function):
    """How many samples have the function in a whole stack."""
    return sum(stack["samples"] for stack in report["stacks"]
               if stack["complete"] and function in harness.functions(stack))


class TestCase(harness.TestCase):
    def sample(self, program, mode, *arguments, shots=200, **options):
        return self.report("-p", program.pid, "--stop", mode, "-n", shots, *QUICK, *arguments,
                           **options)

    def start_apart(self, *command):
        """Starts a target on a CPU that its .prefix keeps stackshot from.

        Only an interrupt from elsewhere can land in a thread on its way into a wait.
        """
        cpus = sorted(os.sched_getaffinity(0))
        harness.need(len(cpus) > 1, "two CPUs")
        program = self.start("taskset", "-c", cpus[0], *command)
        program.prefix = ("taskset", "-c", cpus[1])
        return program

    def sample_until(self, key, program, mode, **options):
        """Samples from another CPU until the report's count `key` shows that the hazard was met."""
        def attempt():
            report = self.sample(program, mode, prefix=program.prefix, **options)
            return report["sampling"][key] and report
        return harness.wait_until(attempt, "a shot meets the hazard")

    def begin_sampling(self, program, mode, *arguments, prefix=(), **options):
        sampler = self.spawn(*prefix, harness.stackshot_path(), "-p", program.pid, "--stop", mode,
                             "-d", "1h", *(arguments or (*QUICK, "-f", "json")),
                             **{"stdin": subprocess.DEVNULL, **options})
        await_shots(sampler)
        return sampler

    def end_sampling(self, sampler):
        sampler.send_signal(signal.SIGINT)
        output, _ = sampler.communicate(timeout=harness.PATIENCE)
        self.assertEqual(sampler.returncode, 0)
        return json.loads(output)

    def counts(self, program):
        """Its rounds and faults, once it has done another round."""
        program.send_line()
        rounds, faults = map(int, program.read_line().split())
        return rounds, faults

    def let_work(self, program, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.counts(program)
            time.sleep(0.01)

    def assert_unharmed(self, program):
        self.assertEqual(self.counts(program)[1], 0, "the target has noticed")
        self.assertFalse(is_traced(program.pid))

    def assert_warns(self, report, pattern):
        self.assertRegex("\n".join(report["warnings"]), pattern)
