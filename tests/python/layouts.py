"""Prints sampler/probes/python/layouts.inc from the headers of the given interpreters.

    python3 tests/python/layouts.py ENVIRONMENTS/*/bin/python > sampler/probes/python/layouts.inc
"""
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

SOURCE = Path(__file__).with_name("print_layout.c")


def entry(python, *flags):
    """One interpreter's part of the file."""
    headers = subprocess.check_output(
        [python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"], text=True).strip()
    with tempfile.TemporaryDirectory() as directory:
        program = f"{directory}/print_layout"
        subprocess.run(["gcc", "-w", "-O", *flags, f"-I{headers}", f"-I{headers}/internal",
                        f"-I{headers}/internal/mimalloc", SOURCE, "-o", program], check=True)
        head, *fields, tail = subprocess.check_output([program], text=True).splitlines()
    # Each field stays on one line.
    body = " ".join(field.strip().replace(" ", "~") for field in fields)
    lines = textwrap.wrap(body, 100, initial_indent="    ", subsequent_indent="    ")
    return "\n".join([head, *lines, tail]).replace("~", " ") + "\n"


def minor(text):
    return int(re.search(r"\d+", text)[0])


if __name__ == "__main__":
    print("/* Written by tests/python/layouts.py from each version's headers. Do not edit. */")
    entries = {entry(python): python for python in sys.argv[1:]}
    # A free-threaded build has the same headers but for this.
    entries |= {entry(python, "-DPy_GIL_DISABLED=1"): python for text, python in entries.items()
                if minor(text) >= 13}
    print("".join(sorted(entries, key=lambda text: (minor(text), text))), end="")
