"""Finds the processes of `stackshot -- COMMAND`."""
import collections
import contextlib
from pathlib import Path

import harness

Launch = collections.namedtuple("Launch", "launcher main capture relay command")


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_bytes().rsplit(b") ", 1)[1].split()[1])


def processes(command):
    """From the pid of the command, which descends from all the others."""
    line = [int(command)]
    while len(line) < len(Launch._fields):
        line.insert(0, parent(line[0]))
    return Launch(*line)


def state(pid):
    return harness.thread_states(pid).get(pid, "X")


def await_state(pid, letters):
    harness.wait_until(lambda: state(pid) in letters, f"{pid} is in a state of {letters}")


def children(pid):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            found += [int(entry.name)] if parent(entry.name) == pid else []
    return found


def pending(pid):
    """The mask of signals that the process has yet to take."""
    return int(Path(f"/proc/{pid}/status").read_text().split("ShdPnd:")[1].split()[0], 16)
