"""What follows where an import failed for lack of a name that belongs to Python itself or to torch."""

import re
import sys
from typing import TYPE_CHECKING

from ..model.install import Provider
from ..model.needs import Advice, Install
from ..model.packages import Package
from ..model.pins import allows
from ..model.steps import Step
from .evidence import Evidence

if TYPE_CHECKING:
    from ..explain.catalog import Change


def _change_behind(step: Step, distribution: str, version: str | None) -> "Change | None":
    """The known one by which this version of the distribution lacks the name."""
    from ..explain import catalog, changes, names  # slow to import, and seldom needed

    change = changes.find(names.missing(step.detail, ""), catalog.load())
    return change if change and change.distribution == distribution and not allows(change.versions, version) else None


def torch_that_has_it(package: Package, other: Provider, step: Step) -> Install | None:
    """Where torch has removed the name that the import needs, no other build and no earlier release can help."""
    change = _change_behind(step, "torch", other.version) if other.name == "torch" else None
    if not change or not change.is_a_removal:
        return None
    return Install("torch", change.versions, unless_newer=package.name)


def of_another_python(e: Evidence, step: Step) -> str | None:
    """A line of evidence, where the name is one that only other versions of Python have."""
    change = _change_behind(step, "python", e.facts.python.version)
    return f"only a Python {change.versions} has that name" if change else None


def left_out_of_this_python(e: Evidence, step: Step) -> Advice | None:
    """A module of the standard library that this Python was built or packaged without, as pyenv's often lack _lzma."""
    absent = re.match(r"ModuleNotFoundError: No module named '(\w+)'", step.detail)
    if not absent or absent[1] not in sys.stdlib_module_names or of_another_python(e, step):
        return None
    if e.facts.system.windows:
        return Advice(f"This Python for Windows has no {absent[1]}. Use a release that supports Windows, or WSL 2.")
    return Advice(
        f"{absent[1]} is a part of Python, and this Python was built or packaged without it. Install the system's "
        "package of it, such as python3-tk, or make the environment again with conda's or uv's Python."
    )
