"""Is an environment better than it was, and has anything in it broken?"""

from ..model.needs import Ffmpeg
from ..model.report import Finding, Report
from ..model.steps import IMPORT_TORCH


def _subject(finding: Finding) -> str:
    return finding.package or finding.id


def _faults(report: Report) -> set[tuple[object, ...]]:
    return {(each.id, each.package, each.needs) for each in report.findings if each.severity != "info"}


def _failing(report: Report) -> set[str]:
    return {_subject(each) for each in report.findings if each.severity == "error"}


def _lacking_only_ffmpeg(report: Report) -> set[str]:
    """These have the right build. The rest is for the user, since FFmpeg belongs to the system."""
    errors = [each for each in report.findings if each.severity == "error"]
    others = {_subject(each) for each in errors if [type(need) for need in each.needs] != [Ffmpeg]}
    return _failing(report) - others


def has_moved_on(start: Report, before: Report, after: Report) -> bool:
    """Some fault is gone, if only to show the next one, and none that was mended since the `start` is back."""
    mended = _faults(start) - _faults(before)
    return bool(_faults(before) - _faults(after)) and not mended & _faults(after)


def is_better(before: Report, after: Report) -> bool:
    """An error is gone, or now waits only for the user. Where there was none, a warning is gone."""
    if _failing(before):
        now_waiting = _lacking_only_ffmpeg(after) - _lacking_only_ffmpeg(before)
        return bool(_failing(before) - (_failing(after) - now_waiting))
    kinds_after = {(each.id, each.package) for each in after.findings if each.severity != "info"}
    return any((each.id, each.package) not in kinds_after for each in before.findings if each.severity == "warning")


def broken(before: Report, after: Report) -> list[str]:
    """What worked, and does not now. A fault that an earlier one had hidden is not new."""
    passed = {step.name for step in before.steps if step.passed}
    lines = [f"{step.name}: {step.detail}" for step in after.steps if step.failed and step.name in passed]
    proven = {probe.label for probe in before.probes if probe.status == "passed"}
    lines += [
        f"{probe.label}: {probe.detail or probe.status}"
        for probe in after.probes
        if probe.failed and probe.label in proven
    ]
    # Until torch imports, nothing else can be known to work.
    torch_fails = any(step.name == IMPORT_TORCH and step.failed for step in before.steps)
    if before.facts and before.facts.torch and not torch_fails:
        for finding in after.findings:
            was_there = not finding.package or before.facts.package(finding.package)
            if finding.severity == "error" and _subject(finding) not in _failing(before) and was_there:
                lines.append(finding.summary)
        known = {(each.declared_by.name, each.name) for each in before.facts.install.unmet}
        for unmet in after.facts.install.unmet if after.facts else ():
            owner = unmet.declared_by
            if unmet.installed and (owner.name, unmet.name) not in known and before.facts.package(owner.name):
                lines.append(
                    f"{owner.title} requires {unmet.name}{unmet.specifier}, and has {unmet.installed.version}."
                )
    return lines
