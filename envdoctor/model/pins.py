"""Whether a version meets a pin. A tag such as +cu118 is left out, since the audit judges builds."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from .units import dotted

#: Higher than any patch release of torch.
_PATCHES = 10


def without_tags(pin: str) -> str:
    return ",".join(part.partition("+")[0] for part in pin.split(","))


def allows(pin: str, version: str | None) -> bool:
    """A version that cannot be read is given the benefit of the doubt."""
    try:
        return SpecifierSet(without_tags(pin)).contains(Version(version or ""), prereleases=True)
    except InvalidVersion:
        return True


def allows_release(pin: str, release: tuple[int, ...]) -> bool:
    """Some patch of a release such as (2, 4). Those of torch share an ABI."""
    patches = (dotted((*release[:2], patch)) for patch in range(_PATCHES))
    return any(SpecifierSet(without_tags(pin)).filter(patches))
