"""Reads what hipRTC has compiled, and fails if a kernel breaks the rules that equal bytes depend on.

check_amd_code.py LLVM_BIN FOLDER
"""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MAX_SHARED_BYTES = 64 << 10
# The host may give these all the shared memory that a block can have.
TAKES_ALL_SHARED_MEMORY = re.compile("run_(GrowTrees|BuildHistograms|WalkRankedTrees)")
# What lets LLVM fuse or approximate. An explicit `fma` is `llvm.fma`, and is allowed.
INEXACT = re.compile(
    r"llvm\.fmuladd|= f(?:add|sub|mul|div)(?: \w+)*? (?:contract|fast|reassoc|arcp|afn|nnan|ninf|nsz)\b"
)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def descriptors(llvm: Path, code: Path) -> Iterator[tuple[str, bytes]]:
    """Each kernel's name and its 64 bytes of settings, as LLVM's guide to AMDGPU lays them out."""
    listing = output_of(llvm / "llvm-readelf", "--sections", "--dyn-syms", code)
    section = re.search(r"\.rodata +PROGBITS +(\w+) (\w+)", listing)
    assert section, f"{code} has no kernels"
    address, offset = (int(number, 16) for number in section.groups())
    for value, name in re.findall(r"\d+: (\w+) +64 OBJECT .* (\w+)\.kd", listing):
        yield name, code.read_bytes()[int(value, 16) - address + offset :][:64]


def faults_of_kernel(name: str, descriptor: bytes) -> Iterator[str]:
    [static_shared_bytes], [modes] = (
        struct.unpack_from("<I", descriptor),
        struct.unpack_from("<I", descriptor, 48),
    )
    if modes >> 12 & 0xF != 0:
        yield f"{name} does not round to the nearest"
    if modes >> 16 & 0xF != 0xF:
        yield f"{name} flushes subnormal numbers"
    if static_shared_bytes > (0 if TAKES_ALL_SHARED_MEMORY.fullmatch(name) else MAX_SHARED_BYTES):
        yield f"{name} has {static_shared_bytes} bytes of static shared memory, which leaves too little"


def main() -> None:
    llvm, folder = map(Path, sys.argv[1:])
    programs, sources = list(folder.glob("*.kernels")), list(folder.glob("*.bc"))
    kernels = [kernel for program in programs for kernel in descriptors(llvm, program)]
    faults = [fault for kernel in kernels for fault in faults_of_kernel(*kernel)]
    for source in sources:
        if inexact := INEXACT.search(output_of(llvm / "llvm-dis", source, "-o", "-")):
            faults.append(f"{source} lets the compiler change its arithmetic: {inexact.group()}")
    if len({name for name, _ in kernels if TAKES_ALL_SHARED_MEMORY.fullmatch(name)}) != 3 or len(
        sources
    ) < len(programs):
        faults.append(f"some code is missing: there are {len(programs)} programs and {len(sources)} sources")
    print(f"{len(kernels)} kernels in {len(programs)} programs, {len(faults)} faults")
    sys.exit("\n".join(sorted(set(faults))) or None)


if __name__ == "__main__":
    main()
