"""Reads what torch, NumPy and pickle save: .pt files of either format, pickles, .npy and .npz."""

from __future__ import annotations

import ast
import io
import mmap
import struct
import zipfile
import zlib
from typing import IO, Any, NoReturn

import torch

from . import arrays, pickles, rebuild
from .errors import Refused, UnknownFormat, WrongChecksum
from .limits import Budget

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
LEGACY_HEADER = b"\x80\x02\x8a\x0a" + _LEGACY_MAGIC.to_bytes(10, "little")
PICKLE_HEADERS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
#: Protocols 0 and 1 have no header, and begin as much text does.
OLD_PICKLE_HEADERS = (b"(", b"c", b"]", b"}")
_BLOCK = 16 << 20


class Reader:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def pickles(self, file: IO[bytes], data: memoryview) -> Any:
        values = [self._stream(file, data)]
        while bytes(data[file.tell() : file.tell() + 1]) == b"\x80":  # pickle.dump was called again on the same file
            values.append(self._stream(file, data))
        return values if len(values) > 1 else values[0]

    def _nested(self, data: bytes) -> Any:
        return self._stream(io.BytesIO(data), memoryview(data))

    def _stream(self, file: IO[bytes], data: memoryview) -> Any:
        """A plain pickle, or torch's old format: five pickles, and then each storage behind its length."""
        first = pickles.read(file)
        if type(first.content) is not int or first.content != _LEGACY_MAGIC:
            return rebuild.Rebuilder(_no_storage, self._nested, self._budget).rebuild(first)
        _protocol, _system, main, storage_order = (pickles.read(file) for _ in range(4))
        storages: dict[str, memoryview] = {}
        end = file.tell()
        for key in storage_order.content:
            (length,) = struct.unpack_from("<Q", data, end)
            start = end + 8
            end = start + length * arrays.item_size(rebuild.dtype_of(main.storages[key].kind))
            if end > len(data):
                raise ValueError("it is cut short")
            storages[key] = data[start:end]
        file.seek(end)
        return rebuild.Rebuilder(storages.__getitem__, self._nested, self._budget).rebuild(main)

    def npy(self, data: memoryview) -> Any:
        length_format = "<H" if data[6] == 1 else "<I"  # by the version of the format
        (length,) = struct.unpack_from(length_format, data, 8)
        start = 8 + struct.calcsize(length_format)
        header = ast.literal_eval(bytes(data[start : start + min(length, 65536)]).decode("latin1"))
        body = data[start + length :]
        if header["descr"] == "|O":
            return self._nested(bytes(body))
        array = arrays.from_numpy_bytes(body, header["descr"], header["shape"], header["fortran_order"])
        return array.item() if isinstance(array, torch.Tensor) and not array.dim() else array

    def archive(self, file: IO[bytes], data: memoryview) -> Any:
        try:
            archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise ValueError("it is cut short: the archive has no directory") from None
        names = archive.namelist()
        is_numpy = all(name.endswith(".npy") for name in names)
        root = next((name[: -len("data.pkl")] for name in names if name.endswith("/data.pkl")), None)
        if root is None and not is_numpy:
            raise UnknownFormat
        if f"{root}constants.pkl" in names:
            raise Refused("it is a TorchScript program, not data")
        self._budget.unpack(sum(entry.file_size for entry in archive.infolist() if entry.compress_type))
        if is_numpy:
            return {name[:-4]: self.npy(_member(archive, name, data)) for name in names}
        content = pickles.read(io.BytesIO(_member(archive, f"{root}data.pkl", data)))
        rebuilder = rebuild.Rebuilder(
            lambda key: _member(archive, f"{root}data/{key}", data), self._nested, self._budget
        )
        return rebuilder.rebuild(content)


def _no_storage(key: str) -> NoReturn:
    raise KeyError(key)


def _member(archive: zipfile.ZipFile, name: str, data: memoryview) -> memoryview:
    entry = archive.getinfo(name)
    if entry.compress_type != zipfile.ZIP_STORED:
        try:
            return _unpacked(archive, entry)
        except (zipfile.BadZipFile, zlib.error):
            raise WrongChecksum(name) from None
    start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
    content = data[start : start + entry.file_size]
    if entry.CRC and zlib.crc32(content) != entry.CRC:  # torch can be told to write 0 for every checksum
        raise WrongChecksum(name)
    return content


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> memoryview:
    with archive.open(entry) as member:
        if entry.file_size <= _BLOCK:
            return memoryview(member.read(_BLOCK))
        content = mmap.mmap(-1, entry.file_size, access=mmap.ACCESS_COPY)
        zeros, end = bytes(_BLOCK), 0
        while block := member.read(_BLOCK):
            if block != zeros:  # a page that is never written takes no memory
                content[end : end + len(block)] = block
            end += len(block)
        return memoryview(content)[:end]
