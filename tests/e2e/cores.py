"""Makes core files of real processes: the kernel's where the settings allow, else gdb's."""
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import harness

PATTERN = Path("/proc/sys/kernel/core_pattern").read_text()
BY_KERNEL = (not PATTERN.startswith("|") and "/" not in PATTERN
             and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY)
GDB = ["gdb", "-nx", "-batch", "--readnever", "-iex", "set auto-load off"]


def start(*command, sleepers=2, **options):
    """Returns once that many of its threads sleep, each in the same place as a moment before."""
    directory = harness.new_directory()
    program = harness.Program(command, cwd=directory, **options)
    program.directory = directory
    try:
        assert program.read_line() == "ready"
        seen = [None]

        def settled():
            states = harness.thread_states(program.pid)
            tids = [tid for tid in states if states[tid] == "S"]
            seen.append([Path(f"/proc/{tid}/schedstat").read_text() for tid in sorted(tids)])
            return len(tids) == sleepers and seen[-1] == seen[-2]
        harness.wait_until(settled, "its threads wait")
    except BaseException:
        program.end()
        raise
    return program


def by_gcore(program, name="core.gdb"):
    harness.need_programs("gdb")
    path = program.directory / name
    subprocess.run([*GDB, "-p", str(program.pid), "-ex", f"gcore {path}"], capture_output=True)
    return path


def of_death(program, cause):
    """`cause` brings its fatal signal about."""
    before = set(program.directory.iterdir())
    debugger = None
    if BY_KERNEL:
        resource.prlimit(program.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    else:
        harness.need_programs("gdb")
        passed = ["-ex", "continue"] * ("handled" in program.args)
        debugger = harness.Program([*GDB, "-p", program.pid, "-ex", "echo ready\\n", *passed, "-ex",
                                    "continue", "-ex", "gcore core", "-ex", "kill"],
                                   cwd=program.directory, stderr=subprocess.DEVNULL)
        while debugger.read_line() != "ready":
            pass
    cause()
    if debugger:
        debugger.communicate(timeout=harness.PATIENCE)
    program.wait(harness.PATIENCE)
    program.end()
    [path] = set(program.directory.iterdir()) - before
    return path


def of_crash(program):
    return of_death(program, program.send_line)


def of_kill(program):
    return of_death(program, lambda: os.kill(program.pid, signal.SIGABRT))


def of_static_crash():
    """Of a static program that lies beside it, as `scenes`."""
    home = harness.new_directory()
    path = shutil.copy(harness.build("cores/scenes.c", "-static"), home / "scenes")
    program = start(path, "stuck", sleepers=9)
    try:
        return of_crash(program).rename(home / "core")
    finally:
        program.end()
