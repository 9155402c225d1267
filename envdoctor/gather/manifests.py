"""Reads the manifest in each library's folder."""

import functools

from ..model import codec
from ..model.facts import Package, canonical
from ..model.manifest import Manifest
from ..probes import libraries
from ..tables import toml


@functools.cache
def everything() -> dict[str, Manifest]:
    """By import name. A key that Manifest lacks is an error, so that a typo cannot switch anything off."""
    manifests = {}
    for module, path in libraries.having("manifest.toml").items():
        try:
            manifests[module] = codec.load(Manifest, {"module": module, **toml.read(path)}, strict=True)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from None
    return manifests


def named(name: str) -> Manifest | None:
    """By import name or distribution name, in any spelling."""
    return next((manifest for manifest in everything().values() if manifest.provided_by(canonical(name))), None)


def of(package: Package) -> Manifest | None:
    return everything().get(package.module) if package.module else named(package.name)
