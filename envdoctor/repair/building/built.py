"""A package that has been built: as a wheel that holds no path of the rehearsal, and what installs it."""

import json
import os
import re
import shutil
import tempfile
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...model.packages import canonical
from .copying import is_build_output

_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$|\.(pyd|dll)$")


@dataclass(frozen=True)
class Variant:
    """What is installed in the rehearsal's copy, or in the real environment."""

    wheel: str
    origin: dict[str, Any] | None  # as direct_url.json has it
    #: For an editable install: the path of each file that has to lie in the user's folder, and where it was built.
    in_place: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Built:
    name: str
    rehearsal: Variant
    real: Variant


def is_shared_library(path: str) -> bool:
    return bool(_SHARED_LIBRARY.search(path))


def dist_info(wheel: str) -> str:
    with zipfile.ZipFile(wheel) as archive:
        return next(top for name in archive.namelist() if (top := name.partition("/")[0]).endswith(".dist-info"))


def name_of(wheel: str) -> str:
    return canonical(os.path.basename(wheel).partition("-")[0])


def files_in(folder: str) -> Iterator[str]:
    """All but a build's temporary files."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and not is_build_output(parent, name)]
        yield from (os.path.join(parent, name) for name in names if not is_build_output(parent, name))


def folder_origin(folder: str, editable: bool) -> dict[str, Any]:
    return {"url": Path(folder).as_uri(), "dir_info": {"editable": True} if editable else {}}


def record_origin(installed: Path, origin: dict[str, Any] | None) -> None:
    """The installer has written the wheel's own path into the dist-info folder `installed`."""
    entry = f"{installed.name}/direct_url.json"
    rows = [row for row in (installed / "RECORD").read_bytes().splitlines() if not row.startswith(entry.encode())]
    for name in ("RECORD", "direct_url.json"):  # either may be a link to a file of the installer's cache
        (installed / name).unlink(missing_ok=True)
    if origin:
        content = json.dumps(origin).encode()
        (installed / "direct_url.json").write_bytes(content)
        digest = urlsafe_b64encode(sha256(content).digest()).rstrip(b"=").decode()
        rows.append(f"{entry},sha256={digest},{len(content)}".encode())
    (installed / "RECORD").write_bytes(b"".join(row + b"\n" for row in rows))


def put_in_place(files: Mapping[str, str], protect: Callable[[str], None]) -> None:
    """Only a binary replaces a file that is there. A program that has the old one loaded keeps it."""
    for path, built in files.items():
        if os.path.lexists(path) and not is_shared_library(path):
            continue
        protect(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as holder:
            os.replace(shutil.copy(built, holder), path)
