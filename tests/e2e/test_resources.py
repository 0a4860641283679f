"""CPUs, cgroups, memory, I/O and programs, of real processes."""
import csv
import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

import harness

MIB = 1 << 20
CPU = min(os.sched_getaffinity(0))
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def target():
    return harness.build("resources.c", "-fopenmp")


def cause(report, kind):
    return next((each for each in report["verdict"] if each["kind"] == kind), None)


class Cpus(harness.TestCase):
    def test_a_team_on_too_few_cpus_is_told_its_variable(self):
        self.environment.update(OMP_NUM_THREADS="4", OMP_WAIT_POLICY="active", OMP_SECRET="7")
        team = self.start("taskset", "-c", CPU, target(), "team", 4)
        report = self.report("-n", 60, "-r", 100, "-p", team.pid, "--show", "resources")
        starved = cause(report, "cpu-starved")
        self.assertIsNotNone(starved, report["verdict"])
        if starved["behind"] == "itself":  # unless this machine is more crowded still
            self.assertIn("OMP_NUM_THREADS=1", starved["next"])
        binding, = report["bindings"]
        self.assertEqual((binding["cpus"], binding["settings"], binding["variable"]),
                         (str(CPU), "OMP_NUM_THREADS=4", "OMP_NUM_THREADS"))
        self.assertGreater(binding["runnable"], 2)

    def test_each_rank_has_its_binding(self):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        harness.need(len(cpus) == 2, "two CPUs")
        pids = [self.start("env", f"PMI_RANK={rank}", "taskset", "-c", cpus[rank // 2], target(),
                           "threads", 1).pid for rank in range(3)]
        report = self.report("-n", 20, "-p", ",".join(map(str, pids)), "--show", "resources")
        self.assertEqual({row["processes"]: (row["cpus"], round(row["runnable"]))
                          for row in report["bindings"]},
                         {"ranks [0-1]": (str(cpus[0]), 2), "rank 2": (str(cpus[1]), 1)})


class Cgroups(harness.TestCase):
    def make_cgroup(self, controller, version_1, version_2):
        """A cgroup below this test's own, with those settings; returns a command prefix."""
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
        hierarchy = next((name for name in own if controller in name.split(",")), "")
        path = Path(f"/sys/fs/cgroup/{hierarchy}{own[hierarchy]}/stackshot-test-{os.getpid()}")
        try:
            path.mkdir()
            self.addCleanup(path.rmdir)
            for name, value in (version_1 if hierarchy else version_2).items():
                (path / name).write_text(value)
            (path / "inner").mkdir()
            self.addCleanup((path / "inner").rmdir)
        except OSError as error:
            raise unittest.SkipTest(f"needs a {controller} cgroup of its own: {error}")
        return ["sh", "-c", f'echo $$ > {path}/inner/cgroup.procs && exec "$@"', "sh"]

    def test_a_quota_above_its_own_cgroup_leads_and_the_machine_is_not_blamed(self):
        within = self.make_cgroup("cpu", {"cpu.cfs_quota_us": "5000"}, {"cpu.max": "5000 100000"})
        program = self.start(*within, target(), "threads", 2)
        report = self.report("-d", 1.5, "-p", program.pid)
        self.assertEqual(report["verdict"][0]["kind"], "throttled")
        self.assertEqual(report["verdict"][0]["quota_cpus"], 0.05)
        self.assertRegex(report["verdict"][0]["cgroup"], r"/stackshot-test-\d+$")
        self.assertNotIn("busy", " ".join(report["warnings"]))

    def test_pages_that_a_memory_limit_pushes_out_lead(self):
        limit = str(8 * MIB)
        within = self.make_cgroup("memory", {"memory.limit_in_bytes": limit}, {"memory.max": limit})
        with open(self.directory / "pages", "wb") as file:
            file.truncate(256 * MIB)
        program = self.start(*within, target(), "pages", self.directory / "pages")
        report = self.report("-d", 1, "-p", program.pid, "--show", "resources")
        self.assertEqual(report["verdict"][0]["kind"], "memory")
        row, = report["memory_limits"]
        self.assertEqual(row["limit_bytes"], 8 * MIB)
        self.assertGreater(row["hits"], 0)


class MemoryAndIo(harness.TestCase):
    def test_they_count_between_snapshots_in_every_format(self):
        program = self.start(*harness.ordinary_user(), target(), "grow", self.directory / "file")
        for steps in (1, 2):
            for _ in range(steps):
                program.send_line()
                self.assertEqual(program.read_line(), "done")
            self.stackshot("-n", 5, "-p", program.pid, "-o", "runs/",
                           prefix=harness.ordinary_user())
        row, = self.report("runs", "--show", "resources")["resources"]
        for key, size in ("growth_bytes", 64), ("written_bytes", 16), ("read_bytes", 8):
            self.assertAlmostEqual(row[key] / MIB, size, delta=size / 50, msg=key)
        self.assertAlmostEqual(row["resident_bytes"] / MIB, 98, delta=3)
        self.assertRegex(self.stackshot("runs", "--show", "resources").stdout, r" 8\.0 MiB +16 MiB")
        lines = self.stackshot("runs", "--show", "resources", "-f", "csv").stdout.splitlines()
        self.assertEqual([int(line["written_bytes"]) for line in csv.DictReader(lines)
                          if line["table"] == "resources"], [row["written_bytes"]])

    def test_a_launched_tree_s_io_counts_once_up_to_its_exit(self):
        script = ("for i in 1 2; do (head -c 20M /dev/zero; exec sleep 0.3) >/dev/null; done; "
                  "head -c 10M /dev/zero >/dev/null; true")
        self.stackshot("--show", "resources", "-o", "out.json", "--", "sh", "-c", script)
        rows = json.loads((self.directory / "out.json").read_text())["resources"]
        self.assertAlmostEqual(sum(row["written_bytes"] or 0 for row in rows) / MIB, 50, delta=0.1)

    def test_counters_are_opened_only_when_asked_for_and_not_beside_the_target_s_own(self):
        def states(program, *options):
            self.stackshot("-n", 3, "-p", program.pid, "-o", "x.stackshot", *options)
            return {record.get("counters")
                    for record in harness.records(self.directory / "x.stackshot")
                    if record["type"] == "resources"}
        plain = self.start(target(), "threads", 1)
        self.assertEqual(states(plain), {None})
        self.assertIn(states(plain, "--counters"), [{"counting"}, {"unsupported"}])
        counting = self.start(target(), "counting")
        self.assertEqual(states(counting, "--show", "resources"), {"in-use"})


class Programs(harness.TestCase):
    def copy(self, name):
        return shutil.copy(target(), self.directory / name)

    def test_a_quiet_parent_suggests_children_and_then_each_program_has_its_row(self):
        one, two = self.copy("one"), self.copy("two")
        parent = self.start("sh", "-c", f"{one} threads 1 & {two} threads 2; wait")
        self.assertEqual(parent.read_line(), "ready")
        hint = self.report("-d", 1, "-p", parent.pid)["verdict"][0]
        self.assertEqual((hint["kind"], hint["next"]),
                         ("children", f"stackshot --children -p {parent.pid}"))
        report = self.report(*hint["next"].split()[1:], "-n", 20, "--show", "summary,programs")
        self.assertIsNone(cause(report, "children"))
        self.assertEqual([(row["program"], round(3 * row["share"]["fraction"]))
                          for row in report["programs"]], [("two", 2), ("one", 1), ("sh", 0)])
        self.assertEqual([(row["site"]["program"], row["site"]["function"])
                          for row in report["sites"][:2]], [("two", "burn"), ("one", "burn")])

    def test_the_kernel_s_count_holds_once_children_exit(self):
        (self.directory / "Makefile").write_text(
            f"all: a b c d\na b c d:\n\t@{target()} work 250; true\n")
        harness.need_programs("make")
        ranks = f"for rank in 0 1; do PMI_RANK=$rank {target()} work 500 & done; wait"
        brief = f"for i in $(seq 200); do {target()} work 4; done"
        for command, most in ((["make", "-j2"], 1.15), (["sh", "-c", ranks], 1.1),
                              (["sh", "-c", brief], 1.6)):
            with self.subTest(command[-1]):
                self.stackshot("-o", "out.json", "--", *command)
                report = json.loads((self.directory / "out.json").read_text())
                counted = report["kernel"]["user_s"] + report["kernel"]["system_s"]
                self.assertTrue(0.8 < counted < most, report["kernel"])
                self.assertLess(report["kernel"]["children_s"], most)
                if command[-1] != brief:
                    self.assertNotIn("child processes", " ".join(report["warnings"]))

    def all_programs(self, script):
        """Runs it as the first process of a pid namespace, which is then all that --all can see."""
        harness.need(subprocess.run([*OWN_PIDS, "true"]).returncode == 0, "a pid namespace")
        os.mkfifo(self.directory / "ready", 0o666)
        user = " ".join(harness.ordinary_user())
        command = f"""{self.copy("of-root")} threads 1 >ready & read line <ready
                      {user} {self.copy("of-user")} threads 1 >ready & read line <ready
                      STACKSHOT="$0 --all -f json --show programs" USER="{user}"; {script}"""
        report = json.loads(self.stackshot(prefix=[*OWN_PIDS, "sh", "-c", command]).stdout)
        return {row["program"] for row in report["programs"]}, report["warnings"]

    def test_all_takes_every_program_but_stackshot(self):
        programs, _ = self.all_programs("$STACKSHOT -n 10; true")
        self.assertEqual(programs, {"sh", "of-root", "of-user"})

    def test_all_takes_what_a_user_may_sample_whoever_starts_it_later(self):
        late = self.copy("late")
        programs, warnings = self.all_programs(
            f"""$USER $STACKSHOT -d 1.5 -o x.stackshot & sampler=$!
                until [ -s x.stackshot ]; do :; done; $USER {late} work 100000 & wait $sampler""")
        self.assertEqual(programs - {"setpriv"}, {"of-user", "late"})
        self.assertRegex(" ".join(warnings), r"\d+ process(es)? .* may not")


if __name__ == "__main__":
    harness.main()
