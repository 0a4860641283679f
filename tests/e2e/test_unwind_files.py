"""Frames come from the very file that is mapped, whatever has happened to its path."""
import json
import os
import shutil
import signal
from pathlib import Path

import harness
from harness import build, functions, ordinary_user
from unwinding import CHAIN, UnwindCase


def plugin(name):
    return build("unwind/plugin.c", "-shared", "-fPIC", f"-DNAME={name}")


def load(loader, name, path):
    """Returns the address of the library's function."""
    loader.send_line(f"{name} {path}")
    return loader.read_line().split()[1]


def other_build():
    return build("unwind/chain.c", "-O0", "-Dspin=other_spin", "-Dinner=other_inner")


class Programs(UnwindCase):
    def start_copy(self, name="chain"):
        self.path = shutil.copy(build("unwind/chain.c"), self.directory / name)
        return self.start(*ordinary_user(), self.path)

    def check(self, program):
        self.assert_whole(program, CHAIN + ["main"], prefix=ordinary_user())

    def test_odd_paths(self):
        for name in ("with some spaces", "new\nline", "not (deleted)", "back\\012slash"):
            with self.subTest(name):
                program = self.start_copy(name)
                self.check(program)
                program.end()

    def test_deleted(self):
        program = self.start_copy()
        os.unlink(self.path)
        self.check(program)

    def test_replaced_by_another_build(self):
        program = self.start_copy()
        os.unlink(self.path)
        shutil.copy(other_build(), self.path)
        self.check(program)

    def test_run_from_a_memfd(self):
        self.check(self.start(*ordinary_user(), build("unwind/from_memfd.c"),
                              build("unwind/chain.c")))


class Libraries(UnwindCase):
    def start_with_copy(self):
        self.path = shutil.copy(plugin("plugin_a"), self.directory / "plugin.so")
        loader = self.start(*ordinary_user(), build("unwind/loader.c"))
        load(loader, "plugin_a", self.path)
        return loader

    def check(self, loader, **options):
        self.assert_whole(loader, ["work", "plugin_a", "main"], **options)

    def test_deleted(self):
        loader = self.start_with_copy()
        os.unlink(self.path)
        self.check(loader, prefix=ordinary_user())
        self.check(loader)

    def test_replaced_by_another_build(self):
        loader = self.start_with_copy()
        os.unlink(self.path)
        shutil.copy(plugin("plugin_b"), self.path)
        self.check(loader, prefix=ordinary_user())

    def test_replaced_by_a_fifo(self):
        loader = self.start_with_copy()
        os.unlink(self.path)
        os.mkfifo(self.path)
        os.mkfifo(f"{self.path} (deleted)")
        self.check(loader, prefix=ordinary_user())

    def test_also_mapped_as_data(self):
        loader = self.start(build("unwind/loader.c"), plugin("plugin_a"))
        load(loader, "plugin_a", plugin("plugin_a"))
        self.check(loader)

    def start_contained(self, set_up):
        harness.need(harness.IS_ROOT, "root, to make namespaces")
        outside = shutil.copy(plugin("plugin_b"), self.directory / "plugin.so")
        shell = self.start("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                           f'{set_up} && exec "$@"', "sh", *ordinary_user(),
                           build("unwind/loader.c"))
        load(shell, "plugin_a", outside)
        return int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())

    def check_contained(self, pid):
        stacks = self.report("-p", pid, "-n", 8, "-r", 200, prefix=ordinary_user())["stacks"]
        stack = self.commonest(stacks, "work")
        self.assertEqual(self.calls_from(stack, "work")[:3], ["work", "plugin_a", "main"])
        self.assertTrue(stack["complete"])
        frame = stack["frames"][functions(stack).index("plugin_a")]
        self.assertTrue(frame["line"], "lines come only from the file itself")

    def test_container_with_another_file_at_the_path(self):
        self.check_contained(self.start_contained(
            f"mount --bind {plugin('plugin_a')} {self.directory}/plugin.so"))

    def test_container_on_overlayfs(self):
        lower, empty = harness.new_directory(), harness.new_directory()
        shutil.copy(plugin("plugin_a"), lower / "plugin.so")
        self.check_contained(self.start_contained(
            f"mount -t tmpfs none {empty} && "
            f"mount -t overlay none -o lowerdir={empty}:{lower} {self.directory}"))


class Changes(UnwindCase):
    """The target changes its code while it is being sampled."""

    def launch(self, *command):
        self.output = self.directory / "report.json"
        run = self.start(harness.stackshot_path(), "-q", "-r", 200, "-o", self.output, "--",
                         "sh", "-c", 'echo ready $$; exec "$@"', "sh", *command)
        self.pid = int(run.words[0])
        self.addCleanup(self.end_target)
        run.read_line()
        return run

    def end_target(self):
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
        self.pid = None

    def let_it_run(self):
        """Waits for half a second of its CPU time, which outlasts the doubt after a change."""
        def cpu_ns():
            return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0])
        start = cpu_ns()
        harness.wait_until(lambda: cpu_ns() > start + 5e8, "the target has run")

    def finish(self, run):
        self.end_target()
        run.wait(harness.PATIENCE)
        return json.loads(self.output.read_text())["stacks"]

    def test_one_library_after_another_at_the_same_address(self):
        libraries = {name: plugin(name) for name in ("plugin_a", "plugin_b")}
        run, addresses = self.launch(build("unwind/loader.c")), set()
        for name, path in libraries.items():
            addresses.add(load(run, name, path))
            self.let_it_run()
        self.assertEqual(len(addresses), 1)
        stacks = self.finish(run)
        for name, work in (("plugin_a", "work"), ("plugin_b", "other_work")):
            self.assertTrue(self.commonest(stacks, name)["complete"])
            for stack in stacks:
                if name in functions(stack)[1:]:
                    self.assertIn(work, functions(stack))

    def test_execve(self):
        run = self.launch(build("unwind/replaced_by_exec.c", "-no-pie"),
                          build("unwind/chain.c", "-no-pie"))
        self.let_it_run()
        run.send_line()
        run.read_line()
        self.let_it_run()
        stacks = self.finish(run)
        for chain in (["before_exec", "main"], CHAIN + ["main"]):
            stack = self.commonest(stacks, chain[0])
            self.assertEqual(self.calls_from(stack, chain[0])[:len(chain)], chain)
            self.assertTrue(stack["complete"])


if __name__ == "__main__":
    harness.main()
