"""Processes as clusters and containers really start them."""
import os
import shutil
import subprocess
from pathlib import Path

import harness
from harness import build, functions
from test_locks import Case
from unwinding import CHAIN, UnwindCase


class MovedCode(Case):
    def check(self, move, onto, *flags):
        library = build("unwind/moved.c", "-shared", "-fPIC")
        target = self.scene("ring", 2, waiters=3, flags=flags, prefix=(
            *harness.ordinary_user(), "env", f"LD_PRELOAD={library}", f"MOVE={move}",
            f"ONTO={onto}"))
        for prefix in ([], harness.ordinary_user()):
            report = self.sample(target, shots=1, prefix=prefix)
            self.assertEqual([lock["name"] for lock in report["locks"]], ["forks[0]", "forks[1]"])
            site = report["locks"][0]["waits"][0]["site"]
            self.assertEqual((site["function"], Path(site["file"]).name), ("want", "locks.c"))
            for stack in report["stacks"]:
                self.assertTrue(stack["complete"], functions(stack))
        target.end()

    def test_it_keeps_its_names_stacks_and_locks(self):
        for case in (("code", "anonymous"), ("start", "anonymous"), ("head", "anonymous"),
                     ("code", "shared"), ("code", "memfd"), ("head", "memfd"),
                     ("all", "anonymous"), ("all", "memfd"),
                     ("code", "anonymous", "-fuse-ld=lld"), ("head", "shared", "-fuse-ld=lld")):
            with self.subTest(case):
                self.check(*case)


class Fibres(UnwindCase):
    def test_boost_context(self):
        program = self.start(build("unwind/fibre.cc", "-lboost_context", compiler="g++"))
        self.assertEqual(functions(self.assert_whole(program, CHAIN))[-1], "make_fcontext")

    def test_one_that_has_a_return_address_of_0(self):
        stack = self.assert_whole(self.start(build("unwind/fibre.c"), "0"), CHAIN)
        self.assertEqual(functions(stack)[-1], "fibre")


class Loader(UnwindCase):
    def test_a_program_that_it_runs_has_its_own_name(self):
        name = "run_by_the_dynamic_loader"
        for compiler, options in (("gcc", ["--library-path", "/nowhere", "--inhibit-cache"]),
                                  ("musl-gcc", ["--"])):
            path = build("unwind/chain.c", compiler=compiler, name=name)
            loader = subprocess.check_output(["readelf", "-p", ".interp", path],
                                             text=True).split()[-1]
            program = self.start(loader, *options, path, "argument")
            report = self.report("--name", name, "-n", 4, "--show", "threads")
            self.assertEqual([(row["pid"], row["name"]) for row in report["processes"]],
                             [(program.pid, name)])
            self.assertEqual([thread["name"] for thread in report["threads"]], [name])
            self.assert_whole(program, CHAIN + ["main"])
            program.end()


class ClosedFile(UnwindCase):
    def test_a_warning_has_the_cure(self):
        path = Path(shutil.copy(build("unwind/chain.c"), self.directory))
        program = self.start(*harness.ordinary_user(), path)
        path.chmod(0)
        arguments = ["-p", program.pid, "-n", 2]
        report = self.report(*arguments, prefix=harness.ordinary_user())
        self.assertRegex(" ".join(report["warnings"]), f"cannot open {path}.*--debuginfo-dir")
        report = self.report(*arguments, "--debuginfo-dir", build("unwind/chain.c").parent,
                             prefix=harness.ordinary_user())
        self.assertIn("inner", functions(report["stacks"][0]))
        self.assertNotIn("cannot open", " ".join(report["warnings"]))


class ManyPossibleCpus(harness.TestCase):
    def test_every_cpu_is_used_where_a_cpu_set_t_is_too_small(self):
        program = self.start(build("unwind/chain.c"))
        self.stackshot("-p", program.pid, "-n", 2, "-o", "run.stackshot",
                       prefix=[build("without.c"), "small-cpu-sets"])
        counts = [row["cpus"] for row in harness.records(self.directory / "run.stackshot")
                  if "cpus" in row and "kernel" in row]
        self.assertEqual(counts, [len(os.sched_getaffinity(0))])


class ForeignProc(Case):
    def test_it_is_refused_and_only_a_batch_job_runs_on(self):
        prefix = self.in_namespace()
        for arguments in (["-p", 1], ["--all"], ["--", "true"], ["--name", "*"],
                          ["-p", 1, "--every", "1s", "-o", "%t.stackshot"]):
            result = self.stackshot("-n", 1, *arguments, prefix=prefix, status=1)
            self.assertIn("/proc belongs to another pid namespace", result.stderr)
        self.environment["SLURM_JOB_ID"] = "1"
        result = self.stackshot("--", "sh", "-c", "echo ran; exit 7", prefix=prefix, status=7)
        self.assertEqual(result.stdout, "ran\n")
        self.assertIn("unshare --mount-proc", result.stderr)

    def test_the_cure_works(self):
        report = self.report("-n", 1, "--", "sleep", 0.3,
                             prefix=[*self.in_namespace(), "--mount-proc"])
        self.assertEqual([row["name"] for row in report["processes"]], ["sleep"])


if __name__ == "__main__":
    harness.main()
