"""The polls and syscalls views and --origins, on real sockets, Open MPI and OpenMP."""
import json
import os
import shutil
import signal
import subprocess

import harness
import programs
from harness import installed_path as installed

FAST = ("-r", "200", "--max-overhead", "50")


def origin(descriptor):
    return [frame["function"] for frame in descriptor["origin"]]


def spinner_in(report, function):
    return next(row for row in report["polls"] if row["site"]["function"] == function)


class Case(harness.TestCase):
    def text(self, *arguments):
        """A report, unwrapped."""
        return " ".join(self.stackshot(*arguments).stdout.split())

    def await_recorded(self, pattern, call):
        """Waits until stackshot has written a spinner that has descriptors."""
        def found():
            paths = list(self.directory.glob(pattern))
            said = self.stackshot("-f", "json", "--show", "polls", *paths, status=None).stdout
            return paths and said and any(
                (row["site"]["call"] or "").lstrip("_") == call and row["descriptors"]
                for row in json.loads(said)["polls"])

        harness.wait_until(found, "a spinner is recorded")


class Polls(Case):
    def start_spinner(self, call, prefix=()):
        return self.start(*programs.private_network(), *prefix, harness.build("polls/spinner.c"),
                          call, cwd=harness.new_directory())

    def check_descriptors(self, report, words, unix_peers=harness.IS_ROOT):
        _, child, tcp, udp, tcp6 = map(int, words)
        row = spinner_in(report, "look")
        self.assertEqual(row["watched"], 9)
        peers = {item["description"].split(" -> ")[0].split(":[")[0]: item["peer_pid"]
                 for item in row["descriptors"]}
        self.assertEqual(peers, {
            f"tcp listener 127.0.0.1:{tcp}": None, f"tcp 127.0.0.1:{tcp}": child,
            f"tcp [::1]:{tcp6}": child, f"udp 127.0.0.1:{udp}": None, "pipe": child,
            "unix listener a socket": None, "eventfd": None, "timerfd": None,
            **({"unix": child} if unix_peers else {"unix socket": None})})
        return row

    def test_each_call_has_its_descriptors(self):
        for call in ("poll", "ppoll", "select", "epoll_wait"):
            with self.subTest(call):
                target = self.start_spinner(call)
                live = self.report("-p", target.pid, "-n", 80, *FAST, "--show", "polls")
                target.end()
                row = self.check_descriptors(live, target.words)
                self.assertEqual((row["site"]["call"], row["site"]["caller"]), (call, "main"))
                self.assertIn("timeout of 0", row["advice"])
                self.assertEqual(self.report("--show", "polls")["polls"], live["polls"])

    def test_without_root_in_another_namespace(self):
        user = harness.ordinary_user()
        target = self.start_spinner("poll", user)
        report = self.report("-p", target.pid, "-n", 40, *FAST, "--show", "polls", prefix=user)
        self.check_descriptors(report, target.words, unix_peers=False)

    def test_one_shot_is_enough(self):
        target = self.start_spinner("poll")
        report = harness.wait_until(
            lambda: (r := self.report("-p", target.pid, "-n", 1, "--show", "polls"))["polls"] and r,
            "a shot falls in poll")
        self.check_descriptors(report, target.words)

    def test_a_reused_number_is_never_misnamed(self):
        target = self.start(harness.build("polls/reuser.c"))
        report = self.report("-p", target.pid, "-n", 200, *FAST, "--show", "polls")
        row = spinner_in(report, "main")
        self.assertEqual(row["watched"], 1)
        self.assertLessEqual({item["kind"] for item in row["descriptors"]}, {"pipe"})

    def test_open_mpi_over_tcp(self):
        job = programs.MpiJob(self, "tcp", programs.build_mpi("mpi_late_sender.c", "tcp"))
        report = self.report("-p", ",".join(map(str, job.pids)), "-n", 100, *FAST, "--show",
                             "polls")
        row = spinner_in(report, "await_halo")
        self.assertEqual(row["site"]["call"], "MPI_Recv")
        self.assertEqual([process["rank"] for process in row["processes"]], [1])
        self.assertIn("poll", [call["syscall"] for call in row["calls"]])
        self.assertIn(("tcp", job.pids[0], 0), [(item["protocol"], item["peer_pid"],
                                                 item["peer_rank"]) for item in row["descriptors"]])
        text = self.text("--show", "polls")
        for part in ("mpi_yield_when_idle 1", "talk over TCP", "start with what rank 0 does",
                     f"rank 0 ({job.pids[0]})"):
            self.assertIn(part, text)
        self.assertRegex(self.text(), r"Leading spinner, .*MPI_Recv < await_halo .*through poll")
        self.assertNotIn("Load imbalance", self.text())

    def test_openmp_advice_fits_the_runtime(self):
        harness.need(len(os.sched_getaffinity(0)) > 1, "two CPUs")
        self.environment["OMP_WAIT_POLICY"] = "active"
        for compiler, setting in (("gcc", "GOMP_SPINCOUNT"), ("clang", "KMP_BLOCKTIME")):
            target = self.start(harness.build("polls/team.c", "-fopenmp", compiler=compiler))
            report = self.report("-p", target.pid, "-n", 20, *FAST, "--show", "polls")
            target.end()
            self.assertRegex(report["polls"][0]["advice"], f"OMP_WAIT_POLICY=passive.*{setting}")


