"""Snapshots of a long job on one node: from cron, with --every, pruned, merged and exported."""
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import harness

CONTRIB = harness.ROOT / "contrib" / "snapshots"
QUICK = ("-n", 5, "-r", 500)


def recordings(directory):
    return sorted(Path(directory).glob("*.stackshot"))


def await_recordings(directory, count):
    harness.wait_until(lambda: len(harness.begun_recordings(directory)) >= count,
                       f"{count} snapshots exist")


class Periodic(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.shots = self.directory / "shots"
        self.name = f"community_climate_model_{self.directory.name}.exe"

    def program(self, name=None):
        return shutil.copy(harness.build("one_mutex.c"), self.directory / (name or self.name))

    def begin(self, *arguments, **options):
        return self.spawn(harness.stackshot_path(), *arguments, stderr=subprocess.PIPE, **options)

    def finish(self, program, status=0):
        output, errors = program.communicate(timeout=harness.PATIENCE)
        self.assertEqual(program.returncode, status, errors)
        return output.decode(), errors.decode()

    def assert_whole(self, *paths):
        for path in paths:
            self.assertEqual(harness.records(path)[-1]["type"], "end", path)


class FromCron(Periodic):
    def test_a_bare_environment_and_no_output(self):
        command = ("--name", self.name, *QUICK, "-q", "-o", f"{self.shots}/")
        self.start(self.program(self.name[:-1] + "x"))
        absent = self.stackshot(*command, env={}, stdin=subprocess.DEVNULL, status=3)
        self.assertEqual((absent.stdout, absent.stderr, recordings(self.shots)), ("", "", []))
        target = self.start(self.program())
        present = self.stackshot(*command, env={}, stdin=subprocess.DEVNULL)
        self.assertEqual((present.stdout, present.stderr), ("", ""))
        processes = self.report(self.shots)["processes"]
        self.assertEqual([(each["pid"], each["name"]) for each in processes],
                         [(target.pid, self.name)])

    def test_overlapping_runs_harm_neither_the_target_nor_each_other(self):
        target = self.start(self.program())
        samplers = [self.begin("--name", self.name, "-d", "1s", "-r", 200, "-q", "-o",
                               f"{self.shots}/") for _ in range(3)]
        for sampler in samplers:
            self.assertEqual(self.finish(sampler), ("", ""))
        self.assertEqual(len(recordings(self.shots)), 3)
        self.assert_whole(*recordings(self.shots))
        report = self.report(self.shots)
        self.assertAlmostEqual(sum(each["threads"] for each in report["categories"].values()), 5,
                               delta=0.1)
        self.assertGreater(report["categories"]["lock"]["fraction"], 0.4)
        self.assertFalse({"t", "T"} & set(harness.thread_states(target.pid).values()))
        target.send_line()
        self.assertEqual(target.wait(), 0)

    def test_the_crontab_under_the_real_daemon(self):
        harness.need_programs("cron", "crontab", "faketime", "unshare")
        harness.need(harness.IS_ROOT, "root")
        self.start(self.program("ccsm.exe"))
        table = self.directory / "crontab"
        table.write_text(f"HOME={self.directory}\n" + (CONTRIB / "crontab").read_text())
        (self.directory / "empty").touch()
        # The host's own tables are hidden, and the daemon's clock runs fast from just before 12:10.
        script = """set -e
            for place in /run /var/spool/cron /etc/cron.d /usr/local/bin; do
                mount -t tmpfs none "$place"
            done
            mount --bind empty /etc/crontab
            mkdir /var/spool/cron/crontabs
            cp "$0" /usr/local/bin/
            crontab crontab
            faketime -f '@2030-01-01 12:09:40 x30' cron -f"""
        self.spawn("unshare", "--mount", "--net", "sh", "-c", script, harness.stackshot_path(),
                   cwd=self.directory)
        directory = self.directory / "snapshots"
        await_recordings(directory, 1)
        first = recordings(directory)[0]
        harness.wait_until(lambda: (report := self.stackshot(first, status=None)).returncode == 0
                           and "cut short" not in report.stdout, "the snapshot is finished")
        report = self.report(first)
        self.assertEqual({each["name"] for each in report["processes"]}, {"ccsm.exe"})
        self.assertGreater(report["shots"], 5)

    def test_systemd_accepts_the_units(self):
        harness.need_programs("systemd-analyze")
        for name in ("stackshot.service", "stackshot.timer"):
            text = (CONTRIB / name).read_text()
            (self.directory / name).write_text(
                text.replace("/usr/local/bin/stackshot", str(harness.stackshot_path())))
        result = subprocess.run(["systemd-analyze", "verify", "./stackshot.timer",
                                 "./stackshot.service"], cwd=self.directory, capture_output=True,
                                text=True)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("stackshot", result.stderr)


class Every(Periodic):
    def test_it_waits_for_the_job_and_ends_with_it(self):
        sampler = self.begin("--name", self.name, "--every", "100ms", *QUICK, "-o",
                             f"{self.shots}/")
        self.assertIn(b"waiting up to 5.0 min", sampler.stderr.readline())
        target = self.start(self.program())
        await_recordings(self.shots, 3)
        target.send_line()
        self.assertEqual(self.finish(sampler), ("", ""))
        self.assert_whole(*recordings(self.shots))
        self.assertGreater(self.report(self.shots)["snapshots"], 1)

    def test_it_does_not_wait_for_ever(self):
        result = self.stackshot("--name", self.name, "--every", "10m", "--wait", "100ms", "-q",
                                "-o", f"{self.shots}/", status=3)
        self.assertEqual((result.stdout, result.stderr, recordings(self.shots)), ("", "", []))

    def test_a_launched_command_keeps_its_status_and_is_not_outstayed(self):
        sampler = self.begin("--every", "1h", *QUICK, "-o", f"{self.shots}/", "--show", "trend",
                             "--", "sh", "-c", f"{self.program()}; exit 7")
        self.assertEqual(sampler.read_line(), "ready")
        await_recordings(self.shots, 1)
        sampler.send_line()
        self.assertIn("Trend since", self.finish(sampler, 7)[0])

    def test_sigterm_in_a_snapshot_loses_nothing(self):
        target = self.start(self.program())
        whole = self.directory / "all.stackshot"
        sampler = self.begin("-p", target.pid, "--every", "1h", "-d", "30m", "-o", f"{self.shots}/",
                             "-o", whole, "-o", self.directory / "all.txt")
        harness.wait_until(lambda: whole.exists() and whole.stat().st_size, "it samples")
        sampler.terminate()
        self.finish(sampler)
        self.assert_whole(whole, *recordings(self.shots))
        shots = self.report(self.shots)["shots"]
        self.assertGreater(shots, 0)
        self.assertEqual(self.report(whole)["shots"], shots)
        self.assertIn(f" {shots} shot", (self.directory / "all.txt").read_text())

    def test_memory_and_descriptors_stay_flat(self):
        target = self.start(harness.build("light_work.c", "-static"))
        self.environment["ASAN_OPTIONS"] = "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"
        sampler = self.begin("-p", target.pid, "--every", "5ms", "-n", 2, "-r", 1000, "-o",
                             f"{self.shots}/")

        def least_held():
            """Between the next ten snapshots, that is."""
            memory, descriptors, count = [], [], len(recordings(self.shots)) + 10
            while len(memory) < 50 or len(recordings(self.shots)) < count:
                status = Path(f"/proc/{sampler.pid}/status").read_text()
                memory.append(int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
                descriptors.append(len(os.listdir(f"/proc/{sampler.pid}/fd")))
                time.sleep(0.001)
            return min(memory), min(descriptors)

        await_recordings(self.shots, 10)
        early = least_held()
        await_recordings(self.shots, 45)
        late = least_held()
        self.assertLess(late[0], 1.2 * early[0] + 1024)
        self.assertLessEqual(late[1], early[1] + 4)
        sampler.terminate()
        self.finish(sampler)

    def test_it_outlasts_a_full_disk(self):
        harness.need(harness.IS_ROOT, "root")
        target = self.start(self.program())
        self.shots.mkdir()
        sampler = self.spawn(
            "unshare", "--mount", "sh", "-c",
            'mount -t tmpfs -o size=256k none "$0" && head -c 256k /dev/zero >"$0/ballast" && '
            'exec "$@" 2>&1', self.shots, harness.stackshot_path(), "-p", target.pid, "--every",
            "50ms", *QUICK, "-o", self.shots)
        for _ in range(2):
            self.assertIn("No space left", sampler.read_line())
        inside = Path(f"/proc/{sampler.pid}/root{self.shots}")
        (inside / "ballast").unlink()
        await_recordings(inside, 3)
        self.assertGreaterEqual(self.report(inside)["shots"], 5)
        sampler.send_signal(signal.SIGTERM)
        self.assertIn(b"could not be written in full", sampler.communicate()[0])
        self.assertEqual(sampler.returncode, 0)

    def test_options_that_make_no_sense(self):
        for words, cure in ((("--keep", "1d"), "-o DIR/"), (("--wait", "1s"), "--every"),
                            (("--every", "1s", "--keep", "1d"), "-o DIR/"),
                            (("--every", "1s", "-d", "1h"), "each snapshot")):
            self.assertIn(cure, self.stackshot("-p", os.getpid(), *words, status=2).stderr)


class Directory(Periodic):
    def snapshot(self, target, *arguments):
        self.stackshot("-p", target.pid, *QUICK, "-o", f"{self.shots}/", *arguments)

    def test_keep_removes_only_what_is_certainly_an_old_recording_of_ours(self):
        target = self.start(self.program())
        self.snapshot(target)
        fresh, = recordings(self.shots)
        outside = Path(shutil.copy(fresh, self.directory))

        def named(number):
            return self.shots / f"20200101T000000Z-node-{number}-abcdef.stackshot"

        old = shutil.copy(fresh, named(1))
        shutil.copy(fresh, self.shots / "baseline.stackshot")
        named(2).write_text("notes")
        named(3).symlink_to(outside)
        named(4).mkdir()
        shutil.copy(fresh, named(4))
        os.mkfifo(named(5))
        if harness.IS_ROOT:
            os.chown(shutil.copy(fresh, named(6)), harness.NOBODY, -1)
        for path in {outside, *self.shots.rglob("*")} - {fresh}:
            os.utime(path, (1e9, 1e9), follow_symlinks=False)
        shutil.copy(fresh, named(7))
        before = set(self.shots.rglob("*"))
        self.snapshot(target, "--keep", "7d")
        self.assertEqual(before - set(self.shots.rglob("*")), {old})
        self.assertTrue(outside.exists())

    def test_damage_copies_and_jobs(self):
        for job in ("11", "12"):
            self.snapshot(self.start(self.program(f"job{job}"), env={"SLURM_JOB_ID": job}))
        self.snapshot(self.start(self.program("other"), env={}))
        shutil.copy(recordings(self.shots)[0], self.shots / "copy.stackshot")
        (self.shots / "damaged.stackshot").write_bytes(b"\x1f\x8b damaged")
        self.assertIn("damaged.stackshot", self.stackshot(self.shots).stderr)
        report = self.report(self.shots, self.shots)
        self.assertEqual((report["shots"], report["snapshots"]), (15, 3))
        self.assertEqual([(job["job"], job["name"]) for job in report["jobs"]],
                         [("11", "job11"), ("12", "job12"), ("other", "other")])
        self.assertIn("3 jobs are merged", " ".join(report["warnings"]))
        for job, name in (("12", "job12"), ("other", "other")):
            self.stackshot(self.shots, "--job", job, "-o", "picked.stackshot")
            picked = self.report("picked.stackshot")
            self.assertEqual((picked["shots"], [each["name"] for each in picked["processes"]]),
                             (5, [name]))
        self.assertIn("11, 12, other", self.stackshot(self.shots, "--job", 13, status=3).stderr)

    def test_many_files_are_read_as_a_few_are_and_early_ones_not_at_all(self):
        target = self.start(self.program())
        for _ in range(9):
            self.snapshot(target)
        paths = sorted(recordings(self.shots))
        paths[0].write_bytes(gzip.decompress(paths[0].read_bytes()).replace(b',"', b', "'))
        joined = self.directory / "joined.stackshot"
        joined.write_bytes(gzip.compress(paths[0].read_bytes()) +
                           b"".join(path.read_bytes() for path in paths[1:]))
        expected = self.report(joined)
        self.assertEqual(self.report(self.shots)["stacks"], expected["stacks"])
        paths[1].write_bytes(paths[1].read_bytes()[:-20])
        (self.shots / "damaged.stackshot").write_bytes(b"\x1f\x8b damaged")
        result = self.stackshot(self.shots, "--from", "-10m", "-f", "json")
        self.assertIn("damaged.stackshot", result.stderr)
        self.assertIn(f"{paths[1]} is cut short", " ".join(json.loads(result.stdout)["warnings"]))
        later = self.report(self.shots, "--from", "2100-01-01")
        self.assertNotIn("cut short", " ".join(later["warnings"]))

    def test_one_job_is_picked_out_of_a_run_that_saw_two(self):
        program = self.program()
        targets = [self.start(program, env={"SLURM_JOB_ID": job}) for job in ("11", "12")]
        self.stackshot("--name", self.name, *QUICK, "-o", f"{self.shots}/")
        self.stackshot(self.shots, "--job", 12, "-o", "picked.stackshot")
        self.assertEqual([each["pid"] for each in self.report("picked.stackshot")["processes"]],
                         [targets[1].pid])


class Prometheus(Periodic):
    def test_the_file_is_always_whole_and_follows_each_snapshot(self):
        harness.need_programs("promtool")
        target = self.start(self.program('a"b\\c\nd'))
        path = self.directory / "stackshot.prom"
        sampler = self.begin("-p", target.pid, "--every", "100ms", "-n", 5, "--max-overhead", 100,
                             "-o", path)
        harness.wait_until(path.exists, "the first snapshot")
        seen = set()
        while len(seen) < 3:
            text = path.read_text()
            self.assertRegex(text, r"\nstackshot_last_shot_timestamp_seconds\{.*\} [\d.]+\n\Z")
            self.assertRegex(text, r"\nstackshot_shots\{.*\} 5\n")
            seen.add(text)
        sampler.terminate()
        self.assertEqual(self.finish(sampler), ("", ""))
        self.assertIn(r'program="a\"b\\c\\x0ad"', text)
        check = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                               capture_output=True)
        self.assertEqual(check.returncode, 0, check.stderr)
        shares = re.findall(r'share_ratio\{.*category="(?!idle).*\} (.*)', text)
        self.assertAlmostEqual(sum(map(float, shares)), 1)


if __name__ == "__main__":
    harness.main()
