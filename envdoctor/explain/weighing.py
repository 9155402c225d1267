"""Marks each cause confirmed, possible or ruled out, by what a check found."""

from dataclasses import replace

from ..model.facts import Package
from ..model.report import Cause, Finding, Report
from ..probes.plurals import count
from . import causes
from .diagnosis import Diagnosis

_STATES = ("confirmed", "possible", "ruled-out")


def _concerns(finding: Finding, cause: causes.Cause, suspect: Package | None, named: bool) -> bool:
    """A fault in some other package confirms nothing."""
    if finding.id not in cause.findings.split() or (
        finding.severity == "info" and finding.id in ("library-shadowed", "nvcc-torch-mismatch")
    ):
        return False
    if cause.layer == "torch" or finding.package == "torch":
        return finding.package == "torch" and cause.layer != "extension"
    return not named or finding.package in (None, "torch-geometric", suspect and suspect.name)


def _could_see(check: Report, cause: causes.Cause, suspect: Package | None, named: bool) -> bool:
    facts = check.facts
    if not facts or not facts.torch or check.verdict == "incomplete":
        return False
    audited = (
        [suspect]
        if named
        else [package for package in facts.packages if package.module != "torch" and package.binaries]
    )
    if cause.layer == "extension" and not (
        audited and all(p and p.binaries and not any(b.unknown for b in p.binaries) for p in audited)
    ):
        return False
    imported = any(step.name == "import torch" and step.status == "passed" for step in check.steps)
    # Whether an extension lacks GPU code is judged only beside a CUDA torch.
    comparable = bool(facts.torch.cuda) or (cause.sight == "install" and "cpu-only" not in cause.findings)
    return {
        "install": imported and comparable,
        "import": imported,
        "gpu": check.gpus_tested > 0 and comparable,
        "toolkit": comparable and bool(facts.toolkit.selected and facts.toolkit.selected.version),
        None: False,
    }[cause.sight]


def weigh(diagnosis: Diagnosis, check: Report | None) -> Report:
    library = diagnosis.error.library if diagnosis.error else None
    named = library not in (None, "torch_geometric")
    suspect = check.facts.package(library) if check and check.facts and library else None
    weighed = []
    for number, name in enumerate(diagnosis.causes):
        row = causes.CAUSES[name]
        cause = Cause(
            name, row.layer, "possible", row.summary, fix=row.step, upstream=None if number else diagnosis.upstream
        )
        proof = [finding for finding in check.findings if _concerns(finding, row, suspect, named)] if check else []
        if proof:
            cause = replace(
                cause,
                state="confirmed",
                evidence=tuple(f"{f.id}: {f.summary}" for f in proof),
                fix=proof[0].fix or row.step,
            )
        elif check and _could_see(check, row, suspect, named):
            cause = replace(cause, state="ruled-out", evidence=("the check found no sign of it here",), fix="")
        weighed.append(cause)
    weighed.sort(key=lambda cause: _STATES.index(cause.state))
    report = check or Report(verdict="incomplete")
    return replace(
        report,
        command="explain",
        error=diagnosis.error,
        causes=tuple(weighed),
        headline=_headline(diagnosis, weighed, check),
    )


def _headline(diagnosis: Diagnosis, weighed: list[Cause], check: Report | None) -> str:
    if not diagnosis.error:
        text = "No error was found in this log."
    elif not weighed:
        text = "This is an ordinary Python error, with no sign of the machine, the install or invalid tensors."
    elif weighed[0].state == "ruled-out":
        text = (
            f"{count(len(weighed), 'known cause')} ruled out here. Was the log written on another machine, or in "
            "another environment?"
        )
    else:
        text = (
            f"{'Confirmed' if weighed[0].state == 'confirmed' else 'Most likely'}: {weighed[0].id} "
            f"({weighed[0].layer})."
        )
    return f"{text} This environment: {check.headline}" if check else f"{text} Only the text was read."
