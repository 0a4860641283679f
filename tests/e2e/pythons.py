"""The interpreters that the tests sample, and what the stacks of their targets must be."""
import os
import re
from pathlib import Path

import harness

SYSTEM = Path("/usr/bin/python3")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
# contrib/install-pythons.sh puts them there.
DIRECTORY = Path(os.environ.get("STACKSHOT_PYTHONS", CACHE / "stackshot" / "pythons"))
INSTALLED = {path.parents[1].name: path for path in sorted(DIRECTORY.glob("3*/bin/python"))}
ALL = {"system": SYSTEM, **INSTALLED}
FEW = dict(list(ALL.items())[:2])
SCRIPTS = harness.TARGETS / "python"


def script_frames(stack):
    return [[frame["function"], frame["file"], frame["line"]] for frame in stack["frames"]
            if frame["language"] == "python"]


def calls_lines():
    """The lines of each function of calls.py."""
    lines, name = {}, None
    for number, text in enumerate((SCRIPTS / "calls.py").read_text().splitlines(), 1):
        if match := re.match(r"(?:async )?def (\w+)", text):
            name = match[1]
        elif text[:1].strip():
            name = None
        if name and text:
            lines.setdefault(name, {})[number] = text
    return lines


def is_possible(frames, lines):
    """Whether calls.py can have these Python frames."""
    names = [name for name, _, _ in frames]
    if "main" not in names or names[-1] not in ("<module>", "_bootstrap", "Thread._bootstrap"):
        return False
    callee = None
    for name, file, line in frames[:names.index("main") + 1]:
        generated = file == "<string>"
        if callee and name != ("c" if callee in ("<module>", "cx", "cy", "cz")
                               else callee[:-1] or "main"):
            return False
        # A frame is on one of its own lines; a caller's names its callee. Some have no line.
        if not generated and (line or callee) and line not in lines.get(name, ()):
            return False
        if callee in lines and not re.search(rf"\b{callee}\b", lines[name][line]):
            return False
        callee = name
    return True
