"""Which other releases to try for a package that fails to import, where nothing says what it needs."""

from ...model.units import numbers
from .installed import Installed

#: How many minor releases to go back, in turn.
_STRIDES = (1, 2, 4, 8)
#: The same for major releases, of which some projects make many in a year.
_MAJOR_STRIDES = (1, 4, 16)


def newer(installed: Installed, name: str) -> str | None:
    """None for a package that came from no index or channel."""
    version = installed.version(name)
    published = installed.is_from_an_index(name) or installed.conda_name(name)
    return f"{name}>{version.partition('+')[0]}" if version and published else None


def in_turn(installed: Installed, name: str, beside: str | None) -> tuple[str, ...]:
    """Requirements. The same major release comes first, since the user's code is likeliest to go on working with it."""
    found = []
    if later := newer(installed, name):
        found += [f"{later},<{_version(installed, name)[0] + 1}", later]
    if beside and (later_beside := newer(installed, beside)):
        found += [*_earlier_majors(installed, beside), later_beside]
    if later:
        found += _earlier(installed, name)
    return tuple(dict.fromkeys(found))


def _version(installed: Installed, name: str) -> tuple[int, int]:
    major, minor, *_ = *numbers(installed.version(name)), 0, 0
    return major, minor


def _earlier(installed: Installed, name: str) -> list[str]:
    """Ever further back."""
    major, minor = _version(installed, name)
    steps = [f"{name}<{major}.{minor - stride + 1}" for stride in _STRIDES if stride <= minor]
    return [*steps, *_earlier_majors(installed, name)[:1]]


def _earlier_majors(installed: Installed, name: str) -> list[str]:
    """Under version 1, a minor release counts as a major one."""
    major, minor = _version(installed, name)
    if not major:
        return [f"{name}<0.{minor}"]
    return [f"{name}<{major - stride + 1}" for stride in _MAJOR_STRIDES if stride <= major]
