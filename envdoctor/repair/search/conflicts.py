"""Says which demands could not be met together, and what comes nearest."""

from ...model.pins import allows, allows_release
from ...model.units import dotted, numbers
from ...tables import wheels
from .. import torch_wheels
from .choice import Choice
from .context import Context
from .extensions import NoBuild
from .goals import CompiledGoal, Goals


def of_choice(context: Context, goals: Goals, choice: Choice, conda_said: str | None) -> list[str]:
    found = []
    if goals.new_torch and not choice.torch and conda_said:
        found.append(
            f"conda has no torch that fits both the GPU and its other packages here ({conda_said}). "
            "The nearest set that works is a new venv, in which `envdoctor fix` installs from wheels."
        )
    elif goals.new_torch and not choice.torch:
        instead = context.planner.machine.with_another_python(goals.torch_versions) or ""
        found.append(f"No published torch fits: {_why_no_torch(context, goals.torch_versions)}. {instead}".strip())
    return found + [_no_build(context, goal, missed, choice) for goal, missed in choice.unmet]


def _no_build(context: Context, goal: CompiledGoal, missed: NoBuild, choice: Choice) -> str:
    name = goal.wanted.package.name
    sentences = [f"No build of {name}{goal.wanted.versions} was found for {choice.build.title}."]
    sentences += [f"{reason.rstrip('.')}." for reason in _telling(missed)]
    sentences += _why_not_its_torch(context, missed)
    if goal.why.essential and missed.could_ask:
        sentences.append(f"The nearest set that works is one without {name}.")
    return " ".join(sentences)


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
        here = "macOS" if context.facts.system.macos else context.facts.system.machine
        return f"envdoctor knows the wheels for Linux and Windows on x86-64 only, and this is {here}"
    by_reason: dict[str, list[str]] = {}
    for version in filter(lambda each: allows_release(versions, each), wheels.TORCH):
        reasons = [context.planner.machine.why_not(version, build) for build in wheels.TORCH[version].cuda]
        reason = ", or ".join(dict.fromkeys(each or "is not on the index as it should be" for each in reasons))
        by_reason.setdefault(reason, []).append(dotted(version))
    spans = {reason: " to ".join(dict.fromkeys([each[0], each[-1]])) for reason, each in by_reason.items()}
    return "; ".join(f"each build of {span} {reason}" for reason, span in spans.items()) or f"none is {versions}"


def broken_requirements(context: Context, versions: dict[str, str]) -> list[str]:
    return [
        f"{owner} {context.installed.version(owner)} requires {requirement.name}{requirement.specifier}, and no "
        "release of it accepts the rest of the plan."
        for owner, requirement in context.installed.broken_by(versions)
    ]


def pins_left(context: Context, versions: dict[str, str], reasons: dict[str, str]) -> list[str]:
    """`versions` are those that the plan installs."""
    left = []
    for demand in context.facts.project.demands if context.facts.project else ():
        version = versions.get(demand.name) or demand.version
        if not version or demand.necessity == "optional" or allows(demand.versions, dotted(numbers(version))):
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
    pinned = [each for each in (*wheels.OLDER_TORCH, *wheels.TORCH) if allows_release(pin, each)]
    reason = _why_not(context, pinned[-1]) if pinned else None
    release = wheels.TORCH.get(pinned[-1]) if pinned else None
    if not reason and release and all(map(context.planner.machine.lacks_nvcc, release.cuda)):
        reason = "needs CUDA 11's nvcc to build the project's extensions, and there is none here"
    return f"the pinned one {reason}" if reason else "no fitting build of the pinned one could be had"
