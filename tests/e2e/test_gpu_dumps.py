"""GPU stacks as gdb prints them. The dump is made up, in the shapes of public bug reports."""
import harness

# By the thread's name: its category and kind, and the call that `step` made.
EXPECTED = {
    "cuda-copy": ("spin/gpu", "cudaMemcpyAsync"),
    "cuda-blocking": ("spin/gpu-asleep", "cudaEventSynchronize"),
    "cuda-static": ("spin/gpu", "cudaDeviceSynchronize"),
    "cuda-launch": ("user/gpu-launch", "cudaLaunchKernel"),
    "cuda-lock": ("lock/rwlock", "cudaLaunchKernel"),
    "cuda-EvtHandlr": ("idle/driver", None),
    "nccl-destroy": ("spin/collective", "ncclCommDestroy"),
    "nccl-proxy": ("idle/nccl", None),
    "nccl-stripped": ("idle/nccl", None),
    "pt_nccl_watchdg": ("idle/nccl", None),
    "hip-spinning": ("spin/gpu", "hipStreamSynchronize"),
    "hsa-ioctl": ("spin/gpu", "hipDeviceSynchronize"),
    "hsa-events": ("idle/driver", None),
    "level-zero": ("spin/gpu", "zeCommandListHostSynchronize"),
    "intel-gem": ("idle/driver", None),
    "gloo": ("spin/collective-asleep", "gloo::transport::tcp::UnboundBuffer::waitRecv"),
}


class Dump(harness.TestCase):
    def test_each_thread(self):
        report = self.report(harness.ROOT / "tests" / "dumps" / "gpus.txt", "--show", "stacks")
        found = {thread["name"]: (f"{stack['category']}/{stack['kind']}",
                                  stack["site"]["call"] if stack["site"]["function"] == "step"
                                  else None)
                 for stack in report["stacks"] for thread in stack["threads"]}
        self.maxDiff = None
        self.assertEqual(found, EXPECTED)


if __name__ == "__main__":
    harness.main()
