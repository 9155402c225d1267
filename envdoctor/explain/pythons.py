"""Whether a version that a fix asks for can be installed on the log's Python, and on which Python it can."""

import functools
import os
import re
from typing import Any

from ..model.packages import canonical
from ..model.units import numbers
from ..tables import toml
from .catalog import FOLDER

#: The minor versions of Python 3 that the rows of pythons.toml are for.
_MINORS = range(6, 16)
#: Where the log does not show its Python, a fix is taken to work if it does on this one.
_USUAL_MINOR = 10
_NUMBER = "[0-9]{1,9}"
_VERSION = rf"{_NUMBER}(?:\.{_NUMBER}){{0,3}}(?:(?:\.post|rc){_NUMBER})?"
_CLAUSE = rf"(?:=={_NUMBER}(?:\.{_NUMBER})?\.\*|(?:<=?|>=|==){_VERSION})"
_PIN = re.compile(rf'(?<=[ "])([A-Za-z][\w.-]*)({_CLAUSE}(?:,{_CLAUSE})*)(?=[ "]|$)')


@functools.cache
def _table() -> dict[str, Any]:
    return toml.read(os.path.join(FOLDER, "pythons.toml"))


def _bound(side: str, distribution: str, minor: int) -> str | None:
    row = _table()[side].get(canonical(distribution), "").split()
    beyond_the_row = row[-1] if row and side == "oldest" else None
    return dict(zip(_MINORS, row, strict=False)).get(minor, beyond_the_row)


def _installs(distribution: str, versions: str, minor: int) -> bool:
    oldest, newest = _bound("oldest", distribution, minor), _bound("newest", distribution, minor)
    if not oldest and not newest:
        return True
    if "none" in (oldest, newest):
        return False
    from packaging.specifiers import SpecifierSet

    ends = (oldest or "0", newest or "99999")
    wanted = SpecifierSet(f"{versions},>={ends[0]},<={ends[1]}")
    # If two ranges overlap, the overlap holds an end of one of them.
    return any(end in wanted for end in (*ends, *re.findall(_VERSION, versions)))


def _minor(python: str | None) -> int:
    return min(max(numbers(python)[1], _MINORS[0]), _MINORS[-1]) if python else _USUAL_MINOR


def has_wheels(distribution: str) -> bool:
    """As far as is known."""
    return bool(_bound("oldest", distribution, _MINORS[0]))


def outgrown(distribution: str, release: str, python: str | None) -> dict[str, str]:
    """If that release is from before this Python, `last_python` that has its wheel and `first_release` for this one."""
    if not has_wheels(distribution) or not re.fullmatch(_VERSION, release):
        return {}
    fitting = [each for each in _MINORS if _installs(distribution, f"=={release}", each)]
    if not fitting or fitting[-1] >= (_minor(python) if python else _MINORS[-1]):
        return {}
    first = _bound("oldest", distribution, _minor(python)) if python else None
    return {"last_python": f"3.{fitting[-1]}"} | ({"first_release": first} if first and first != "none" else {})


def obstacle(command: str, python: str | None) -> str | None:
    """What to say before a `pip install` whose versions are not published for this Python."""
    pins = _PIN.findall(command) if "pip install" in command and "--no-build-isolation" not in command else []
    minor = _minor(python)
    unfit = [name + versions for name, versions in pins if not _installs(name, versions, minor)]
    if not unfit:
        return None
    fitting = [each for each in _MINORS if all(_installs(name, versions, each) for name, versions in pins)]
    if not fitting:
        return f"PyPI has no wheel of {unfit[0]} for Python 3.6 or later, so this needs its maker's own index:"
    nearest = min(fitting, key=lambda each: abs(each - minor))
    needed = f"Python 3.{nearest} or {'older' if nearest < minor else 'later'}"
    if python:
        return f"Python {python} has no {unfit[0]}, so this takes a new environment with {needed}:"
    return f"This takes {needed}:"
