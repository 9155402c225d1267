"""Marks a log's cause confirmed or ruled out by what a check found, and adds what it found besides."""

from dataclasses import replace

from ..model.facts import Facts
from ..model.packages import Package, canonical
from ..model.report import Cause, Finding, Report
from ..model.steps import IMPORT_TORCH
from . import catalog
from .catalog import KnownCause
from .diagnosis import Diagnosis

#: As notes, these findings describe something that does no harm.
_HARMLESS_AS_NOTES = ("library-shadowed", "nvcc-torch-mismatch")


def judged(cause: Cause, check: Report, diagnosis: Diagnosis) -> Cause:
    suspect = diagnosis.suspect if catalog.load().is_a(diagnosis.suspect or "", "extension") else None
    known = catalog.load().causes[cause.id]
    proof = [finding for finding in check.findings if _confirms(finding, cause.id, check.facts, suspect)]
    if cause.id == "package-versions":
        proof = [finding for finding in proof if _is_about_the_same_packages(finding, diagnosis)]
    elif cause.id.endswith("-numpy"):
        proof = [finding for finding in check.findings if _is_a_second_numpy(finding)] + proof
    if proof:
        evidence = tuple(f"{finding.id}: {finding.summary}" for finding in proof)
        return replace(cause, state="confirmed", evidence=cause.evidence + evidence, fix=proof[0].fix or cause.fix)
    if diagnosis.causes[:1] == (cause.id,) == ("torch-cpu-only",) and _has_a_cpu_torch(check):
        return replace(cause, state="confirmed", evidence=(*cause.evidence, "the torch here is a CPU build"))
    # A check reads only the packages that it knows to use torch or CUDA.
    may_be_any_package = cause.id == "extension-damaged" or _lacks_a_part(diagnosis)
    is_unexamined = cause.layer == "extension" and not suspect and may_be_any_package
    if not is_unexamined and _could_have_seen(check, known, suspect):
        return replace(cause, state="ruled-out", evidence=("the check found no sign of it here",), fix="")
    return cause


def _is_a_second_numpy(finding: Finding) -> bool:
    return (finding.id, finding.package) == ("package-duplicate", "numpy")


def _has_a_cpu_torch(check: Report) -> bool:
    """With no GPU, that is no finding."""
    torch = check.facts.torch if check.facts else None
    return bool(torch and _torch_was_imported(check) and not torch.cuda and not torch.hip)


def _torch_was_imported(check: Report) -> bool:
    return any(step.name == IMPORT_TORCH and step.passed for step in check.steps)


def _is_about_the_same_packages(finding: Finding, diagnosis: Diagnosis) -> bool:
    """Most environments have some conflict that has nothing to do with the error."""
    details = dict(diagnosis.details)
    keys = ("caller", "caller_distribution", "provider", "provider_distribution", "changed", "wanted", "dependent")
    named = {canonical(name) for name in (diagnosis.suspect, *map(details.get, keys)) if name}
    return not named or canonical(finding.package or "") in named


def _lacks_a_part(diagnosis: Diagnosis) -> bool:
    """Of a package that a check knows nothing of, so that it cannot tell whether that is built."""
    return bool(diagnosis.suspect) or not {"missing", "compiled_name", "checkout"}.isdisjoint(dict(diagnosis.details))


def found_in_the_package(diagnosis: Diagnosis, causes: list[Cause], check: Report) -> list[Cause]:
    """The check's errors in the package that failed, where the log did not suggest them. They outrank its guesses."""
    package = check.facts.package(diagnosis.suspect) if check.facts and diagnosis.suspect else None
    if not package or not package.location or (diagnosis.causes and causes[0].layer in ("data", "memory")):
        return []
    errors = [each for each in check.findings if each.severity == "error" and each.package == package.name]
    if diagnosis.causes:  # that the import fails is no news, and the log's cause says why
        errors = [each for each in errors if each.id != "extension-import-failed"]
    return [
        Cause(each.id, each.layer, "confirmed", each.summary, each.evidence, each.fix)
        for each in errors
        if all(each.id != cause.id for cause in causes)
    ]


def _confirms(finding: Finding, cause_id: str, facts: Facts | None, suspect: str | None) -> bool:
    cause = catalog.load().causes[cause_id]
    if finding.id not in catalog.load().confirming(cause_id):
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
    return canonical(finding.package) == canonical(package.name if package else suspect) or _is_front_end(
        finding.package
    )


def _is_front_end(distribution: str) -> bool:
    known = catalog.load()
    module = distribution.replace("-", "_")
    return known.is_a(module, "graph-library") and not known.is_a(module, "extension")


def _could_have_seen(check: Report, cause: KnownCause, suspect: str | None) -> bool:
    facts = check.facts
    if not facts or not facts.torch or check.verdict == "incomplete":
        return False
    if cause.layer == "extension" and not _extensions_were_audited(facts, suspect):
        return False
    imported = _torch_was_imported(check)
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
