"""Root opens no file at a target's bidding that the target's own user could not open."""
import ctypes
import os
import shutil
from pathlib import Path

import harness
from harness import NOBODY, build, functions
from test_names import CHAIN, Case, run_tool

IN_OPEN = 0x20
GROUP = 4242


class Steering(Case):
    """The target runs as nobody, and the file at stake is the right one, but is root's alone."""

    def setUp(self):
        harness.need(harness.IS_ROOT, "root")
        super().setUp()
        self.closed = harness.new_directory()
        self.closed.chmod(0o700)
        self.user = harness.ordinary_user()

    def watch(self, path):
        """Returns a function that says whether the file has been opened since."""
        libc = ctypes.CDLL(None)
        watcher = libc.inotify_init1(os.O_NONBLOCK)
        self.addCleanup(os.close, watcher)
        self.assertGreaterEqual(libc.inotify_add_watch(watcher, bytes(path), IN_OPEN), 0)

        def opened():
            try:
                return bool(os.read(watcher, 4096))
            except BlockingIOError:
                return False
        return opened

    def link(self, path, destination):
        path.symlink_to(destination)
        os.lchown(path, NOBODY, NOBODY)

    def is_named(self, program, **keywords):
        return functions(self.look(*self.user, program, **keywords))[1:5] == CHAIN

    def assert_unopened(self, program, secret, **keywords):
        opened = self.watch(secret)
        self.assertFalse(self.is_named(program, **keywords))
        self.assertFalse(opened())

    def test_a_debug_link_to_a_closed_folder(self):
        program, debug = self.split()
        secret = debug.rename(self.closed / debug.name)
        self.link(self.directory / debug.name, secret)
        self.assert_unopened(program, secret)
        self.assertIn("may not read", self.warnings)
        self.assert_unopened(program, secret, options=["--debuginfo-dir", self.directory])
        self.assert_unopened(program, secret, prefix=["setpriv", "--bounding-set=-setuid,-setgid"])
        self.assertTrue(self.is_named(program, options=["--debuginfo-dir", self.closed]))
        self.closed.chmod(0o711)
        self.assertTrue(self.is_named(program))

    def test_groups_are_the_targets_and_not_ours(self):
        program, debug = self.split()
        secret = debug.rename(self.directory / debug.name)
        os.chown(secret, 0, GROUP)
        secret.chmod(0o640)
        self.assert_unopened(program, secret, prefix=["setpriv", f"--groups={GROUP}"])
        self.user = [*self.user[:-1], f"--groups={GROUP}"]
        self.assertTrue(self.is_named(program))

    def test_a_root_without_capabilities(self):
        program, debug = self.split()
        secret = debug.rename(self.directory / debug.name)
        os.chown(secret, NOBODY, NOBODY)
        secret.chmod(0o600)
        self.user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        self.assert_unopened(program, secret)
        self.user = []
        self.assertTrue(self.is_named(program))

    def test_the_path_that_dwz_records(self):
        secret = self.closed / "shared.debug"
        for recorded in (secret, f"/usr/lib/debug/../{self.closed.name}/{secret.name}"):
            folder = harness.new_directory()
            copies = [shutil.copy(build("names/chain.c"), folder / name) for name in "ab"]
            run_tool("dwz", "-m", secret, "-M", recorded, *copies)
            self.assert_unopened(copies[0], secret, options=["--debuginfo-dir", folder])

    def test_split_dwarf(self):
        program = build("names/chain.c", "-gsplit-dwarf")
        secret, = program.parent.glob("*.dwo")
        secret.chmod(0o600)
        self.assert_unopened(program, secret)

    def test_the_path_of_a_deleted_program(self):
        program = Path(shutil.copy(build("names/chain.c"), self.directory))
        secret = Path(shutil.copy(program, self.closed))
        target = self.start(*self.user, program)
        program.unlink()
        self.link(program, secret)
        opened = self.watch(secret)
        self.assertIn("main", functions(self.report("-p", target.pid, "-n", 1)["stacks"][0]))
        self.assertFalse(opened())

    def test_a_program_that_its_user_cannot_reach_keeps_its_names(self):
        program = Path(shutil.copy(build("names/chain.c"), harness.new_directory()))
        target = self.start(*self.user, program)
        program.parent.chmod(0o700)
        harness.wait_until(lambda: harness.thread_states(target.pid)[target.pid] == "S", "it waits")
        self.assertIn("middle", functions(self.report("-p", target.pid, "-n", 1)["stacks"][0]))

    def test_a_perf_map(self):
        target = self.start(*self.user, build("names/jit.c"))
        path = Path(f"/tmp/perf-{target.pid}.map")
        self.addCleanup(path.unlink)
        path.write_text(f"{target.words[0]} 20 secret\n")
        path.chmod(0o600)
        opened = self.watch(path)
        self.assertNotIn("secret", self.stackshot("-p", target.pid, "-n", 5, "-f", "json").stdout)
        self.assertFalse(opened())


if __name__ == "__main__":
    harness.main()
