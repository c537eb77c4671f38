#!/usr/bin/env python3
"""Shrinks other libraries' CUDA wheels for copying to a GPU host, by blanking the code for other GPUs.

    slim_wheel.py slim/ xgboost-*.whl falcata-*.whl --capability 90

The machine code that is kept is untouched, so a library runs at its published speed.
"""

import argparse
import struct
import zipfile
from pathlib import Path
from typing import NamedTuple

# A fat binary holds one piece of device code, compiled for several GPUs. It starts with a magic number, a
# version and the size of its header, and then the size of its entries.
MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
HEADER = struct.Struct("<8xQ")
# The kind of code, the sizes of the entry's header and of its code, and its compute capability.
ENTRY_HEADER = struct.Struct("<H2xIQ12xI")
PTX, MACHINE_CODE = 1, 2


class Entry(NamedTuple):
    capability: int
    start: int
    end: int


def entries_at(library: bytearray, start: int) -> list[Entry]:
    """The code in the fat binary at `start`. There is none if the magic number is there by chance."""
    position = start + HEADER.size
    end = position + HEADER.unpack_from(library, start)[0]
    entries = []
    while position < end <= len(library):
        kind, header_size, code_size, capability = ENTRY_HEADER.unpack_from(library, position)
        code_start, position = position + header_size, position + header_size + code_size
        if kind not in (PTX, MACHINE_CODE) or header_size < ENTRY_HEADER.size or position > end:
            return []
        entries.append(Entry(capability, code_start, position))
    return entries


def blank_other_gpus(library: bytearray, capability: int) -> None:
    start = library.find(MAGIC)
    while start >= 0:
        entries = entries_at(library, start)
        if any(entry.capability == capability for entry in entries):
            for entry in entries:
                if entry.capability != capability:
                    library[entry.start : entry.end] = bytes(entry.end - entry.start)
        start = library.find(MAGIC, entries[-1].end if entries else start + len(MAGIC))


def slim(wheel: Path, out: Path, capability: int) -> None:
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(out, "w") as new:
        for member in old.infolist():
            content = bytearray(old.read(member))
            if ".so" in member.filename:
                blank_other_gpus(content, capability)
            new.writestr(member, bytes(content), zipfile.ZIP_DEFLATED)
    print(f"{out.name}: from {wheel.stat().st_size / 2**20:.0f} MiB to {out.stat().st_size / 2**20:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write the wheels")
    parser.add_argument("wheels", nargs="+", type=Path)
    parser.add_argument("--capability", type=int, default=90, help="of the GPU: 90 for an H100 or H200")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for wheel in args.wheels:
        slim(wheel, args.folder / wheel.name, args.capability)


if __name__ == "__main__":
    main()
