"""Saves reports without ever showing half of one, and loads them from JSON or from a pasted issue."""

import base64
import contextlib
import io
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from ..model import codec
from ..model.errors import UsageError
from ..model.facts import Job
from ..model.report import SCHEMA, Report

#: A report of 64 GPUs and every library takes under 2 MiB.
LARGEST = 32 << 20
#: Starts the line of a Markdown report that holds the JSON, where plain JSON would not fit.
PACKED = "envdoctor-zlib:"


def load(path: str | os.PathLike[str]) -> Report:
    """Read a JSON report, or a Markdown one with any text around it. Raises ValueError, with the reason."""
    return typed(read(path), path)


def open_input(path: str | os.PathLike[str]) -> io.BufferedReader:
    """A file, or standard input for '-'."""
    try:
        return open(0, "rb", closefd=False) if path == "-" else open(path, "rb")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    with open_input(path) as file:
        data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise UsageError(f"{path}: over {LARGEST >> 20} MiB, which no report is")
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
        raise UsageError(f"its JSON is damaged or cut short ({error})") from None
    version = value.get("schema") if isinstance(value, dict) else None
    if type(version) is not int or version < 1:
        raise UsageError("not an envdoctor report: it has no format version")
    if version > SCHEMA:
        raise UsageError(
            f"it is in report format {version}, and this envdoctor reads up to {SCHEMA}. Upgrade envdoctor"
        )
    return dict(value)


def expand(template: str, job: Job | None) -> Path:
    """Fill in {job}, {host} and {rank}. Where tasks would share a name, the rank is added to it."""
    values = (
        {"job": job.id, "host": job.node, "rank": str(job.rank)}
        if job
        else {"job": "none", "host": os.uname().nodename.partition(".")[0], "rank": "0"}
    )
    if unknown := set(re.findall(r"\{(\w*)\}", template)) - set(values):
        raise UsageError(f"--output knows {{job}}, {{host}} and {{rank}}, but not {{{min(unknown)}}}")
    path = Path(os.path.expanduser(re.sub(r"\{(\w+)\}", lambda found: values[found[1]].replace("/", "_"), template)))
    distinct = not job or job.size == 1 or "{rank}" in template or ("{host}" in template and job.local_size == 1)
    return path if distinct or not job else path.with_name(f"{path.stem}-{job.rank}{path.suffix}")


def save(path: Path, text: str) -> None:
    """Write beside the target and rename, which is atomic on a shared file system too."""
    data = text.encode(errors="replace")
    try:
        if path.exists() and not path.is_file():  # /dev/stdout, or a pipe
            path.write_bytes(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".envdoctor-{os.urandom(8).hex()}.part")
        try:
            with open(partial, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, path)
        finally:
            with contextlib.suppress(FileNotFoundError):
                partial.unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
