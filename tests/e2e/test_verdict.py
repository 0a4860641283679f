"""Programs with a planted cause, which the verdict must lead with, and healthy ones."""
import json
import time

import harness

SCREEN = 24
# These are true of a crowded machine, whatever was planted.
OF_THE_MACHINE = ("cpu-starved", "throttled")


class Verdict(harness.TestCase):
    def begin(self, source, scenario, **variables):
        program = harness.build(f"causes/{source}", "-fopenmp")
        self.target = self.start(program, scenario, cwd=self.directory,
                                 env={**self.environment, "OMP_NUM_THREADS": "2", **variables})

    def sample(self, *arguments, seconds=1.2):
        self.result = self.report("-p", self.target.pid, "-d", seconds, "-r", 100,
                                  "--max-overhead", 20, *arguments)

    def causes(self):
        self.screen = self.stackshot().stdout
        self.assertLessEqual(len(self.screen.split("\nwarning:")[0].strip().split("\n")), SCREEN,
                             self.screen)
        return [cause for cause in self.result["verdict"] if cause["kind"] not in OF_THE_MACHINE]

    def check(self, causes, kind, *words):
        self.assertEqual([cause["kind"] for cause in causes[:1]], [kind], self.screen)
        for word in words:
            self.assertRegex(causes[0]["text"], word)
        self.assertIn(self.result["verdict"][0]["text"], " ".join(self.screen.split()))
        return causes[0]

    def leads(self, source, scenario, kind, *words, show="summary", **variables):
        self.begin(source, scenario, **variables)
        self.sample("--show", show)
        self.target.end()
        return self.check(self.causes(), kind, *words)

    def is_healthy(self, source, scenario, *words):
        self.begin(source, scenario)
        self.sample()
        self.target.end()
        causes = self.causes()
        self.check(causes, "compute", *words)
        self.assertLessEqual(len(causes), 1, self.screen)


class Waits(Verdict):
    def test_a_slow_backend(self):
        cause = self.leads("waiting.c", "backend", "wait", r"^6 threads \(serve\)",
                           r"reply from .*127.0.0.1:\d+.* ask_backend \(waiting.c:\d+\)",
                           show="waits")
        self.assertGreater(cause["share"]["fraction"], 0.8)
        first = self.result["waits"][0]
        self.assertEqual((first["site"]["function"], first["purpose"]), ("ask_backend", "reply"))
        dormant = {wait["pool"]: round(wait["threads"]) for wait in self.result["dormant_waits"]}
        self.assertEqual(dormant, {"spare_worker": 3, "main": 1})
        self.assertNotIn("spare_worker", [wait["pool"] for wait in self.result["waits"]])

    def test_a_thread_and_a_connection_for_each_request(self):
        harness.need_programs("/usr/bin/python3")
        self.target = self.start("/usr/bin/python3", harness.TARGETS / "causes/per_request.py")
        self.sample(seconds=2)
        self.target.end()
        cause = self.check(self.causes(), "wait", r"^\d threads \(forward\)",
                           r"for (a reply|input).* ask \(per_request.py:\d+\) < forward")
        self.assertGreater(cause["share"]["fraction"], 0.6)

    def test_a_few_at_a_time(self):
        self.leads("waiting.c", "gate", "wait", r"admit \(waiting.c.* past it .* ask_backend")

    def test_a_stage_that_waits(self):
        self.leads("waiting.c", "pipeline", "wait",
                   r"enrich_remotely .* Before it, .* decode\. After it, .* encode\.")

    def test_a_sleep_in_a_loop(self):
        self.leads("waiting.c", "sleeper", "wait", "sleeps .* retry_later")

    def test_a_slow_reader(self):
        self.leads("waiting.c", "slow-reader", "wait", "to read, in write < write_log")

    def test_a_holder_that_waits(self):
        self.leads("waiting.c", "convoy", "lock",
                   "replicate .* journal_lock .* holder itself waits for a reply .* ask_backend")

    def test_a_hang_beside_a_timer(self):
        self.leads("waiting.c", "hang", "hang", "2 threads wait for a reply.* await_answer")
        self.assertIn("queue_take", self.screen)

    def test_a_wrapper_hides_no_hang(self):
        program = harness.build("causes/waiting.c", "-fopenmp")
        self.target = self.start("timeout", "1h", program, "hang")
        self.sample("--children", "--show", "waits")
        self.check(self.causes(), "hang", "2 threads wait for a reply.* await_answer.* queue_take")
        self.assertEqual([wait["purpose"] for wait in self.result["dormant_waits"]
                          if wait["program"] == "timeout"], ["child"])

    def test_a_stall(self):
        self.begin("waiting.c", "stall")
        recording = self.directory / "run.stackshot"
        sampler = self.spawn(harness.stackshot_path(), "-q", "-p", self.target.pid, "-d", 3,
                             "-r", 100, "--max-overhead", 20, "-o", recording)
        began = time.time()
        harness.wait_until(lambda: time.time() > began + 1.5, "the middle of the run")
        self.target.send_line()
        self.assertEqual(sampler.wait(harness.PATIENCE), 0)
        self.result = self.report(recording, "--show", "stalls")
        self.check(self.causes(), "stall", "4 threads .* look_up .* holder was in .*checkpoint")
        self.assertAlmostEqual(self.result["stalls"][0]["duration_s"], 0.4, delta=0.15)
        self.assertAlmostEqual(self.result["stalls"][0]["since_unix_s"], began + 1.5, delta=1.5)