class Origins(Case):
    def launch(self, *command, program=None):
        """Returns the report's file, and what was said on stderr."""
        result = subprocess.run(
            [*programs.private_network(), program or installed(), "--origins", *FAST, "--show",
             "polls", "-o", "report.json", "--", *command], env=self.environment, text=True,
            cwd=self.directory, stdin=subprocess.DEVNULL, capture_output=True,
            timeout=harness.PATIENCE, check=True)
        return json.loads((self.directory / "report.json").read_text()), result.stderr

    def record_spinner(self, *flags):
        run = self.spawn(*programs.private_network(), installed(), "--origins", *FAST, "-o",
                         "run.stackshot", "--", harness.build("polls/spinner.c", *flags), "poll",
                         cwd=self.directory)
        self.await_recorded("run.stackshot", "poll")
        run.end()

    def test_each_descriptor_has_its_maker(self):
        self.record_spinner()
        report = self.report("--show", "polls", "run.stackshot")
        makers = {tuple(origin(item)[:2]) for item in spinner_in(report, "look")["descriptors"]}
        self.assertEqual(makers, {("socket", "open_port"), ("socket", "dial"), *(
            (call, "make_descriptors")
            for call in ("accept", "accept4", "pipe", "eventfd", "timerfd_create"))})
        self.assertRegex(self.text("--show", "polls", "run.stackshot"),
                         r"made by: #0 socket .*#1 open_port \(spin")

    def test_it_says_when_it_cannot_apply(self):
        self.record_spinner("-static")
        self.assertIn("cannot apply to a static", self.text("--show", "polls", "run.stackshot"))
        alone = shutil.copy(harness.stackshot_path(), harness.new_directory())
        self.assertIn("is missing", self.launch("true", program=alone)[1])
        self.assertIn("launch it", self.stackshot("--origins", "-p", os.getpid(), status=2).stderr)

    def test_sanitized_and_musl_programs_run(self):
        for built in (harness.build("polls/spinner.c", "-fsanitize=address"),
                      harness.build("polls/spinner.c", compiler="musl-gcc")):
            self.directory = harness.new_directory()
            self.environment["ASAN_OPTIONS"] = "detect_leaks=0"
            self.assertNotIn("rror", self.launch(built, "poll", "1")[1])

    def test_the_program_keeps_its_manners_and_outlives_stackshot(self):
        run = self.spawn(installed(), "--origins", *FAST, "-o", "run.stackshot", "--",
                         harness.build("polls/manners.c"), cwd=self.directory)
        self.assertEqual(run.read_line(), "checked")
        self.await_recorded("run.stackshot", "poll")
        run.send_signal(signal.SIGKILL)
        run.wait()
        run.send_line()
        self.assertEqual(run.read_line(), "done")
        row = spinner_in(self.report("--show", "polls", "run.stackshot"), "main")
        self.assertEqual([origin(item)[:2] for item in row["descriptors"]],
                         [[], ["pipe2", "make_pipe"], []])
        self.assertIn("raw system call", row["origins"][0]["unknown_because"])

    def check_mpi(self, before, after):
        (self.directory / "out").mkdir()
        ours = [installed(), "--origins", "-q", *FAST, "-o", f"{self.directory}/out/", "--"]
        job = programs.MpiJob(self, "tcp", *(ours if after else []),
                              programs.build_mpi("mpi_late_sender.c", "tcp"),
                              prefix=ours if before else [])
        self.await_recorded("out/*.stackshot", "MPI_Recv")
        job.launcher.send_line()
        self.assertEqual(job.launcher.wait(harness.PATIENCE), 0)
        row = spinner_in(self.report("--show", "polls", "out"), "await_halo")
        listener = next(item for item in row["descriptors"] if item["listener"])
        self.assertEqual(origin(listener)[0], "socket")
        self.assertLessEqual({"PMPI_Init", "main"}, set(origin(listener)))
        self.assertIn(job.pids[0], [item["peer_pid"] for item in row["descriptors"]])

    def test_around_mpirun(self):
        self.check_mpi(before=True, after=False)

    def test_under_mpirun(self):
        self.check_mpi(before=False, after=True)


