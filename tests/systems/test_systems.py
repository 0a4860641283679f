"""stackshot against other C libraries, in a container's image, and as an old compiler builds it.

Run by `.ci/run systems`, on what contrib/install-systems.sh installs.
"""
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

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
WITH_THE_OLD_BUILD = {
    "test_locks": ["Locks.test_every_kind_live_and_from_a_recording",
                   "Locks.test_a_rust_lock_names_no_holder"],
    "test_unwind": ["Stacks.test_signal_handler", "Layout.test_musl"],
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
    libgcc = installed("glibc-2.28") / "lib"  # which pthread_cancel loads
    return [f"--sysroot={root}", f"-B{start_files}", f"-L{start_files}",
            *(["-DSECCOMP_RET_KILL_PROCESS=SECCOMP_RET_KILL"] if version == "2.17" else []),
            f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath,{libraries}:{libgcc}"]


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


class Apptainer(UnwindCase):
    """Without privileges, the image is a FUSE mount of the container's own user namespace."""

    def setUp(self):
        super().setUp()
        harness.need(os.access("/dev/fuse", os.R_OK | os.W_OK), "access to /dev/fuse")
        self.environment.update(PATH=f"{installed('apptainer')}/bin:{os.environ['PATH']}",
                                HOME=str(self.directory))
        root = self.directory / "root"
        for folder in ("bin", "dev", "etc", "proc", "sys", "tmp"):
            (root / folder).mkdir(parents=True)
        shutil.copy(harness.build("unwind/chain.c"), root / "bin")
        shutil.copy("/bin/sh", root / "bin")
        for word in subprocess.check_output(["ldd", "/bin/sh"], text=True).split():
            if word.startswith("/"):
                programs.quietly("cp", "--parents", word, root)
        self.image = self.directory / "image.sif"
        subprocess.run([*programs.private_network(), "apptainer", "-s", "build", self.image, root],
                       env=self.environment, check=True, timeout=harness.PATIENCE)

    def test_its_programs_have_their_names_and_lines(self):
        powerless = ["setpriv", "--bounding-set=-all"] if harness.IS_ROOT else []
        for option in ("--underlay", "--writable-tmpfs"):
            container = self.start("unshare", "--map-root-user", "--net", "apptainer", "-s", "exec",
                                   "--userns", "--no-home", option, self.image, "/bin/chain",
                                   stderr=subprocess.DEVNULL)
            pid, = [pid for pid in programs.descendants(container.pid)
                    if Path(f"/proc/{pid}/comm").read_text() == "chain\n"]
            self.addCleanup(container.wait, harness.PATIENCE)
            self.addCleanup(os.kill, pid, signal.SIGKILL)
            self.assertRaises(PermissionError, open, f"/proc/{pid}/root/bin/chain")
            stack = self.assert_whole(SimpleNamespace(pid=pid), CHAIN + ["main"], prefix=powerless)
            self.assertTrue(stack["frames"][0]["line"])


class Bolt(UnwindCase):
    def test_hot_code_on_huge_pages(self):
        bolt = Path("/usr/lib/llvm-16/bin/llvm-bolt")
        harness.need(bolt.exists(), "bolt-16")
        profile, optimized = self.directory / "profile", self.directory / "chain"
        profile.write_text("no_lbr\n1 spin/1 0 100\n1 inner/1 0 10\n")
        programs.quietly(bolt, harness.build("unwind/chain.c", "-no-pie", "-Wl,--emit-relocs"),
                         "-o", optimized, "--data", profile, "--hugify",
                         "--reorder-functions=exec-count")
        program = self.start(optimized)
        self.assertRegex(Path(f"/proc/{program.pid}/maps").read_text(), r"r-xp 0+ 00:00 0 *\n")
        self.assert_whole(program, CHAIN + ["main"])


class OldCompiler(harness.TestCase):
    def test_gcc_8_builds_it_against_glibc_2_28_and_an_old_libiberty(self):
        prefix, build = installed("glibc-2.28"), harness.ROOT / "build-gcc-8"
        (build / "include").mkdir(parents=True, exist_ok=True)
        shutil.copy2("/usr/include/uthash.h", build / "include")
        programs.quietly("cmake", "-S", harness.ROOT, "-B", build, "-G", "Ninja",
                         "-DSTACKSHOT_WERROR=ON", "-DBUILD_TESTING=OFF",
                         f"-DCMAKE_C_COMPILER={next(prefix.glob('bin/*-conda-linux-gnu-gcc'))}",
                         "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O0 -pipe",
                         f"-DCMAKE_PREFIX_PATH={prefix};{build}")
        subprocess.run(["ninja", "--quiet", "-k0", "-C", build, "stackshot"], check=True)
        self.assertIn("HAVE_RUST_DEMANGLE_CALLBACK:INTERNAL=\n",
                      (build / "CMakeCache.txt").read_text())
        # Its own loader shows that it needs no later glibc.
        root = sysroot("2.28")
        programs.quietly(root / "lib64/ld-linux-x86-64.so.2", "--library-path", root / "lib64",
                         build / "stackshot", "-n", 5, "-o", self.directory / "out.txt", "--",
                         "sleep", 0.3)
        run_suites(WITH_THE_OLD_BUILD, STACKSHOT_BUILD=build)


class EnterpriseLinux(harness.TestCase):
    """The set-up script, with stand-ins for rpm and dnf that offer no package."""

    def install(self, *prefix):
        for program in ("awk", "bash", "dirname", "grep", "sort", "setpriv"):
            (self.directory / program).symlink_to(shutil.which(program))
        script(self.directory / "rpm", '[ "$1" = --eval ] && echo 8')
        script(self.directory / "dnf", """case "$*" in
            repolist*) printf '%s x\\n' repo baseos powertools powertools-debuginfo
                       [ -e epel ] && echo epel x ;;
            *epel-release) : >epel ;;
            *) echo "dnf $*" ;;
            esac""")
        contrib = shutil.copytree(harness.ROOT / "contrib", self.directory / "contrib")
        result = subprocess.run([*prefix, "bash", contrib / "install-packages.sh", "build"],
                                env={"PATH": str(self.directory)}, cwd=self.directory,
                                capture_output=True, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "(?s)libunwind-devel.*EPEL and CRB.*crb enable")
        return result.stdout

    def test_root_gets_the_repositories(self):
        harness.need(harness.IS_ROOT, "root")
        self.assertIn("strict=0 --enablerepo=powertools --enablerepo=epel binutils-devel",
                      self.install())

    def test_a_user_is_told_of_them(self):
        self.assertEqual(self.install(*harness.ordinary_user()), "")


if __name__ == "__main__":
    harness.main()
