"""What torch and the extensions rest on: NVIDIA's wheels, MKL, pins, and which copy of torch is in use."""

from collections.abc import Iterable

from ...model.facts import Package
from ..evidence import Evidence
from ..registry import Causes


def behind(e: Evidence, package: Package, said: Iterable[str]) -> Causes:
    """The faults of other distributions that would explain what went wrong with this package, given what was said."""
    return ()
