"""Tells a file's format, and reads it. The content says which it is, but for the formats that have no header."""

from __future__ import annotations

import contextlib
import gzip
import io
import mmap
import os
import pickle
from typing import IO, Any

import torch

from . import hdf5, ply, safetensors, saved, suffixes
from .errors import Refused, UnknownFormat
from .limits import Budget
from .tables import Table

_GZIP = b"\x1f\x8b"
#: bzip2, xz, Zstandard, LZ4, and zlib at each level, which is what joblib uses.
_COMPRESSED = (_GZIP, b"BZh", b"\xfd7z", b"(\xb5/\xfd", b'\x04"M\x18', b"x\x01", b"x^", b"x\x9c", b"x\xda")
_BLOCK = 16 << 20
#: A larger file is mapped. For a small one, that costs more than one read.
_LARGEST_COPIED = 1 << 18
_ZIP = b"PK\x03\x04"


def load(path: str, budget: Budget | None = None) -> Any:
    """Tensors in plain containers. A CSV file gives a Table, and a file with no header a memoryview of its bytes."""
    if not hasattr(torch, "frombuffer"):
        raise Refused(f"reading it safely takes torch 1.10, and this is {torch.__version__}")
    budget = budget or Budget()
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        budget.read(size)
        if path.lower().endswith((*suffixes.GZIPPED, *suffixes.WITH_HEADER)) and file.peek(2).startswith(_GZIP):
            data = _unzipped(file, budget)
        elif size > _LARGEST_COPIED:
            return _read(path, file, memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), budget)
        else:
            data = file.read(size)
    return _read(path, io.BytesIO(data), memoryview(data), budget)


def _unzipped(file: IO[bytes], budget: Budget) -> bytes:
    content = io.BytesIO()
    with gzip.open(file) as packed:
        while block := packed.read(_BLOCK):
            budget.unpack(len(block))
            content.write(block)
    return content.getvalue()


def _read(path: str, file: IO[bytes], data: memoryview, budget: Budget) -> Any:
    name, head = suffixes.without_gz(path.lower()), bytes(data[:64])
    is_known = name.endswith(suffixes.WITH_HEADER)
    if head.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    if name.endswith(suffixes.TABLES):
        return Table(path, budget)
    if name.endswith(".safetensors") and head:
        return safetensors.read(data)
    if head.startswith(_ZIP) or (is_known and head.startswith(b"PK")):
        return saved.Reader(budget).archive(file, data)
    if head.startswith(b"\x93NUMPY"):
        return saved.Reader(budget).npy(data)
    if head.startswith(ply.MAGIC):
        return ply.read(data)
    if head.startswith(hdf5.MAGIC) or (head and name.endswith(suffixes.HDF5)):
        return hdf5.read(file, data, budget)
    if name.endswith(suffixes.RAW) and not head.startswith(saved.LEGACY_HEADER):
        return data
    if not is_known:
        with contextlib.suppress(EOFError, ValueError, pickle.UnpicklingError):  # two bytes may match by chance
            if head.startswith(saved.PICKLE_HEADERS):
                return saved.Reader(budget).pickles(file, data)
        raise UnknownFormat
    if head.startswith(_COMPRESSED):
        raise Refused("it is compressed; unpack it first")
    if head.startswith((*saved.PICKLE_HEADERS, *saved.OLD_PICKLE_HEADERS)):
        return saved.Reader(budget).pickles(file, data)
    raise ValueError(f"it does not begin as a {os.path.splitext(name)[1]} file does" if head else "it is empty")
