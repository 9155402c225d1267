"""Saves reports without ever showing half of one, and loads them from JSON or from a pasted issue."""

import base64
import errno
import io
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from ..model import codec
from ..model.errors import ResourceError, UsageError
from ..model.report import SCHEMA, Report
from . import streams
from .replacing import replace_file

#: A report of 64 GPUs and every library takes under 2 MiB.
LARGEST = 32 << 20
#: Starts the line of a Markdown report that holds the JSON, where plain JSON would not fit.
PACKED = "envdoctor-zlib:"
#: With these, the machine is at fault and not the name that the user gave.
_EXHAUSTED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def _failure(subject: str, error: OSError) -> Exception:
    kind = ResourceError if error.errno in _EXHAUSTED else UsageError
    return kind(f"{subject}: {error.strerror}")


def load(path: str | os.PathLike[str]) -> Report:
    """Read a JSON report, or a Markdown one with any text around it. Raises ValueError, with the reason."""
    return typed(read(path), path)


def open_input(path: str | os.PathLike[str]) -> io.BufferedReader:
    """A file, or standard input for '-'."""
    try:
        return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        raise _failure(str(path), error) from None


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open_input(path) as file:
        data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise UsageError(f"{path}: over {LARGEST >> 20} MiB, which no report is. For a log, use `envdoctor explain`")
    try:
        return _parse(data.decode(json.detect_encoding(data), errors="replace"))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def typed(value: dict[str, Any], path: str | os.PathLike[str]) -> Report:
    try:
        return codec.load(Report, value)
    except TypeError as error:
        raise UsageError(f"{path}: not an envdoctor report: {error}") from None


def _parse(text: str) -> dict[str, Any]:
    start = re.match(r'\s*(?P<json>\{\s*")', text) or re.search(
        rf'(?P<json>\{{\s*"schema"\s*:)|{PACKED}(?P<packed>[\w+/=]+)', text
    )
    if not start:
        raise UsageError("not an envdoctor report: it holds no JSON. Save one with --output report.json")
    try:
        if start["json"]:
            value = json.JSONDecoder().raw_decode(text, start.start("json"))[0]
        else:
            value = json.loads(zlib.decompressobj().decompress(base64.b64decode(start["packed"]), LARGEST))
    except (ValueError, zlib.error, RecursionError) as error:
        raise UsageError(f"its JSON is damaged or cut short ({error}). Copy the whole report again") from None
    version = value.get("schema") if isinstance(value, dict) else None
    if type(version) is not int or version < 1:
        raise UsageError("not an envdoctor report: it has no format version. Save one with --output report.json")
    if version > SCHEMA:
        raise UsageError(
            f"it is in report format {version}, and this envdoctor reads up to {SCHEMA}. Upgrade envdoctor"
        )
    return dict(value)


def save(path: Path, text: str) -> None:
    """Replace a file, or append to a stream."""
    data = text.encode(errors="replace")
    try:
        if streams.is_stream(path):
            streams.append(path, data)
        else:
            replace_file(path, data)
    except OSError as error:
        raise _failure(f"cannot write {path}", error) from None
