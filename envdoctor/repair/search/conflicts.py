"""Says which demands could not be met together, and what comes nearest."""

from packaging.specifiers import SpecifierSet

from ...gather import manifests
from ...model.units import dotted, numbers
from ...tables import wheels
from .. import torch_wheels
from .choosing import Choice
from .context import Context
from .extensions import NoBuild
from .goals import Goals


def of_choice(context: Context, goals: Goals, choice: Choice) -> list[str]:
    found = []
    if goals.new_torch and not choice.torch:
        found.append(f"No published torch fits: {_why_no_torch(context, goals.torch_versions)}.")
    for goal, missed in choice.unmet:
        name = goal.wanted.package.name
        manifest = manifests.of(goal.wanted.package)
        manifest_note = manifest.install.build_note if manifest else None
        sentences = [f"{name}{goal.wanted.versions} has no build for {choice.build.title}."]
        sentences += [
            f"{reason[0].upper()}{reason[1:].rstrip('.')}." if not reason.startswith(name) else f"{reason}."
            for reason in _telling(missed)
        ]
        sentences += _why_not_its_torch(context, missed)
        if manifest_note:
            sentences.append(manifest_note)
        elif goal.why.essential:
            sentences.append(f"The nearest set that works is one without {name}.")
        found.append(" ".join(sentences))
    return found


def _telling(missed: NoBuild) -> list[str]:
    """The newest wheel's fault, and the last thing that was tried."""
    return list(dict.fromkeys([*missed.reasons[:1], *missed.reasons[-1:]]))


def _why_not_its_torch(context: Context, missed: NoBuild) -> list[str]:
    version = max(missed.torches, default=())
    reason = _why_not(context, version) if len(version) > 1 else None
    return [f"It has one for torch {dotted(version)}, which {reason}."] if reason else []


def _why_not(context: Context, version: tuple[int, ...]) -> str | None:
    """Why no build of a release of torch can run here."""
    release = wheels.TORCH.get(version[:2])
    if not release:
        return "is too old to be planned for" if version < min(wheels.TORCH) else None
    reasons = [context.planner.machine.why_not(version[:2], build) for build in release.cuda]
    return reasons[-1] if all(reasons) else None


def _why_no_torch(context: Context, versions: str) -> str:
    if not torch_wheels.has_wheels(context.facts):
        return f"envdoctor knows the wheels for x86-64 only, and this is {context.facts.system.machine}"
    by_reason: dict[str, list[tuple[int, ...]]] = {}
    for version in filter(lambda each: torch_wheels.allows(versions, each), wheels.TORCH):
        for build in wheels.TORCH[version].cuda:
            reason = context.planner.machine.why_not(version, build) or "is not on the index, or failed the audit"
            by_reason.setdefault(reason, []).append(version)
    parts = []
    for reason, releases in by_reason.items():
        span = " to ".join(dict.fromkeys(map(dotted, (releases[0], releases[-1]))))
        parts.append(
            f"each build of {span} that is left {reason}" if parts else f"some or all builds of {span}: each {reason}"
        )
    return "; ".join(parts)


def broken_requirements(context: Context, versions: dict[str, str]) -> list[str]:
    return [
        f"{owner} {context.installed.version(owner)} requires {requirement.name}{requirement.specifier}, and no release "
        "of it accepts the rest of the plan."
        for owner, requirement in context.installed.broken_by(versions)
    ]


def pins_left(context: Context, versions: dict[str, str], reasons: dict[str, str]) -> list[str]:
    """`versions` are those that the plan installs."""
    left = []
    for demand in context.facts.project.demands if context.facts.project else ():
        version = versions.get(demand.name) or demand.version
        allowed = SpecifierSet(torch_wheels.without_tags(demand.versions))
        if not version or demand.necessity == "optional" or allowed.contains(dotted(numbers(version)) or "0", True):
            continue
        reason = reasons.get(demand.name) or _why_left(context, demand.name, demand.versions, demand.name in versions)
        left.append(f"{demand.name}{demand.versions} ({demand.place}): {version} is used, since {reason}.")
    return left


def _why_left(context: Context, name: str, pin: str, is_planned: bool) -> str:
    if name == "python":
        return "that is this environment's"
    if not is_planned:
        return "it is installed, and no error calls for a change"
    if name != "torch":
        return "the pinned release has no build for this torch"
    pinned = [each for each in (*wheels.OLDER_TORCH, *wheels.TORCH) if torch_wheels.allows(pin, each)]
    reason = _why_not(context, pinned[-1]) if pinned else None
    return f"the pinned one {reason}" if reason else "no fitting build of the pinned one could be had"
