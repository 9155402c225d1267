"""Reads .pt files of either format, pickles, .npy and .npz. The content says which it is, not the name."""

from __future__ import annotations

import ast
import io
import mmap
import os
import struct
import zipfile
from typing import IO, Any, NoReturn

import torch

from . import arrays, pickles, rebuild

LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
#: The most that one compressed member may unpack to. Stored members are mapped, and have no limit.
LARGEST_MEMBER = 16 << 30


def load(path: str) -> Any:
    """Raises for a file that is damaged, or that only running its code could read."""
    if not hasattr(torch, "frombuffer"):
        raise ValueError(f"reading it safely takes torch 1.10, and this is {torch.__version__}")
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            raise ValueError("it is empty")
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        head = bytes(data[:64])
        if head.startswith(b"PK"):
            return _archive(file, data)
        if head.startswith(b"\x93NUMPY"):
            return _npy(data)
        if head.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
        if head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7z")):
            raise ValueError("it is compressed; unpack it first")
        if head[:1] not in b"\x80(c]}":
            raise ValueError("it is not a torch file, a pickle, or a NumPy file")
        values = [_stream(file, data)]
        while bytes(data[file.tell() : file.tell() + 1]) == b"\x80":  # pickle.dump was called again on the same file
            values.append(_stream(file, data))
        return values if len(values) > 1 else values[0]


def _nested(data: bytes) -> Any:
    return _stream(io.BytesIO(data), memoryview(data))


def _stream(file: IO[bytes], data: memoryview) -> Any:
    """A plain pickle, or torch's old format: five pickles, and then each storage behind its length."""
    first = pickles.read(file).content
    if type(first) is not int or first != LEGACY_MAGIC:
        return rebuild.Rebuilder(_no_storage, _nested).build(first)
    _protocol, _system, main, storage_order = (pickles.read(file) for _ in range(4))
    storages: dict[str, memoryview] = {}
    end = file.tell()
    for key in storage_order.content:
        (length,) = struct.unpack_from("<q", data, end)
        item_size = torch.empty(0, dtype=rebuild.dtype_of(main.storages[key].kind)).element_size()
        start = end + 8
        end = start + length * item_size
        if end > len(data):
            raise ValueError("it is cut short")
        storages[key] = data[start:end]
    file.seek(end)
    return rebuild.Rebuilder(storages.__getitem__, _nested).build(main.content)


def _no_storage(key: str) -> NoReturn:
    raise KeyError(key)


def _npy(data: memoryview) -> Any:
    length_format = "<H" if data[6] == 1 else "<I"  # by the version of the format
    (length,) = struct.unpack_from(length_format, data, 8)
    start = 8 + struct.calcsize(length_format)
    header = ast.literal_eval(bytes(data[start : start + min(length, 65536)]).decode("latin1"))
    body = data[start + length :]
    if header["descr"] == "|O":
        return _nested(bytes(body))
    array = arrays.from_numpy_bytes(body, header["descr"], header["shape"], header["fortran_order"])
    return array.item() if isinstance(array, torch.Tensor) and not array.dim() else array


def _archive(file: IO[bytes], data: memoryview) -> Any:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise ValueError("it is cut short: the archive has no directory") from None
    names = archive.namelist()

    def member(name: str) -> memoryview:
        entry = archive.getinfo(name)
        if entry.compress_type != zipfile.ZIP_STORED:
            if entry.file_size > LARGEST_MEMBER:
                raise ValueError(f"{name} unpacks to over {LARGEST_MEMBER >> 30} GiB")
            return memoryview(archive.read(entry))
        start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
        return data[start : start + entry.file_size]

    if names and all(name.endswith(".npy") for name in names):
        return {name[:-4]: _npy(member(name)) for name in names}
    root = next((name[: -len("data.pkl")] for name in names if name.endswith("/data.pkl")), None)
    if root is None:
        raise ValueError("it is a zip archive, but neither torch's nor NumPy's")
    if root + "constants.pkl" in names:
        raise ValueError("it is a TorchScript program, not data")
    content = pickles.read(io.BytesIO(member(root + "data.pkl"))).content
    return rebuild.Rebuilder(lambda key: member(f"{root}data/{key}"), _nested).build(content)
