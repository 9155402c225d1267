"""Marks each cause confirmed, possible or ruled out, by what a check found."""

from dataclasses import replace

from ..model.facts import Facts, Package
from ..model.report import Cause, Finding, Report
from ..model.steps import IMPORT_TORCH
from ..probes.plurals import count
from . import catalog
from .catalog import KnownCause
from .diagnosis import Diagnosis

_STATES = ("confirmed", "possible", "ruled-out")
#: As notes, these findings describe something that does no harm.
_HARMLESS_AS_NOTES = ("library-shadowed", "nvcc-torch-mismatch")


def weigh(diagnosis: Diagnosis, check: Report | None) -> Report:
    known = catalog.load()
    library = diagnosis.error.library if diagnosis.error else None
    suspect = library if library and known.is_a(library, "extension") else None
    causes = [_weighed(name, known.causes[name], check, suspect) for name in diagnosis.causes]
    if causes:
        causes[0] = replace(causes[0], upstream=diagnosis.upstream)
    causes.sort(key=lambda cause: _STATES.index(cause.state))
    ending = f"This environment: {check.headline}" if check else "Only the text was read."
    return replace(
        check or Report(verdict="incomplete"),
        command="explain",
        error=diagnosis.error,
        causes=tuple(causes),
        headline=f"{_headline(diagnosis, causes)} {ending}",
    )


def _weighed(name: str, known: KnownCause, check: Report | None, suspect: str | None) -> Cause:
    """`suspect` is the extension that the frames show."""
    cause = Cause(name, known.layer, "possible", known.summary, fix=known.advice)
    if not check:
        return cause
    proof = [finding for finding in check.findings if _confirms(finding, known, check.facts, suspect)]
    if proof:
        evidence = tuple(f"{finding.id}: {finding.summary}" for finding in proof)
        return replace(cause, state="confirmed", evidence=evidence, fix=proof[0].fix or known.advice)
    if _could_have_seen(check, known, suspect):
        return replace(cause, state="ruled-out", evidence=("the check found no sign of it here",), fix="")
    return cause


def _confirms(finding: Finding, cause: KnownCause, facts: Facts | None, suspect: str | None) -> bool:
    if finding.id not in cause.confirmed_by:
        return False
    if finding.severity == "info" and finding.id in _HARMLESS_AS_NOTES:
        return False
    if finding.package == "torch":
        return cause.layer != "extension"
    if cause.layer == "torch":
        return False
    if suspect is None or finding.package is None:
        return True
    # A fault in some other package confirms nothing, unless that is a library that runs the kernels of others.
    package = facts.package(suspect) if facts else None
    return (package is not None and finding.package == package.name) or _is_front_end(finding.package)


def _is_front_end(distribution: str) -> bool:
    known = catalog.load()
    module = distribution.replace("-", "_")
    return module in known.libraries and not known.is_a(module, "extension")


def _could_have_seen(check: Report, cause: KnownCause, suspect: str | None) -> bool:
    facts = check.facts
    if not facts or not facts.torch or check.verdict == "incomplete":
        return False
    if cause.layer == "extension" and not _extensions_were_audited(facts, suspect):
        return False
    imported = any(step.name == IMPORT_TORCH and step.passed for step in check.steps)
    torch_has_cuda = bool(facts.torch.cuda)
    if cause.ruled_out_by == "import":
        return imported
    if cause.ruled_out_by == "install":
        # Whether an extension lacks GPU code is judged only beside a CUDA torch.
        return imported and (torch_has_cuda or "extension-cpu-only" not in cause.confirmed_by)
    if cause.ruled_out_by == "gpu":
        return torch_has_cuda and check.gpus_tested > 0
    if cause.ruled_out_by == "toolkit":
        return torch_has_cuda and bool(facts.toolkit.selected and facts.toolkit.selected.version)
    return False


def _extensions_were_audited(facts: Facts, suspect: str | None) -> bool:
    if suspect:
        return _was_audited(facts.package(suspect))
    extensions = [package for package in facts.packages if package.module != "torch" and package.binaries]
    return bool(extensions) and all(map(_was_audited, extensions))


def _was_audited(package: Package | None) -> bool:
    if package is None or not package.binaries:
        return False
    return not any(binary.unknown for binary in package.binaries)


def _headline(diagnosis: Diagnosis, causes: list[Cause]) -> str:
    if not diagnosis.error:
        return "No error was found in this log."
    if not causes:
        return "This is an ordinary Python error, with no sign of the machine, the install or invalid tensors."
    first = causes[0]
    if first.state == "ruled-out":
        return (
            f"{count(len(causes), 'known cause')} ruled out here. Was the log written on another machine, or in "
            "another environment?"
        )
    certainty = "Confirmed" if first.state == "confirmed" else "Most likely"
    return f"{certainty}: {first.id} ({first.layer})."
