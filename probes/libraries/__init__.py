"""One folder for each library, named as the library is imported. docs/architecture.md says what a folder holds."""

from __future__ import annotations

import os

FOLDER = os.path.dirname(__file__)


def names() -> list[str]:
    return sorted(name for name in os.listdir(FOLDER) if name.isidentifier() and not name.startswith("_"))


def having(file: str) -> dict[str, str]:
    """The path of this file, for each library whose folder has one."""
    paths = {name: os.path.join(FOLDER, name, file) for name in names()}
    return {name: path for name, path in paths.items() if os.path.exists(path)}
