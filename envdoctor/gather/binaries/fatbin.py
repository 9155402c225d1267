"""The GPU targets inside a library's fat binaries. The format is undocumented; tests check it against cuobjdump."""

import itertools
import struct
from collections import Counter
from collections.abc import Iterator

from ...probes.cuda.architectures import parse
from .elf import Elf
from .pe import Pe

SECTION = ".nv_fatbin"
MAGIC = 0xBA55ED50
PTX, CUBIN = 1, 2
SUFFIXES = {0: "", 0x100000: "a", 0x200000: "f"}
#: libtorch_cuda has some 500 containers, nearly all alike, and on a network disk each is a round trip.
TORCH_SAMPLE = 12

Entries = frozenset[tuple[str, tuple[int, int] | None]]  # targets, each with its PTX ISA if it is PTX


def containers(file: Elf | Pe) -> Iterator[Entries]:
    """One set of targets for each compiled source file. Raises ValueError on anything unexpected."""
    section = file.section(SECTION)
    if section is None:
        return
    at, end = section.offset, section.offset + section.size
    while at + 16 <= end:
        magic, header, body = struct.unpack_from("<I2xHQ", file.data, at)
        if magic == 0:  # padding
            at += 8
            continue
        if magic != MAGIC or header < 16 or at + header + body > end:
            raise ValueError("its fat binary has an unknown layout")
        yield frozenset(_entries(file, at + header, at + header + body))
        at += header + body
        at += -(at - section.offset) % 8


def _entries(file: Elf | Pe, at: int, end: int) -> Iterator[tuple[str, tuple[int, int] | None]]:
    while at < end:
        kind, header, payload, minor, major, sm, flags = struct.unpack_from("<H2xIQ8xHHI8xQ", file.data, at)
        at += header + payload
        if header < 48 or at > end or not 10 <= sm < 1000 or flags & 0x300000 not in SUFFIXES:
            raise ValueError("its fat binary has an unknown entry")
        name = f"{sm}{SUFFIXES[flags & 0x300000]}"
        if kind == PTX:
            yield f"compute_{name}", (major, minor)
        elif kind == CUBIN:
            yield f"sm_{name}", None


def read(file: Elf | Pe, sample: bool = False) -> tuple[tuple[str, ...], str | None]:
    """(targets, the newest PTX ISA).

    With `sample`, the commonest targets among the first containers. torch builds a few files for further
    targets, so the union over all of them would overstate what it supports.
    """
    if sample:
        found = Counter(filter(None, itertools.islice(containers(file), TORCH_SAMPLE)))
        entries = max(found, key=found.__getitem__, default=frozenset())
    else:
        entries = frozenset().union(*containers(file))
    isa = max((isa for _, isa in entries if isa), default=None)
    return tuple(sorted({name for name, _ in entries}, key=parse)), isa and f"{isa[0]}.{isa[1]}"
