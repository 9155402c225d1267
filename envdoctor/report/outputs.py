"""What an --output stands for: which file, in which format, and whether it may be written."""

import contextlib
import os
import re
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model.errors import ResourceError, UsageError
from ..model.job import Job
from ..probes.loading import suffixes
from . import store, streams

_FORMS = {".json": "json", ".md": "markdown", ".markdown": "markdown", ".txt": "text", ".log": "text"}


def expand(template: str, job: Job | None) -> Path:
    """Fill in {job}, {host} and {rank}. Where tasks would share a file, the rank is added to its name."""
    if job:
        values = {"job": job.id, "host": job.node, "rank": str(job.rank)}
    else:
        values = {"job": "none", "host": socket.gethostname().partition(".")[0], "rank": "0"}
    if unknown := set(re.findall(r"\{(\w*)\}", template)) - set(values):
        raise UsageError(f"--output knows {{job}}, {{host}} and {{rank}}, but not {{{min(unknown)}}}")
    path = Path(os.path.expanduser(re.sub(r"\{(\w+)\}", lambda found: values[found[1]].replace("/", "_"), template)))
    try:
        path.absolute()
    except FileNotFoundError:
        raise ResourceError(f"cannot write {path}: the current folder has been deleted") from None
    if not job or job.size == 1 or "{rank}" in template or ("{host}" in template and job.local_size == 1):
        return path
    if os.path.isdir(path) or streams.is_stream(path):
        return path
    return path.with_name(f"{path.stem}-{job.rank}{path.suffix}")


def _possible_paths(inputs: Sequence[str]) -> Iterator[str]:
    """A script's arguments are among the inputs, and one may be written --config=FILE."""
    for word in inputs:
        yield word
        if "=" in word:
            yield word.partition("=")[2]


def _same_file(path: Path, other: str) -> bool:
    try:
        return os.path.realpath(path) == os.path.realpath(other) or os.path.samefile(path, other)
    except (OSError, ValueError):
        return False


def _is_inside(path: Path, folder: str) -> bool:
    parents = {*Path(os.path.abspath(path)).parents, *Path(os.path.realpath(path)).parents}
    return any(_same_file(parent, folder) for parent in parents)


def _is_read_from(path: Path, folder: str) -> bool:
    """`data` reads the binary files in a folder, and `compare` the reports of checks.

    Anything else may be what the same command saved there last time.
    """
    with contextlib.suppress(OSError, UsageError):
        with open(path, "rb") as file:
            start = file.read(4096)
        is_binary = b"\0" in start or start.startswith(b"\x80")  # the second is how a pickle starts
        is_data = is_binary or path.name.lower().endswith(suffixes.ALL)  # CSV and PLY may be text
        return _is_inside(path, folder) and (is_data or store.read(path).get("command") == "check")
    return False


def _input_at(path: Path, inputs: Sequence[str]) -> str | None:
    """The input that would be lost if this file were replaced."""
    if streams.is_open_as(path, 0):
        return "standard input"
    for name in _possible_paths(inputs):
        if _same_file(path, name):
            return name
        if os.path.isdir(name) and _is_read_from(path, name):
            return f"a file in {name}"
    return None


def choose(template: str, form: str | None, job: Job | None, inputs: Sequence[str]) -> tuple[Path, str]:
    """The path and the format. `form` is --format, which counts where the suffix says nothing."""
    path = expand(template, job)
    form = _FORMS.get(path.suffix.lower(), form)
    if streams.is_stream(path):
        if not os.path.exists(path):
            raise UsageError(f"--output {template}: that descriptor is not open. Open it, or name a file")
        return path, form or "text"
    if os.path.isdir(path):
        raise UsageError(f"--output {template}: that is a folder. Name a file that ends in .json, .md or .txt")
    if file := next((folder for folder in path.parents if os.path.isfile(folder)), None):
        raise UsageError(f"--output {template}: {file} is a file, and not a folder. Name another place")
    if lost := _input_at(path, inputs):
        raise UsageError(f"--output {template} would overwrite an input ({lost}). Name another file")
    if form is None:
        raise UsageError(f"--output {template}: name a file that ends in .json, .md or .txt, or give --format")
    return path, form