class Syscalls(Case):
    def sample(self, way, state=None):
        target = self.start(harness.build("polls/kernel_work.c"), way, cwd=self.directory)
        harness.wait_until(lambda: state in (None, harness.thread_states(target.pid)[target.pid]),
                           "it blocks")
        report = self.report("-p", target.pid, "-n", 60, *FAST, "--show", "syscalls")
        target.end()
        self.assertEqual(self.report("--show", "syscalls")["syscalls"], report["syscalls"])
        return report

    def test_a_file_is_written_while_another_thread_idles(self):
        report = self.sample("file")
        call, idle = report["syscalls"][0], report["idle_syscalls"][0]
        self.assertEqual((call["call"], call["sites"][0]["site"]["function"]),
                         ("pwrite64", "save_state"))
        self.assertEqual(call["sites"][0]["descriptor"]["name"], str(self.directory / "saved"))
        self.assertEqual(call["running"]["samples"] + call["blocked"]["samples"],
                         call["share"]["samples"])
        self.assertEqual((idle["call"], idle["sites"][0]["descriptor"]["kind"]), ("read", "pipe"))
        self.assertAlmostEqual(idle["share"]["fraction"], 0.5, delta=0.1)
        self.assertRegex(self.text(), r"Leading call, .*pwrite64, .*save_state .*/saved\.")

    def test_a_full_socket_blocks(self):
        call = self.sample("socket", "S")["syscalls"][0]
        self.assertGreater(call["blocked"]["fraction"], 0.9)
        self.assertRegex(call["sites"][0]["description"], r"^unix socket:\[\d+\], to itself$")

    def test_page_faults(self):
        report = self.sample("faults")
        call = next(row for row in report["syscalls"] if row["call"] == "page-fault")
        self.assertEqual(call["sites"][0]["site"]["function"], "touch_pages")
        self.assertGreater(report["page_faults"][0]["minor"], 256)

    def test_an_uninterruptible_wait_has_its_wchan(self):
        wait = self.sample("vfork", "D")["uninterruptible"][0]
        self.assertEqual(wait["call"], "vfork")
        self.assertRegex(wait["wchan"], "clone|fork|completion")
        self.assertEqual(wait["share"]["fraction"], 1)


if __name__ == "__main__":
    harness.main()
