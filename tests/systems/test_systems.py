"""stackshot against other C libraries, in a container's image, and as an old compiler builds it.

Run by `.ci/run systems`, on what contrib/install-systems.sh installs.
"""
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import harness
import programs
from unwinding import CHAIN, UnwindCase

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
SYSTEMS = Path(os.environ.get("STACKSHOT_SYSTEMS", CACHE / "stackshot/systems"))

ON_EVERY_GLIBC = {
    "test_real_waits": ["Waits.test_glibc"],
    "test_locks": ["Locks.test_every_kind_live_and_from_a_recording",
                   "Locks.test_the_holder_is_followed_as_the_lock_changes_hands",
                   "Locks.test_a_spinlock", "Locks.test_a_shared_mutex_is_one_lock"],
    "test_unwind": ["Stacks.test_signal_handler", "Stacks.test_fibre", "Layout.test_vdso"],
    "test_lock_counts": ["Manners.test_the_program_computes_the_same"],
    "test_polls": ["Origins.test_each_descriptor_has_its_maker"],
}


def installed(name):
    harness.need((SYSTEMS / name / "installed").exists(), "contrib/install-systems.sh")
    return SYSTEMS / name


def sysroot(version):
    root = installed(f"glibc-{version}")
    return next(root.glob("*/sysroot"), root)


def glibc_flags(version):
    """What makes gcc build a program that is linked to that glibc, and loads it."""
    root = sysroot(version)
    loader = next(root.glob("**/ld-linux-x86-64.so.2"))
    libraries = next(root.glob("**/libc.so.6")).parent
    start_files = next(root.glob("**/crt1.o")).parent
    return [f"--sysroot={root}", f"-B{start_files}", f"-L{start_files}",
            *(["-DSECCOMP_RET_KILL_PROCESS=SECCOMP_RET_KILL"] if version == "2.17" else []),
            f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath,{libraries}"]


def run_suites(suites, **environment):
    for suite, tests in suites.items():
        programs.quietly("env", *(f"{name}={value}" for name, value in environment.items()),
                         sys.executable, "-B", harness.ROOT / "tests/e2e" / f"{suite}.py", *tests)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Glibc(harness.TestCase):
    def check(self, version):
        flags = shlex.join(glibc_flags(version))
        script(self.directory / "gcc", f'exec {shutil.which("gcc")} {flags} "$@" -ldl -lrt')
        said = subprocess.check_output([harness.build("systems/version.c", *glibc_flags(version))])
        self.assertEqual(said.decode(), version)
        run_suites(ON_EVERY_GLIBC, PATH=f"{self.directory}:{os.environ['PATH']}")

    def test_2_17(self):
        self.check("2.17")

    def test_2_28(self):
        self.check("2.28")

    def test_2_41(self):
        self.check("2.41")


if __name__ == "__main__":
    harness.main()
