"""Where results go, what a failure spares, and reading recordings back."""
import json
import os
import subprocess
import time

import harness
import programs
from terminal import Terminal


class Outputs(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.pid = self.start(harness.build("signal_echo.c")).pid
        self.quick = ("-n", 5, "-r", 500, self.pid)

    def sample(self, *arguments, **options):
        return self.stackshot(*self.quick, *arguments, **options)

    def files(self):
        return sorted(set(os.listdir(self.directory)) - {"state"})

    def test_recording_reads_back_to_the_same_reports(self):
        busy = self.start(harness.build("one_mutex.c"), 2)
        names = {"r.txt": "text", "r.json": "json", "r.folded": "folded"}
        live = self.sample(busy.pid, "-or.stackshot", *(f"-o{name}" for name in names))
        busy.end()
        self.assertEqual(live.stdout, "")
        for name, form in names.items():
            self.assertEqual(self.stackshot("r.stackshot", "-f", form).stdout,
                             (self.directory / name).read_text())
        self.assertEqual(self.files(), sorted([*names, "r.stackshot"]))

    def test_stdout_gets_what_no_file_takes(self):
        self.assertEqual(json.loads(self.sample("-f", "json", "-oa.stackshot").stdout)["shots"], 5)
        self.assertEqual(self.sample("-f", "json", "-o", "plain").stdout, "")
        self.assertEqual(json.loads((self.directory / "plain").read_text())["shots"], 5)
        self.assertRegex(self.sample("--fraction", "idle", "-ob.stackshot").stdout, r"^100\.0% ")

    def test_recording_through_a_pipe(self):
        recording = self.sample("-f", "recording", text=False).stdout
        self.assertEqual(self.report("-", input=recording, text=False)["shots"], 5)

    def test_directory_gathers_recordings(self):
        for _ in range(2):
            result = self.sample("-o", "deep/shots/")
            self.assertEqual(result.stdout + result.stderr, "")
        shots = self.directory / "deep" / "shots"
        first, _ = shots.iterdir()
        (shots / "damaged.stackshot").write_text("prose")
        result = self.stackshot(shots, first, "-f", "json", "-o", "merged.stackshot")
        self.assertEqual(json.loads(result.stdout)["shots"], 10)
        self.assertIn("damaged.stackshot", result.stderr)
        self.assertEqual(self.report("merged.stackshot")["shots"], 10)
        self.assertIn("no recording", self.stackshot("deep", status=1).stderr)

    def test_devices_fifos_and_links(self):
        self.assertIn("5 shots", self.sample("-o", "/dev/stdout", "-o", "/dev/null").stdout)
        os.mkfifo(self.directory / "fifo.json")
        reader = self.spawn("cat", self.directory / "fifo.json")
        link, real = self.directory / "link.json", self.directory / "real"
        link.symlink_to("real")
        self.sample("-o", "fifo.json", "-o", link)
        self.assertEqual(reader.stdout.read(), real.read_bytes())
        real.chmod(0o640)
        self.sample("-o", link)
        self.assertTrue(link.is_symlink())
        self.assertEqual(real.stat().st_mode & 0o777, 0o640)

    def test_unwritable_output_is_found_before_launching(self):
        result = self.stackshot("-oa.stackshot", "-oabsent/x.json", "--", "touch", "ran", status=1)
        self.assertIn("absent/x.json", result.stderr)
        self.assertEqual(self.files(), [])

    def test_input_is_not_clobbered(self):
        self.sample("-o", "a.stackshot")
        (self.directory / "link.json").symlink_to("a.stackshot")
        for words in ("a.stackshot -o a.stackshot", ". -o link.json", "-o a.stackshot"):
            self.assertIn("is an input", self.stackshot(*words.split(), status=2).stderr)
        self.assertEqual(self.report("a.stackshot")["shots"], 5)

    def test_no_other_input_is_clobbered(self):
        text = "#!/bin/sh\n"
        path = self.directory / "r.txt"
        path.write_text(text)
        path.chmod(0o755)
        self.sample("-o", "a.stackshot")
        os.link(self.directory / "a.stackshot", self.directory / "a.prom")
        for words in (f"--rules r.txt -o r.txt {self.pid}", "--rules r.txt -o ./r.txt a.stackshot",
                      "--rules r.txt -o r.txt", "--rules r.txt -o r.txt --job 1",
                      "--rules r.txt -o r.txt --every 1s -- true",
                      "--rules r.txt -o r.txt -f prometheus --every 1s -- true",
                      "--diff a.stackshot -o a.prom --every 1s -- true", "-o r.txt -- ./r.txt"):
            self.assertIn("is an input", self.stackshot(*words.split(), status=2).stderr)
        with path.open() as stdin:
            self.stackshot("-o", "r.txt", "--", "cat", stdin=stdin, status=2)
        self.assertEqual(path.read_text(), text)

    def test_a_run_without_shots_replaces_nothing(self):
        names = ("a.stackshot", "a.txt", "a.prom")
        outputs = [f"-o{name}" for name in names]
        self.sample(*outputs)
        before = [(self.directory / name).read_bytes() for name in names]
        # The first shot comes too late for nearly every such run.
        for more in ([], ["--every", "1h"]):
            for _ in range(200):
                result = self.stackshot(*outputs, *more, "--", "true")
                if "no shot" in result.stderr:
                    break
                self.sample(*outputs)
                before = [(self.directory / name).read_bytes() for name in names]
            self.assertEqual(result.stderr.count("no shot was taken"), len(names))
            self.assertEqual([(self.directory / name).read_bytes() for name in names], before)
            self.assertEqual(self.files(), sorted(names))
            self.assertEqual(self.report()["shots"], 5)

    def test_full_disk_spares_the_other_outputs(self):
        for name in ("full.stackshot", "full.json"):
            (self.directory / name).symlink_to("/dev/full")
            result = self.sample("-o", name, "-o", "good.stackshot", "-f", "text", status=1)
            self.assertIn("No space left", result.stderr)
            self.assertIn("5 shots", result.stdout)
            self.assertEqual(self.report("good.stackshot")["shots"], 5)

    def test_size_limit_spares_the_old_files(self):
        old = [self.directory / name for name in ("old.json", "old.stackshot")]
        for path in old:
            path.write_text("precious")
            result = self.sample("-o", path, prefix=["prlimit", "--fsize=400"], status=1)
            self.assertIn("File too large", result.stderr)
            self.assertEqual(path.read_text(), "precious")
        partial, = self.directory.glob("*.partial")
        self.assertIn(f"can be read from {partial}", result.stderr)

    def test_closed_pipe(self):
        for form in ("text", "recording"):
            reading, writing = os.pipe()
            os.close(reading)
            sampler = self.spawn(harness.stackshot_path(), *self.quick, "-f", form, stdout=writing,
                                 stderr=subprocess.PIPE)
            os.close(writing)
            # A report cut short by head is no news, but a lost recording is.
            self.assertEqual(b"Broken pipe" in sampler.stderr.read(), form == "recording")
            self.assertEqual(sampler.wait(), 1)

    def test_kill_leaves_what_was_recorded(self):
        new, old = self.directory / "new.stackshot", self.directory / "old.stackshot"
        old.write_text("precious")
        sampler = self.spawn(harness.stackshot_path(), "-d", "1h", self.pid, "-o", new, "-o", old,
                             stderr=subprocess.STDOUT)
        partial = self.directory / sampler.read_line().split()[-1]
        header = harness.wait_until(lambda: partial.stat().st_size, "the header is written")
        harness.wait_until(lambda: partial.stat().st_size > header, "shots are written")
        sampler.end()
        self.assertEqual(old.read_text(), "precious")
        for inputs in ([new], [partial], []):
            self.assertGreater(self.report(*inputs)["shots"], 0)

    def test_terminal_gets_no_binary_but_a_hint(self):
        refused = Terminal(self, *self.quick, "-f", "recording")
        self.assertEqual(refused.finish(), 2)
        self.assertIn("binary", refused.screen)
        Terminal(self, *self.quick, "-o", "x.stackshot").expect("run: stackshot x.stackshot")


class Sharing(harness.TestCase):
    """Runs that are given one file."""

    def start_run(self, *outputs):
        """Returns a run that has begun to record, and its target's pid."""
        shots = harness.new_directory()
        pid = self.start(harness.build("signal_echo.c")).pid
        run = self.spawn(harness.stackshot_path(), "-q", "-d", "1h", pid, "-o", shots, *outputs,
                         cwd=self.directory, stderr=subprocess.PIPE)
        harness.wait_until(lambda: harness.begun_recordings(shots), "it records")
        return run, pid

    def finish(self, run):
        run.terminate()
        self.assertEqual(run.wait(harness.PATIENCE), 0)
        return run.stderr.read().decode()

    def pids(self, report):
        return sorted(process["pid"] for process in report["processes"])

    def reports(self):
        return [json.loads(path.read_text()) for path in self.directory.glob("r*.json")]

    def test_runs_that_overlap_all_survive(self):
        for order in ((0, 1, 2), (2, 1, 0), (1, 0, 2)):
            for earlier_file in (False, True):
                self.directory = harness.new_directory()
                if earlier_file:
                    self.stackshot("-n", 1, os.getpid(), "-or.stackshot", "-or.json")
                runs, pids = zip(*(self.start_run("-or.stackshot", "-or.json") for _ in order))
                said = "".join(self.finish(runs[i]) for i in order)
                self.assertEqual(self.pids(self.report("r.stackshot")), sorted(pids))
                self.assertEqual(sorted(self.pids(report)[0] for report in self.reports()),
                                 sorted(pids))
                others = set(os.listdir(self.directory)) - {"r.stackshot", "r.json"}
                self.assertEqual([name in said for name in others], [True, True])

    def test_many_that_end_at_once(self):
        runs, pids = zip(*(self.start_run("-or.stackshot", "-or.json") for _ in range(12)))
        for run in runs:
            run.terminate()
        self.assertEqual({run.wait(harness.PATIENCE) for run in runs}, {0})
        self.assertEqual(self.pids(self.report("r.stackshot")), sorted(pids))
        self.assertEqual(len(self.reports()), len(runs))

    def test_ranks_that_do_not_overlap_and_then_the_next_job(self):
        in_turn = 'until mkdir turn 2>&-; do sleep 0.01; done; "$@"; rmdir turn'
        for _ in range(2):
            job = programs.MpiJob(self, "tcp", "sh", "-c", in_turn, "sh", harness.stackshot_path(),
                                  "-o", "r.stackshot", "--", "sleep", 0.2, ready=False,
                                  cwd=self.directory, stderr=subprocess.STDOUT)
            self.assertEqual(job.launcher.stdout.read(), b"")
            self.assertEqual(job.launcher.wait(), 0)
            processes = self.report("r.stackshot")["processes"]
            self.assertEqual(sorted(process["rank"] for process in processes), [0, 1])

    def test_a_lock_that_was_left_behind_loses_nothing(self):
        lock = self.directory / ".r.json.stackshot-lock"
        for age, reports in ((60, 1), (3600, 2)):
            lock.touch()
            os.utime(lock, (time.time() - age,) * 2)
            self.stackshot("-n", 1, os.getpid(), "-or.json")
            self.assertEqual(len(self.reports()), reports)
        self.assertFalse(lock.exists())


if __name__ == "__main__":
    harness.main()
