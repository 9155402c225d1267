"""Is what the project lists installed, and can the torch that it pins run on the GPUs?"""

import re
from collections.abc import Iterator

from ...gather import manifests
from ...model.machine import Card
from ...model.needs import Advice, Install, InstallListed, Need, TorchForGpus
from ...model.packages import canonical
from ...model.pins import allows_release
from ...model.project import Demand, Project
from ...model.report import Severity
from ...model.units import dotted, listing, numbers
from ...probes.cuda.architectures import TEGRA, runs
from ...probes.plurals import count
from ...repair import torch_wheels
from ...tables import wheels
from ...tables.wheels import Version
from ..evidence import Evidence
from ..registry import DEVICES, Detection, Kind, rule
from . import architectures, driver, required, requirements
from .project_sources import SEVERITY

MISSING = Kind(
    "project-package-missing",
    "error",
    "project",
    "A package that the project lists is not installed. A warning where the project may not need it.",
    (required.MISSING, requirements.ABSENT),
)
OTHER_VERSION = Kind(
    "project-version-differs",
    "warning",
    "project",
    "An installed version is not one that the project lists. An error where it is a major version too old, and only "
    "a note where it is near an exact pin.",
)
PIN = Kind(
    "project-pin-cannot-run",
    "error",
    "project",
    "No published build of the torch that the project pins can run on a GPU. "
    "A warning where the installed torch can, or where a conda build may compile its PTX.",
    (architectures.TORCH_ARCH, architectures.TORCH_ON_CPU, driver.TOO_OLD),
)


def _line(demand: Demand) -> str:
    if demand.origin == "import":
        return f"{demand.place} imports {demand.name}"
    return f"{demand.place} asks for {demand.name}{demand.versions}"


def installs(demands: list[Demand]) -> list[Need]:
    """A name goes to an index only where the project itself would send it there."""
    plain, imported, others = [], [], []
    for demand in demands:
        if demand.repository:
            plain.append(demand.repository)
        elif demand.origin == "index":
            plain.append(demand.requirement(demand.versions))
        elif demand.origin == "import":
            imported.append(demand.name)
        else:
            others.append(demand)
    needs: list[Need] = [InstallListed(tuple(plain))] if plain else []
    if others:
        files = listing(list(dict.fromkeys(each.place.partition(":")[0] for each in others)))
        names = listing([each.name for each in others])
        needs.append(Advice(f"Install {names} from the index, channel or URL given in {files}."))
    if imported:
        needs.append(Advice(f"Install what provides {listing(imported)}. The project's README may say how."))
    return needs


@rule
def missing(e: Evidence) -> Iterator[Detection]:
    demands = e.facts.project.demands if e.facts.project else ()
    absent = [each for each in demands if not each.present and each.necessity != "optional" and each.name != "torch"]
    # Another finding or an --ignore can be about one package, so those get a finding each.
    singled_out = {canonical(name.rpartition(":")[2]) for name in (*e.options.require, *e.options.ignore)}
    singled_out |= {each.name for each in e.facts.install.unmet}
    together: dict[Severity, list[Demand]] = {}
    for demand in absent:
        manifest = manifests.named(demand.name)
        if manifest or demand.name in singled_out:
            needs = installs([demand])
            if manifest and not demand.repository:  # the planner knows which build goes with this torch
                needs = [Install(demand.name, demand.versions if manifest.install.builds_at else "")]
            verb = "imports" if demand.origin == "import" else "lists"
            yield MISSING(
                f"The project {verb} {demand.name}, which is not installed.",
                [_line(demand)],
                *needs,
                package=demand.name,
                severity=SEVERITY[demand.necessity],
            )
        else:
            together.setdefault(SEVERITY[demand.necessity], []).append(demand)
    for severity, group in together.items():
        verb = "needs" if severity == "error" else "may need"
        names = listing([each.name for each in group], 12)
        summary = f"The project {verb} {count(len(group), 'missing package')}: {names}."
        yield MISSING(summary, map(_line, group), *installs(group), severity=severity, follows=())


def _drift(demand: Demand) -> Severity:
    installed = numbers(demand.version)
    bounds = re.findall(r"([<>=~!]+)(\d[\d.]*)", demand.versions)
    lowest = max((numbers(version) for sign, version in bounds if sign in ("==", ">=", ">", "~=")), default=())
    is_pin = all(sign == "==" for sign, _ in bounds)
    is_calendar_version = lowest[:1] > (1000,)
    if demand.necessity == "optional" or (is_pin and is_calendar_version):
        return "info"
    if not is_pin and installed[:1] < lowest[:1] and not is_calendar_version:
        return SEVERITY[demand.necessity]
    # A minor release of torch, and of what is compiled for it, is as large a step as another package's major one.
    compared = 2 if manifests.named(demand.name) else 1
    return "info" if is_pin and installed[:compared] == lowest[:compared] else "warning"


