"""Reads the data files that envdoctor ships: library manifests and error signatures."""

import sys
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        return tomllib.load(file)


def parse(text: str) -> dict[str, Any]:
    return tomllib.loads(text)
