"""Runs in the guest: guest.py [--static] TEST..., where each is SUITE[.CLASS[.METHOD]].

The suites are those of tests/e2e and of this folder, unchanged but that the host compiles.
"""
import functools
import json
import sys
import time
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "e2e"))
import harness  # noqa: E402


@functools.lru_cache(maxsize=None)
def port():
    return open(harness.wait_until(lambda: next(Path("/dev").glob("vport*"), None),
                                   "the host's port appears"), "r+b", buffering=0)


def ask(request, data=b""):
    data = memoryview(json.dumps(request).encode() + b"\n" + data)
    while data:
        data = data[port().write(data):]
    size, answer = int(port().readline()), bytearray()
    while len(answer) < size:
        answer += port().read(size - len(answer))
    return answer


def save(path):
    """Hands a file to the host."""
    data = path.read_bytes()
    ask({"save": path.name, "size": len(data)}, data)


def compile_on_host(command, output, static):
    compiler, *arguments = map(str, command)
    assert compiler == "gcc", f"the host has no {compiler} for this guest"
    if static and "-shared" not in arguments:
        arguments.append("-static")
    program = ask({"compile": arguments})
    assert program, f"the host could not compile {arguments}"
    output.write_bytes(program)
    output.chmod(0o755)


class PromptResult(unittest.TextTestResult):
    """Tells of each test as it ends, since a guest that runs out of time is just switched off."""

    def startTest(self, test):
        self.began = time.monotonic()
        self.told = len(self.errors), len(self.failures)
        super().startTest(test)

    def stopTest(self, test):
        super().stopTest(test)
        self.stream.writeln(f"  took {time.monotonic() - self.began:.1f} s")
        self.printErrorList("ERROR", self.errors[self.told[0]:])
        self.printErrorList("FAIL", self.failures[self.told[1]:])

    def printErrors(self):
        pass


if __name__ == "__main__":
    sys.modules["guest"] = sys.modules[__name__]  # the port can be opened only once
    harness.run_compiler = functools.partial(compile_on_host, static="--static" in sys.argv)
    tests = unittest.defaultTestLoader.loadTestsFromNames(
        [name for name in sys.argv[1:] if name != "--static"])
    result = unittest.TextTestRunner(verbosity=2, descriptions=False,
                                     resultclass=PromptResult).run(tests)
    sys.exit(0 if result.wasSuccessful() and result.testsRun else 1)