@rule
def other_versions(e: Evidence) -> Iterator[Detection]:
    project = e.facts.project
    if not project:
        return
    differing = [each for each in project.demands if not each.fits]
    if any(_why_not(e, project, card) for card in e.cards):  # these pins have to be left
        differing = [each for each in differing if each.name != "python" and not _goes_with_torch(each)]
    groups: dict[Severity, list[Demand]] = {}
    for demand in differing:
        groups.setdefault(_drift(demand), []).append(demand)
    for severity, group in groups.items():
        needs: list[Need] = []
        if severity == "warning":
            needs.append(Advice("That often works. If the project fails, use an environment with its versions."))
        elif severity == "error":
            needs += [Install(each.name, each.versions) for each in group if _goes_with_torch(each)]
            needs += installs([each for each in group if not _goes_with_torch(each) and each.name != "python"])
            needs += [Advice(f"Use Python {each.versions}.") for each in group if each.name == "python"]
        names = listing([each.name for each in group], 6)
        yield OTHER_VERSION(
            f"The project lists other versions of {count(len(group), 'package')}: {names}.",
            [f"{_line(each)}, and {each.version} is installed" for each in group],
            *needs,
            severity=severity,
        )


def _goes_with_torch(demand: Demand) -> bool:
    return bool(manifests.named(demand.name))


def _torch_of(project: Project) -> Demand | None:
    return next((each for each in project.demands if each.name == "torch"), None)


def _pinned_builds(project: Project, torch: Demand) -> list[tuple[Version, Version]]:
    """Each a release and its CUDA. Empty where the tables cannot tell."""
    published = {**wheels.OLDER_TORCH, **{version: release.cuda for version, release in wheels.TORCH.items()}}
    releases = [version for version in published if allows_release(torch.versions, version)]
    if project.cuda and (torch.origin != "conda" or numbers(project.cuda) < (12, 8)):
        return [(version, numbers(project.cuda)) for version in releases]
    if max(published) in releases:  # so a later release may do
        return []
    return [(version, build) for version in releases for build in published[version]]


def _why_not(e: Evidence, project: Project, card: Card) -> str | None:
    """Why no build that the project's pins allow can run on this card."""
    torch = _torch_of(project)
    if not torch or card.sm in TEGRA or not torch_wheels.has_wheels(e.facts):
        return None
    if project.cuda == "cpu":
        return "that is a CPU build"
    builds = _pinned_builds(project, torch)
    if not builds:
        return None
    with_code = [cuda for version, cuda in builds if wheels.has_code_for(card.sm, version, cuda)]
    if not with_code:
        targets = {sm for build in builds for sm in wheels.torch_targets(*build)}
        if card.sm < 50 and min(cuda for _, cuda in builds) < (12,):  # the table leaves out Kepler
            return None
        return f"its builds have code for sm_{min(targets)} to sm_{max(targets)}; {card.name} needs sm_{card.sm}"
    if card.driver_cuda and min(with_code)[0] > card.driver_cuda[0]:
        return f"that needs a driver for CUDA {min(with_code)[0]}, and this one is for {dotted(card.driver_cuda)}"
    return None


def _installed_torch_runs(e: Evidence, card: Card) -> bool:
    fits_driver = not card.driver_cuda or numbers(e.torch.cuda)[:1] <= card.driver_cuda[:1]
    has_code = not e.torch.archs or any(runs(target, card.sm) for target in e.torch.archs)
    return e.torch_proven(card.device) or bool(e.torch.cuda and has_code and fits_driver)


@rule
def pinned_torch(e: Evidence) -> Iterator[Detection]:
    project = e.facts.project
    torch = _torch_of(project) if project else None
    if not project or not torch:
        return
    for card in e.cards:
        reason = _why_not(e, project, card)
        works = _installed_torch_runs(e, card)
        if not reason or (works and torch.fits and not project.cuda):  # such as a build from source
            continue
        build = f", with CUDA {project.cuda}" if project.cuda not in (None, "cpu") else ""
        needs: list[Need] = [Advice(f"Keep torch {e.torch.version}, and do not install the project's pin.")]
        if not works:
            needs = [
                Advice("Do not install that version, nor the packages that are pinned to go with it."),
                TorchForGpus(),
            ]
        may_have_ptx = torch.origin == "conda" and project.cuda != "cpu"
        yield PIN(
            f"The torch that the project pins has no build for {DEVICES}.",
            [f"{_line(torch)}{build}: {reason}"],
            *needs,
            device=card.device,
            package="torch",
            severity="warning" if works or may_have_ptx else "error",
        )
