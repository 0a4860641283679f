"""Installs stackshot in each way, outside the checkout, and uses it as an ordinary user.

Run by `.ci/run install`, as root, on a build with -DSTACKSHOT_STATIC=ON.
"""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import harness

ORIGINS = "lib/stackshot/libstackshot-origins.so"
LOCKS = "lib/stackshot/libstackshot-locks.so"
OLDEST_GLIBC = (2, 17)


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, **options)
    if result.returncode:
        raise AssertionError(f"{command}\n{result.stdout}{result.stderr}")
    return result.stdout


class Case(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.directory)}

    def as_user(self, *command):
        return run(*harness.ordinary_user(), *command, cwd=self.directory, env=self.environment)

    def package(self, generator, pattern):
        run("cpack", "-G", generator, "-B", self.directory, cwd=harness.BUILD)
        (path,) = self.directory.glob(pattern)
        return path

    def assert_complete(self, prefix):
        doc = Path("share/doc/stackshot")
        expected = ["bin/stackshot", ORIGINS, LOCKS, "share/man/man1/stackshot.1", doc / "LICENSE",
                    "share/bash-completion/completions/stackshot",
                    "share/zsh/site-functions/_stackshot", doc / "contrib/snapshots/job.sbatch",
                    *(doc / "docs" / page.name for page in harness.ROOT.glob("docs/*.md")),
                    *(f"include/{header.name}" for header in harness.ROOT.glob("contrib/*.h"))]
        self.assertEqual([name for name in expected if not (prefix / name).is_file()], [])

    def assert_finds_the_lock(self, output):
        report = json.loads(output)
        self.assertGreater(report["categories"]["lock"]["fraction"], 0.5)
        self.assertIn(("transfer", "demo.c"), {
            (frame["function"], Path(frame["file"] or "").name) for stack in report["stacks"]
            if stack["category"] == "lock" and stack["complete"] for frame in stack["frames"]})

    def assert_works(self, prefix):
        stackshot = prefix / "bin" / "stackshot"
        demo = harness.build("../../contrib/demo.c")
        self.as_user(stackshot, "-o", "run.stackshot", "--", demo)
        self.assert_finds_the_lock(self.as_user(stackshot, "run.stackshot", "-f", "json"))
        maps = self.as_user(stackshot, "--origins", "--count-locks", "--", "cat", "/proc/self/maps")
        self.assertIn(str(prefix / ORIGINS), maps)
        self.assertIn(str(prefix / LOCKS), maps)


class Deb(Case):
    def test_install_use_and_remove(self):
        harness.need(harness.IS_ROOT, "root")
        harness.need(not Path("/usr/bin/stackshot").exists(), "a machine without stackshot's .deb")
        deb = self.package("DEB", "*.deb")
        needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", harness.BUILD / "stackshot"))
        owners = {run("dpkg", "-S", f"*-linux-gnu/{name}").split(":")[0] for name in needed}
        depends = {item.split()[0] for item in run("dpkg-deb", "-f", deb, "Depends").split(",")}
        self.assertEqual(depends, owners)

        # Some container images tell dpkg to leave out documents, so look at the files apart.
        run("dpkg-deb", "-x", deb, self.directory / "files")
        self.assert_complete(self.directory / "files" / "usr")
        self.addCleanup(run, "dpkg", "--purge", "stackshot")
        run("dpkg", "--install", deb)
        self.assert_works(Path("/usr"))


class Tarball(Case):
    def setUp(self):
        super().setUp()
        self.as_user("tar", "xf", self.package("TGZ", "*.tar.gz"))
        (unpacked,) = self.directory.glob("stackshot-*/bin")
        self.prefix = unpacked.parent.rename(self.directory / "moved")

    def test_unpack_and_use(self):
        self.assert_complete(self.prefix)
        self.assert_works(self.prefix)
        licences = self.prefix / "share/doc/stackshot/licences"
        self.assertRegex((licences / "SOURCES").read_text(), r"(?s)elfutils=\d.*glibc=\d")
        for name in ("libc6-dev.txt", "libunwind-dev.txt", "LGPL-2.1", "LGPL-3", "GPL-3"):
            self.assertGreater((licences / name).stat().st_size, 1000)

    def test_a_root_with_no_library_at_all(self):
        harness.need(harness.IS_ROOT, "root")
        (self.prefix / "proc").mkdir()
        run("objcopy", "--compress-debug-sections=zstd",
            harness.build("../../contrib/demo.c", "-static"), self.prefix / "demo")
        self.assert_finds_the_lock(run(
            "unshare", "--mount", "--pid", "--fork", f"--mount-proc={self.prefix}/proc", "chroot",
            f"--userspec={harness.NOBODY}:{harness.NOBODY}", self.prefix, "/bin/stackshot", "-f",
            "json", "--", "/demo"))

    def test_the_preloaded_libraries_ask_nothing_of_a_new_glibc(self):
        libc = run("gcc", "-print-file-name=libc.so.6").strip()
        old = {name for name, major, minor
               in re.findall(r"(\w+)@+GLIBC_(\d+)\.(\d+)", run("nm", "-D", "--defined-only", libc))
               if (int(major), int(minor)) <= OLDEST_GLIBC}
        for library in ORIGINS, LOCKS:
            wanted = set(re.findall(r" U (\S+)", run("nm", "-D", self.prefix / library)))
            self.assertIn("dlsym", wanted)
            self.assertEqual(wanted - old, set())


class Source(Case):
    def test_clone_build_with_clang_install_and_move(self):
        # A repository of the files as they are now, committed or not.
        origin = self.directory / "origin.git"
        git = ["git", f"--git-dir={origin}", f"--work-tree={harness.ROOT}", "-c", "user.name=test",
               "-c", "user.email=test@localhost"]
        run("git", "init", "--bare", origin)
        run(*git, "add", "--all")
        run(*git, "commit", "-m", "Test")
        if harness.IS_ROOT:
            run("chown", "-R", harness.NOBODY, origin)

        self.as_user("git", "clone", f"file://{origin}", "clone")
        self.as_user("cmake", "-S", "clone", "-B", "clone/build", "-DBUILD_TESTING=OFF",
                     "-DCMAKE_C_COMPILER=clang", "-DSTACKSHOT_WERROR=ON", "-DCMAKE_BUILD_TYPE=None")
        self.as_user("cmake", "--build", "clone/build", "--parallel", os.cpu_count())
        self.as_user("cmake", "--install", "clone/build", "--prefix", self.directory / "my prefix")
        shutil.rmtree(self.directory / "clone")
        prefix = (self.directory / "my prefix").rename(self.directory / "moved")
        self.assert_complete(prefix)
        self.assert_works(prefix)

    def test_missing_libraries_are_named_for_apt_and_dnf(self):
        result = subprocess.run(
            ["cmake", "-S", harness.ROOT, "-B", self.directory / "build",
             f"-DCMAKE_FIND_ROOT_PATH={self.directory}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
             "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"], capture_output=True, text=True)
        self.assertNotEqual(result.returncode, 0)
        lines = (harness.ROOT / "contrib/packages/build.txt").read_text().splitlines()
        for manager, column, known in (("apt", 0, "libunwind-dev"), ("dnf", -1, "binutils-devel")):
            named = re.search(f"{manager} install (.*)", result.stderr)[1].split()
            self.assertIn(known, named)
            self.assertLessEqual(set(named), {line.split()[column] for line in lines if line})


if __name__ == "__main__":
    harness.main()
