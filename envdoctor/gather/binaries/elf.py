"""The few ELF structures that the audit needs, from a mapped file, so that only the pages used are read."""

import contextlib
import errno
import mmap
import struct
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

SHT_DYNAMIC, SHT_DYNSYM = 6, 11
SHT_GNU_HASH, SHT_VERDEF, SHT_VERNEED = 0x6FFFFFF6, 0x6FFFFFFD, 0x6FFFFFFE
DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 14, 15, 29
PT_LOAD, STB_GLOBAL, VER_FLG_WEAK = 1, 1, 2
MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
LONGEST_LIST = 1000  # of libraries or versions; more means damage
LONGEST_NAME = 65536

#: What reading a damaged file can raise. Callers turn these into "unknown".
DAMAGE = (ValueError, struct.error, IndexError, OverflowError, ZeroDivisionError, OSError)


class TruncatedError(ValueError):
    """The file ends before the code and data that the loader maps."""


@contextlib.contextmanager
def naming_the_limit() -> Iterator[None]:
    """Running out of descriptors or address space is no damage, and must not be taken for a missing library."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise RuntimeError(error.strerror) from None
        raise


class Section(NamedTuple):
    name: int
    type: int
    offset: int
    size: int
    link: int
    info: int


class Elf:
    """A 64-bit little-endian shared library. Any attribute may raise one of DAMAGE."""

    def __init__(self, path: str) -> None:
        self.path = path
        with naming_the_limit(), open(path, "rb", buffering=0) as file:
            header = file.read(64)
            if len(header) < 64 and b"\x7fELF".startswith(header[:4]):
                raise TruncatedError(f"it has only {len(header)} bytes")
            if header.startswith(MACH_O):
                raise ValueError("it is a macOS binary, and the audit reads only those of Linux and Windows")
            if not header.startswith(b"\x7fELF\x02\x01"):
                raise ValueError("not a 64-bit little-endian ELF file")
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.machine, segments, sections, segment_count, count, self._names = struct.unpack("<18xH12xQQ8xH2xHH", header)
        if sections + 64 * count > len(self.data):
            table = self.data[segments : segments + 56 * segment_count]
            loaded = struct.iter_unpack("<I4xQ16xQ16x", table[: len(table) // 56 * 56])
            end = max([segments + 56 * segment_count, *(at + size for kind, at, size in loaded if kind == PT_LOAD)])
            if end > len(self.data):
                raise TruncatedError(f"it has {len(self.data):,} bytes of at least {max(end, sections):,}")
            raise ValueError("its section table is missing")
        self._sections = list(struct.iter_unpack("<II16xQQII16x", self.data[sections : sections + 64 * count]))

        self.needed: list[str] = []
        self._dynamic: dict[int, str] = {}
        dynamic = self._find(SHT_DYNAMIC)
        if dynamic is None:
            raise ValueError("it has no dynamic section")
        for tag, value in struct.iter_unpack("<QQ", self._bytes(dynamic)[: 16 * LONGEST_LIST]):
            if tag == DT_NEEDED:
                self.needed.append(self._string(dynamic.link, value))
            elif tag in (DT_SONAME, DT_RPATH, DT_RUNPATH):
                self._dynamic[tag] = self._string(dynamic.link, value)
        self.soname, self.rpath, self.runpath = map(self._dynamic.get, (DT_SONAME, DT_RPATH, DT_RUNPATH))

    def _find(self, kind: int) -> Section | None:
        return next((Section(*section) for section in self._sections if section[1] == kind), None)

    def _bytes(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def _string(self, table: int, offset: int) -> str:
        start = self._sections[table][2] + offset
        end = self.data.find(b"\0", start, start + LONGEST_NAME)
        if end < 0:
            raise ValueError("a name runs off its table")
        return self.data[start:end].decode(errors="replace")

    def section(self, name: str) -> Section | None:
        return next((Section(*row) for row in self._sections if self._string(self._names, row[0]) == name), None)

    def has_section(self, name: str) -> bool:
        """Much quicker than `section`, for a question that is asked of every file."""
        start, size = self._sections[self._names][2:4]
        return self.data.find(name.encode() + b"\0", start, start + size) >= 0

    @cached_property
    def _symbols(self) -> Section:
        return self._find(SHT_DYNSYM) or Section(0, 0, 0, 0, 0, 0)

    @cached_property
    def undefined(self) -> list[str]:
        """The symbols that it needs from other libraries. Weak ones may be missing, and are left out."""
        return [self._string(self._symbols.link, name) for name in self._undefined_names()]

    def undefined_in_c(self) -> list[str]:
        """Those that are not C++'s. torch's libraries need some 15,000 that are, which takes time to read."""
        table = self._sections[self._symbols.link][2]
        names = [name for name in self._undefined_names() if self.data[table + name : table + name + 2] != b"_Z"]
        return [self._string(self._symbols.link, name) for name in names]

    def _undefined_names(self) -> list[int]:
        """As offsets in the table of strings."""
        table = self._symbols
        if self._hash_table and self._hash_table[0] > 1:  # they come before the hashed ones, which are far more
            table = table._replace(size=min(table.size, 24 * self._hash_table[1]))
        symbols = struct.iter_unpack("<IBxH16x", self._bytes(table))
        return [name for name, info, section in symbols if not section and name and info >> 4 == STB_GLOBAL]

    @cached_property
    def _hash_table(self) -> tuple[int, int, int] | None:
        """(buckets, the first hashed symbol, where the buckets start)."""
        table = self._find(SHT_GNU_HASH)
        if table is None:
            return None
        buckets, first, bloom_words = struct.unpack_from("<III", self.data, table.offset)
        return buckets, first, table.offset + 16 + 8 * bloom_words

    @cached_property
    def _defined(self) -> set[str]:
        entries = struct.iter_unpack("<I2xH16x", self._bytes(self._symbols))
        return {self._string(self._symbols.link, name) for name, section in entries if section}

    def defines(self, symbol: str, hashed: int) -> bool:
        """`hashed` is gnu_hash(symbol). Goes through the hash table: libtorch_cpu has some 70,000 symbols."""
        if self._hash_table is None:
            return symbol in self._defined
        buckets, first, start = self._hash_table
        (index,) = struct.unpack_from("<I", self.data, start + 4 * (hashed % buckets))
        while index >= first and index:
            (link,) = struct.unpack_from("<I", self.data, start + 4 * (buckets + index - first))
            if link | 1 == hashed | 1:
                name, section = struct.unpack_from("<I2xH", self.data, self._symbols.offset + 24 * index)
                if section and self._string(self._symbols.link, name) == symbol:
                    return True
            index = 0 if link & 1 else index + 1
        return False

    def versions_needed(self) -> Iterator[tuple[str, str]]:
        """Pairs such as ('libc.so.6', 'GLIBC_2.28')."""
        section = self._find(SHT_VERNEED)
        if section is None:
            return
        for at in self._chain(section.offset, section.info, 12):
            count, library, first = struct.unpack_from("<2xHII", self.data, at)
            for entry in self._chain(at + first, count, 12):
                flags, name = struct.unpack_from("<4xH2xI", self.data, entry)
                if not flags & VER_FLG_WEAK:
                    yield self._string(section.link, library), self._string(section.link, name)

    @cached_property
    def versions(self) -> list[str]:
        """The symbol versions that it provides."""
        section = self._find(SHT_VERDEF)
        if section is None:
            return []
        names = (
            at + struct.unpack_from("<I", self.data, at + 12)[0] for at in self._chain(section.offset, section.info, 16)
        )
        return [self._string(section.link, struct.unpack_from("<I", self.data, at)[0]) for at in names]

    def _chain(self, at: int, count: int, next_field: int) -> Iterator[int]:
        if count > LONGEST_LIST:
            raise ValueError("its version table is damaged")
        for _ in range(count):
            yield at
            at += struct.unpack_from("<I", self.data, at + next_field)[0]


@cache
def gnu_hash(symbol: str) -> int:
    value = 5381
    for byte in symbol.encode():
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value
