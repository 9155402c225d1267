"""Unmet requirements of torch, of the packages that link to it, and of what those need."""

from collections.abc import Iterator

from ...model.install import UnmetRequirement
from ...model.needs import Install, InstallListed, Need, OtherRelease
from ...model.packages import Package
from ...model.units import listing
from .. import suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule

CONFLICT = Kind(
    "requirement-conflict",
    "warning",
    "torch",
    "torch or an extension rules out the installed version of a distribution, such as triton or an NVIDIA wheel. "
    "An error when that breaks torch or an import.",
)
ABSENT = Kind(
    "requirement-missing",
    "warning",
    "torch",
    "A distribution that torch or an extension requires is not installed. An error when that breaks an import.",
)


def behind(e: Evidence, package: Package, text: str) -> Causes:
    users = {"torch", package.name, *package.depends_on}

    def explains(unmet: UnmetRequirement) -> bool:
        return unmet.needed_for in users and suspects.points_at(text, unmet.name)

    conflicts = [CONFLICT.of(name) for name, group in _conflicts(e).items() if any(map(explains, group))]
    absent = [ABSENT.of(_subject(group)) for group in _absent(e).values() if any(map(explains, group))]
    return (*conflicts, *absent)


def _conflicts(e: Evidence) -> dict[str, list[UnmetRequirement]]:
    """By the distribution whose version is wrong."""
    groups: dict[str, list[UnmetRequirement]] = {}
    for unmet in e.facts.install.unmet:
        if unmet.installed:
            groups.setdefault(unmet.name, []).append(unmet)
    return groups


def _absent(e: Evidence) -> dict[str, list[UnmetRequirement]]:
    """By who needs them, since an install with --no-deps lacks many at once."""
    groups: dict[str, list[UnmetRequirement]] = {}
    needed_for: dict[str, str] = {}
    for unmet in e.facts.install.unmet:
        if not unmet.installed:
            groups.setdefault(needed_for.setdefault(unmet.name, unmet.needed_for), []).append(unmet)
    return groups


def _subject(absent: list[UnmetRequirement]) -> str:
    return absent[0].name if len({unmet.name for unmet in absent}) == 1 else absent[0].needed_for


def _asks(unmet: UnmetRequirement) -> str:
    return f"{unmet.declared_by.title} requires {unmet.name}{unmet.specifier}"


def _versions(group: list[UnmetRequirement]) -> str:
    """What torch asks for comes first: an extension that disagrees with it has to give way."""
    specifiers = [unmet.specifier for unmet in group if unmet.needed_for == "torch"]
    if not any(specifier.startswith(("==", "~=")) for specifier in specifiers):
        specifiers = [*(unmet.specifier for unmet in group), *group[0].others_ask]
    return ",".join(dict.fromkeys(filter(None, specifiers)))


@rule
def versions(e: Evidence) -> Iterator[Detection]:
    for name, group in _conflicts(e).items():
        first = group[0]
        needs: list[Need | str] = [Install(name, _versions(group))]
        if first.pinned_by_torch:
            needs = [f"torch pins this {name}.", OtherRelease(first.needed_for, beside="torch")]
        users = list(dict.fromkeys(each.needed_for for each in group))
        title, verb = first.installed.title if first.installed else name, "needs" if len(users) == 1 else "need"
        yield CONFLICT(
            f"{title} is not the version that {listing(users, 4)} {verb}.",
            map(_asks, group),
            *needs,
            package=name,
            layer=suspects.layer_of(group),
        )


@rule
def present(e: Evidence) -> Iterator[Detection]:
    for needed_for, group in _absent(e).items():
        names = list(dict.fromkeys(unmet.name for unmet in group))
        wanted = [name + _versions([unmet for unmet in group if unmet.name == name]) for name in names]
        verb = "is" if len(names) == 1 else "are"
        yield ABSENT(
            f"{needed_for} needs {listing(names, limit=4)}, which {verb} not installed.",
            map(_asks, group[:4]),
            InstallListed(tuple(wanted)),
            package=_subject(group),
            layer=suspects.layer_of(group),
        )
