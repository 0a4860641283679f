"""run.py [MACHINE [SCRIPT]]: runs the tests of every emulated machine at once, or of one.

A shell script takes the place of its tests; in that, `suites TEST...` runs those named. The first
run builds for aarch64 and unpacks the guests, in build-vm or $STACKSHOT_VM. The x86-64 guest gets
the static stackshot of build or $STACKSHOT_BUILD.
"""
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import CACHE, ROOT, Machine

BUILD = Path(os.environ.get("STACKSHOT_BUILD", ROOT / "build")).resolve()
CROSS = CACHE / "aarch64"
OUTPUTS = CACHE / "outputs"
SECONDS = int(os.environ.get("VM_SECONDS", 1200))
PRELUDE = f'set -e; suites() {{ python3 -B {ROOT}/tests/vm/guest.py "$@"; }}\n'


def aarch64():
    subprocess.run([ROOT / "contrib" / "cross-build.sh", "aarch64", CROSS, "-DSTACKSHOT_WERROR=ON",
                    "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1"], check=True, stdout=subprocess.DEVNULL)
    return Machine("bookworm", "arm64", "linux-image-cloud-arm64", CROSS,
                   (CROSS / "bin" / "aarch64-linux-gnu-gcc", "-mbranch-protection=standard"))


def linux_5_10():
    folder = CACHE / "x86_64"
    shutil.copytree(BUILD / "lib", folder / "lib", dirs_exist_ok=True)
    shutil.copy(BUILD / "packaging" / "stackshot", folder)
    return Machine("bullseye", "amd64", "linux-image-cloud-amd64", folder, ("gcc",))


def essence(report):
    return (sorted((stack["category"], stack["kind"], stack["complete"], stack["samples"],
                    [(frame["function"], frame["line"]) for frame in stack["frames"]])
                   for stack in report["stacks"]),
            [(lock["name"], [hold["tid"] for hold in lock["holders"]]) for lock in report["locks"]],
            [sorted(row["threads"]) for row in report["deadlocks"] + report["possible_deadlocks"]])


def reads_alike(file, guests_report):
    """Whether the host reports on a file of the guest's as the guest has."""
    theirs = essence(json.loads((OUTPUTS / guests_report).read_text()))
    ours = essence(json.loads(subprocess.check_output(
        [BUILD / "stackshot", "-f", "json", file], cwd=OUTPUTS)))
    print(f"The host reads {file} " + ("alike" if ours == theirs else f"as {ours}, not {theirs}"))
    return ours == theirs


def passes_on_host(suite):
    environment = {**os.environ, "STACKSHOT_BUILD": str(BUILD), "GUEST_OUTPUTS": str(OUTPUTS),
                   "PYTHONPATH": str(ROOT / "tests" / "e2e")}
    return not subprocess.call([sys.executable, "-B", Path(__file__).with_name(suite)],
                               env=environment)


def run(name, script=None):
    machine = MACHINES[name]()
    machine.unpack()
    own_tests = Path(__file__).with_name(f"{name}.sh").read_text()
    passed = machine.run(PRELUDE + (script or own_tests), OUTPUTS, SECONDS, f"{name}: ")
    if passed and name == "aarch64" and not script:
        passed = (reads_alike("locks.stackshot", "locks.json") and reads_alike("core", "core.json")
                  and passes_on_host("test_foreign_core.py"))
    print(f"{name}: {'passed' if passed else 'FAILED'}")
    return passed


MACHINES = {"aarch64": aarch64, "linux-5.10": linux_5_10}

if __name__ == "__main__":
    if len(sys.argv) > 3 or not set(sys.argv[1:2]) <= set(MACHINES):
        sys.exit(f"{__doc__}The machines are {' and '.join(MACHINES)}.")
    OUTPUTS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        results = [run(*sys.argv[1:])] if sys.argv[1:] else list(pool.map(run, MACHINES))
    sys.exit(not all(results))
