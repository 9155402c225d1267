"""Finds the manifests and probes that installed packages ship for themselves. Nothing of theirs is imported."""

import configparser
import os
from collections.abc import Iterable, Iterator

from ..model.packages import Plugin
from ..probes.worker.results import Survey
from . import imports, manifests
from .disk import read_text
from .distributions import Distribution

GROUP = "envdoctor.libraries"


def installed(distributions: Iterable[Distribution], survey: Survey) -> dict[str, Plugin]:
    """By the import name of the library that each is for."""
    found: dict[str, Plugin] = {}
    for distribution in distributions:
        for module, folder in _entry_points(distribution):
            if module != "torch" and module not in found:
                found[module] = _read(module, folder, distribution.name, survey)
    return found


def _entry_points(distribution: Distribution) -> Iterator[tuple[str, str]]:
    text = distribution.read("entry_points.txt")
    if GROUP in text:
        parser = configparser.ConfigParser(delimiters=["="], strict=False, interpolation=None)
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        parser.read_string(text)
        yield from parser.items(GROUP) if parser.has_section(GROUP) else ()


def _read(module: str, folder: str, provider: str, survey: Survey) -> Plugin:
    """`folder` is the dotted name of the package that holds manifest.toml and probe.py."""
    top, *inner = folder.split(".")
    path = os.path.join(imports.locate(top, survey) or top, *inner, "manifest.toml")
    if not os.path.isfile(path):
        return Plugin(provider, error=f"{path} is missing")
    text = read_text(path)
    try:
        manifests.parse(module, text)
    except ValueError as error:
        return Plugin(provider, error=f"{path}: {error}")
    return Plugin(provider, text, f"{folder}.probe")
