"""Checks that includes run one way, between the layers and between the folders of each, and that
what depends on the processor stays in sampler/arch."""
import graphlib
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAY_INCLUDE = {"base": {"base"}, "sampler": {"sampler", "base"}, "aggregate": {"aggregate", "base"},
               "cli": {"cli", "sampler", "aggregate", "base"}, "preload": {"preload", "base"}}
PROCESSOR = re.compile(r"\bPAGE_SIZE\b|\w*(?:X86|x86_64)\w*")


def faults(layer: str) -> list[str]:
    found = []
    uses: dict[Path, set[Path]] = {}
    for file in sorted((ROOT / layer).rglob("*.[ch]")):
        source = file.relative_to(ROOT)
        if layer != "preload" and source.parent != Path("sampler/arch") and \
                source != Path("base/own_registers.h"):
            found += [f"{source}: take {word} from sampler/arch/arch.h"
                      for word in PROCESSOR.findall(file.read_text())]
        for header in map(Path, re.findall(r'^#include "(.+?)"', file.read_text(), re.MULTILINE)):
            if header.parts[0] in MAY_INCLUDE.keys() - MAY_INCLUDE[layer]:
                found.append(f"{source}: {layer} may not include {header}")
            elif (file.parent / header).exists():
                found.append(f"{source}: include {header} by its path from the root")
            # A layer's own folder holds both its face and what its subfolders share.
            elif source.parent != header.parent and len(header.parts) > 2 and len(source.parts) > 2:
                uses.setdefault(source.parent, set()).add(header.parent)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        found.append("folders include each other: " + " <- ".join(map(str, cycle.args[1])))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(fault for layer in MAY_INCLUDE for fault in faults(layer)) or 0)
