"""Reads the manifest in each library's folder, and those that packages ship for themselves."""

import functools

from ..model import codec
from ..model.manifest import Manifest
from ..model.packages import Package, canonical
from ..probes import libraries
from ..tables import toml


@functools.cache
def parse(module: str, text: str) -> Manifest:
    """Raises ValueError. A key that Manifest lacks is an error, so that a typo cannot switch anything off."""
    try:
        return codec.load(Manifest, {**toml.parse(text), "module": module}, strict=True)
    except TypeError as error:
        raise ValueError(str(error)) from None


@functools.cache
def everything() -> dict[str, Manifest]:
    """Our own, by import name."""
    manifests = {}
    for module, path in libraries.having("manifest.toml").items():
        with open(path, encoding="utf-8") as file:
            try:
                manifests[module] = parse(module, file.read())
            except ValueError as error:
                raise ValueError(f"{path}: {error}") from None
    return manifests


@functools.cache
def named(name: str) -> Manifest | None:
    """By import name or distribution name, in any spelling."""
    wanted = canonical(name)
    return next((manifest for manifest in everything().values() if manifest.provided_by(wanted)), None)


def of(package: Package) -> Manifest | None:
    if package.imported_as and package.plugin and package.plugin.manifest:
        return parse(package.imported_as, package.plugin.manifest)
    return everything().get(package.module) if package.module else named(package.name)
