"""The few structures of a .dll or .pyd that the audit needs, from a mapped file.

pefile and LIEF parse every export, of which torch_cpu.dll has 59,000, and take longer than all the rest of --quick.
The names are sorted, so this looks each one up. Tests check it against pefile.
"""

import bisect
import itertools
import mmap
import os
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from .elf import LONGEST_LIST, LONGEST_NAME, TruncatedError, naming_the_limit

PE32_PLUS, EXPORTS, IMPORTS = 0x20B, 0, 1
BY_ORDINAL = 1 << 63
#: A DLL's exports are numbered in 16 bits.
MOST_SYMBOLS = 1 << 16


class Section(NamedTuple):
    name: bytes
    address: int
    offset: int
    size: int


class Pe:
    """A 64-bit DLL, with what the audit asks of an Elf. Any attribute may raise one of DAMAGE.

    Windows ignores the case of a DLL's name, so `soname` and `needed` are in lower case.
    """

    def __init__(self, path: str) -> None:
        self.path, self.soname = path, os.path.basename(path).lower()
        with naming_the_limit(), open(path, "rb", buffering=0) as file:
            start = file.read(1024)
            if not b"MZ".startswith(start[:2]):
                raise ValueError("not a PE file")
            if len(start) < 1024:
                raise TruncatedError(f"it has only {len(start)} bytes")
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        (header,) = struct.unpack_from("<I", self.data, 0x3C)
        signature, self.machine, count, optional_size, magic = struct.unpack_from("<4sHH12xH2xH", self.data, header)
        if signature != b"PE\0\0" or magic != PE32_PLUS:
            raise ValueError("not a 64-bit PE file")
        self._directories = struct.unpack_from("<I4xI", self.data, header + 24 + 112)
        table = header + 24 + optional_size
        rows = list(struct.iter_unpack("<8sIIII16x", self.data[table : table + 40 * count]))
        end = max((offset + stored for _, _, _, stored, offset in rows), default=0)
        if end > len(self.data):
            raise TruncatedError(f"it has {len(self.data):,} bytes of at least {end:,}")
        self._sections = [
            Section(name.rstrip(b"\0"), address, offset, min(used or stored, stored))
            for name, used, address, stored, offset in rows
        ]
        self._imports = list(itertools.islice(self._import_tables(), LONGEST_LIST))
        self.needed = list(dict.fromkeys(name for name, _ in self._imports))

    def _offset(self, address: int) -> int:
        for section in self._sections:
            if 0 <= address - section.address < section.size:
                return section.offset + address - section.address
        raise ValueError("an address lies in no section")

    def _string(self, address: int) -> bytes:
        start = self._offset(address)
        end = self.data.find(b"\0", start, start + LONGEST_NAME)
        if end < 0:
            raise ValueError("a name runs off its table")
        return self.data[start:end]

    def _import_tables(self) -> Iterator[tuple[str, int]]:
        """DLLs that are loaded only on first use have another table, and keep nothing from loading."""
        if not self._directories[IMPORTS]:
            return
        for at in itertools.count(self._offset(self._directories[IMPORTS]), 20):
            names, dll, addresses = struct.unpack_from("<I8xII", self.data, at)
            if not dll:
                return
            yield self._string(dll).decode(errors="replace").lower(), names or addresses

    def imported_from(self, dll: str) -> Iterator[str]:
        """The symbols that it asks of that DLL by name."""
        for start in (self._offset(table) for name, table in self._imports if name == dll):
            for at in range(start, start + 8 * MOST_SYMBOLS, 8):
                (entry,) = struct.unpack_from("<Q", self.data, at)
                if not entry:
                    break
                if not entry & BY_ORDINAL:
                    yield self._string(entry + 2).decode(errors="replace")  # past a hint of its place

    @cached_property
    def undefined(self) -> list[str]:
        return [symbol for dll in self.needed for symbol in self.imported_from(dll)]

    @cached_property
    def _export_names(self) -> tuple[int, ...]:
        if not self._directories[EXPORTS]:
            return ()
        count, table = struct.unpack_from("<24xI4xI", self.data, self._offset(self._directories[EXPORTS]))
        return struct.unpack_from(f"<{count}I", self.data, self._offset(table)) if count else ()

    def exports(self, symbol: str) -> bool:
        names, wanted = self._export_names, symbol.encode()
        at = bisect.bisect_left(names, wanted, key=self._string)
        return at < len(names) and self._string(names[at]) == wanted

    def section(self, name: str) -> Section | None:
        """The linker cuts a section's name to eight bytes."""
        return next((section for section in self._sections if section.name == name.encode()[:8]), None)

    def has_section(self, name: str) -> bool:
        return self.section(name) is not None