class WallClock(Verdict):
    def serial_share_since(self):
        """By the target's own clock, since the last call."""
        self.target.send_line()
        return float(self.target.read_line())

    def test_serial_code_at_any_number_of_threads(self):
        for threads, policy in ((2, "active"), (8, "passive"), (32, "passive")):
            self.begin("working.c", "omp-serial", OMP_NUM_THREADS=str(threads),
                       OMP_WAIT_POLICY=policy)
            self.serial_share_since()
            self.sample(seconds=2)
            truth = self.serial_share_since()
            self.target.end()
            share = self.check(self.causes(), "serial", r"prepare \(")["share"]
            self.assertAlmostEqual(share["fraction"], truth, delta=share["high"] - share["low"])

    def test_serial_code_that_leaves_its_team_almost_nothing(self):
        self.begin("working.c", "omp-mostly-serial")
        self.sample("-n", 300, seconds=10)
        self.check(self.causes(), "serial", r"\bprepare\b")

    def test_an_uneven_region_whether_threads_spin_or_sleep(self):
        for policy in ("active", "passive"):
            # Unbound, a crowded machine may put both on one CPU, which would then be the cause.
            self.leads("working.c", "omp-uneven", "imbalance", r"region solve._omp_fn.0 .* kernel",
                       show="wall", OMP_WAIT_POLICY=policy, OMP_PROC_BIND="spread")
            self.assertAlmostEqual(self.result["regions"][0]["imbalance"]["fraction"], 0.45,
                                   delta=0.15)

    def test_uneven_work_between_barriers(self):
        self.leads("working.c", "barrier-uneven", "imbalance", "barrier in stepper .* 3 threads")

    def test_serial_code_between_joins(self):
        self.leads("working.c", "join-serial", "serial", r"prepare \(")

    def test_a_stage_that_computes(self):
        self.leads("working.c", "slow-stage", "serial", r"\(pack\).* prepare\..* parse\..* store\.")


class Categories(Verdict):
    def test_a_hot_lock(self):
        self.leads("working.c", "hot-lock", "lock", r"audit \(working.c.* ledger_lock")

    def test_a_spinner(self):
        self.leads("working.c", "spinner", "spin", "await_flag")

    def test_many_small_files_are_one_directory(self):
        self.leads("working.c", "small-files", "io", f"save_piece .* files in {self.directory}/",
                   show="syscalls")
        self.assertLessEqual(len(self.result["syscalls"][0]["sites"]), 2)

    def test_too_few_shots(self):
        self.begin("working.c", "hot-lock")
        result = json.loads(self.stackshot("-n", 3, "-f", "json", self.target.pid).stdout)
        self.assertIn("too-few-samples", [cause["kind"] for cause in result["verdict"]])


class Healthy(Verdict):
    def test_one_thread(self):
        self.is_healthy("working.c", "one-thread", r"on 1 thread: .* kernel")

    def test_an_even_region(self):
        self.is_healthy("working.c", "omp-even")

    def test_a_pool_that_is_kept_fed(self):
        self.is_healthy("working.c", "fed-pool")

    def test_a_server_with_time_to_spare(self):
        self.is_healthy("waiting.c", "calm-server", "time to spare")

    def test_a_server_without_clients(self):
        self.leads("waiting.c", "idle-server", "idle", "requests on 127.0.0.1")

    def test_a_server_on_a_socketpair_awaits_no_reply(self):
        self.leads("waiting.c", "idle-pair", "idle", "requests")


if __name__ == "__main__":
    harness.main()
