"""Waits for a device, on the real OpenCL of PoCL."""
import harness

QUICK = ["-r", 200, "--max-overhead", 50, "-n", 300]


class PoCL(harness.TestCase):
    def sample(self, mode):
        self.environment.update(POCL_CACHE_DIR=str(harness.SCRATCH / "pocl"),
                                POCL_MAX_PTHREAD_COUNT="1")
        program = self.start(harness.build("training/opencl.c", "-lOpenCL"), mode)
        program.send_line()
        program.read_line()
        report = self.report("-p", program.pid, *QUICK)
        program.send_line()
        return report, float(program.read_line())

    def check_waiting(self, mode, call):
        report, truth = self.sample(mode)
        cause = report["verdict"][0]
        self.assertEqual((cause["kind"], cause["limit"]), ("gpu", "gpu"))
        self.assertEqual((cause["site"]["call"], cause["site"]["function"]), (call, "run_step"))
        self.assertAlmostEqual(cause["share"]["fraction"], truth, delta=0.1)
        # The device's own thread is busy all the while, and is in no share.
        spin = self.report("--fraction", "spin/gpu-asleep")["fraction"]
        self.assertAlmostEqual(spin["fraction"], truth, delta=0.15)
        self.assertIn("waiting for the GPU", self.stackshot().stdout)

    def test_a_wait_in_finish(self):
        self.check_waiting("finish", "clFinish")

    def test_a_wait_in_a_blocking_read(self):
        self.check_waiting("read", "clEnqueueReadBuffer")

    def test_a_device_that_waits_for_its_host(self):
        cause = self.sample("host")[0]["verdict"][0]
        self.assertEqual((cause["kind"], cause["limit"]), ("gpu", "host"))
        self.assertEqual(cause["site"]["function"], "prepare_batch")


if __name__ == "__main__":
    harness.main()
