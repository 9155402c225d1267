"""Words each cause, and marks it confirmed, possible or ruled out by what a check found."""

from collections.abc import Iterator
from dataclasses import replace

from ..model.facts import Facts
from ..model.packages import Package, canonical
from ..model.report import Cause, Finding, Report
from ..model.steps import IMPORT_TORCH
from ..model.whereabouts import Sighting
from ..probes.plurals import count
from . import catalog
from .advice import Adviser
from .catalog import KnownCause, Template
from .diagnosis import Diagnosis
from .setting import THIS_PLATFORM

_STATES = ("confirmed", "possible", "ruled-out")
_INFERRED = "Inferred from the message and the frames: this is not an error that envdoctor knows."
_IN_THE_FILES = "seen in the files of this machine"
#: As notes, these findings describe something that does no harm.
_HARMLESS_AS_NOTES = ("library-shadowed", "nvcc-torch-mismatch")


def weigh(diagnosis: Diagnosis, check: Report | None, sighting: Sighting | None = None) -> Report:
    known = catalog.load()
    adviser = _adviser(diagnosis, check)
    suspect = diagnosis.suspect if known.is_a(diagnosis.suspect or "", "extension") else None
    worded = [*_worded(diagnosis, adviser), *_inferred(diagnosis, adviser)]
    causes = [_weighed(cause, check, suspect, diagnosis) for cause in worded]
    if check and not diagnosis.is_ordinary and not any(cause.state == "confirmed" for cause in causes):
        causes += _found_in_the_package(diagnosis, causes, check)
    causes.sort(key=lambda cause: _STATES.index(cause.state))
    reading = known.signatures[diagnosis.signature] if diagnosis.signature else diagnosis.guess
    error = diagnosis.error
    if error and not causes:
        general = known.steps["ordinary" if diagnosis.is_ordinary else "not_recognised"]
        may_be_a_bug = diagnosis.signature and known.signatures[diagnosis.signature].level == "vague"
        last_resort = known.steps["or_its_bug"] if may_be_a_bug else ()
        error = replace(error, fix=_next_step(adviser, (*(reading.fix if reading else ()), *general), last_resort))
    if sighting and error:
        seen = _seen(diagnosis, sighting, check, causes[0] if causes else None, error.fix)
        causes, error = [seen], replace(error, fix="")
    mistake = adviser.words(reading.says) if reading else ""
    return replace(
        check or Report(verdict="incomplete"),
        command="explain",
        error=error,
        causes=tuple(_each_fix_once(causes)),
        headline=f"{_headline(diagnosis, causes, mistake)} {_what_was_checked(diagnosis, causes, check)}".strip(),
    )


def _what_was_checked(diagnosis: Diagnosis, causes: list[Cause], check: Report | None) -> str:
    if not check:
        return "" if diagnosis.is_empty else "Only the text was read."
    absent = {canonical(each.package or "") for each in check.findings if each.id == "package-missing"}
    caller = dict(diagnosis.details).get("caller")
    if caller and canonical(caller) in absent:
        return f"{caller} is not installed here, so the log is from another environment: name that with --python."
    if diagnosis.error and check.verdict == "fail" and all(cause.state != "confirmed" for cause in causes):
        return f"This environment also has a fault that the log does not point to. {check.headline}"
    return f"This environment: {check.headline}"


def _adviser(diagnosis: Diagnosis, check: Report | None) -> Adviser:
    """What is known of this environment helps, unless the log is from another kind of machine."""
    if not check or not check.facts or diagnosis.setting.platform not in (None, THIS_PLATFORM):
        return Adviser(diagnosis, diagnosis.setting, catalog.load())
    return Adviser(
        diagnosis, diagnosis.setting.completed_by(check.facts), catalog.load(), check.facts.python.executable
    )


def _worded(diagnosis: Diagnosis, adviser: Adviser) -> Iterator[Cause]:
    """A signature's own words are for its own first cause, and the log's evidence is for the likeliest."""
    known = catalog.load()
    signature = known.signatures[diagnosis.signature] if diagnosis.signature else None
    for place, name in enumerate(diagnosis.causes):
        general = known.causes[name]
        says, fix = (signature.says, signature.fix) if signature and (name,) == signature.causes[:1] else ((), ())
        summary = adviser.words(says, general.says) or general.summary
        cause = Cause(name, general.layer, "possible", summary, fix=adviser.words(fix, general.fix))
        if place == 0 and general.layer == "toolkit" and "wheel" not in cause.fix:
            cause = replace(cause, fix=f"{cause.fix}\n{adviser.words(known.steps['or_a_wheel'])}".rstrip())
        if place == 0:
            own_code = adviser.words(known.steps["in_your_code"]) if general.layer == "data" else ""
            evidence = tuple(filter(None, (*diagnosis.evidence, diagnosis.setting.describe(), own_code)))
            fix_first = "\n".join(filter(None, (adviser.words(known.steps["its_own_advice"]), cause.fix)))
            cause = replace(cause, evidence=evidence, fix=fix_first, upstream=signature.upstream if signature else None)
        yield cause


def _inferred(diagnosis: Diagnosis, adviser: Adviser) -> Iterator[Cause]:
    """A guess is no cause of an ordinary error. In the user's own code, it is one only if it points away from that."""
    guess = diagnosis.guess
    if not guess or diagnosis.is_ordinary:
        return
    layer = catalog.load().causes[guess.cause].layer
    if layer != "project" or diagnosis.suspect:
        evidence = tuple(filter(None, (_INFERRED, diagnosis.setting.describe())))
        yield Cause(guess.cause, layer, "possible", adviser.words(guess.says), evidence, _next_step(adviser, guess.fix))


def _seen(diagnosis: Diagnosis, sighting: Sighting, check: Report | None, likeliest: Cause | None, step: str) -> Cause:
    """`likeliest` is the log's own first cause, and `step` its next step where it has none."""
    known = catalog.load()
    words = known.sightings[sighting.kind]
    adviser = _adviser(diagnosis._replace(details=(*diagnosis.details, *sighting.values.items())), check)
    name = words.cause or (likeliest.id if likeliest else "code-mistake")
    fix = adviser.words(words.fix)
    if words.keeps_the_fix and (otherwise := likeliest.fix if likeliest else step):
        fix += f" Otherwise:\n{otherwise}"
    return Cause(name, known.causes[name].layer, "confirmed", adviser.words(words.says), (_IN_THE_FILES,), fix)


def _next_step(adviser: Adviser, fix: Template, last_resort: Template = ()) -> str:
    steps = (catalog.load().steps["its_own_advice"], fix, last_resort)
    return "\n".join(filter(None, map(adviser.words, steps)))


def _weighed(cause: Cause, check: Report | None, suspect: str | None, diagnosis: Diagnosis) -> Cause:
    """`suspect` is the extension that the log points to."""
    if not check:
        return cause
    known = catalog.load().causes[cause.id]
    proof = [finding for finding in check.findings if _confirms(finding, cause.id, check.facts, suspect)]
    if cause.id == "package-versions":
        proof = [finding for finding in proof if _is_about_the_same_packages(finding, diagnosis)]
    if proof:
        evidence = tuple(f"{finding.id}: {finding.summary}" for finding in proof)
        return replace(cause, state="confirmed", evidence=cause.evidence + evidence, fix=proof[0].fix or cause.fix)
    if cause.id == "torch-cpu-only" and check.facts and check.facts.torch and not check.facts.torch.cuda:
        # With no GPU, a check does not report it.
        return replace(cause, state="confirmed", evidence=(*cause.evidence, "the torch here is a CPU build"))
    is_the_projects_own = cause.layer == "extension" and not suspect and _lacks_a_part(diagnosis)
    if not is_the_projects_own and _could_have_seen(check, known, suspect):
        return replace(cause, state="ruled-out", evidence=("the check found no sign of it here",), fix="")
    return cause


def _is_about_the_same_packages(finding: Finding, diagnosis: Diagnosis) -> bool:
    """Most environments have some conflict that has nothing to do with the error."""
    details = dict(diagnosis.details)
    keys = ("caller", "caller_distribution", "provider", "provider_distribution", "changed", "wanted", "dependent")
    named = {canonical(name) for name in (diagnosis.suspect, *map(details.get, keys)) if name}
    return not named or canonical(finding.package or "") in named


def _lacks_a_part(diagnosis: Diagnosis) -> bool:
    """Of a package that a check knows nothing of, so that it cannot tell whether that is built."""
    return bool(diagnosis.suspect) or not {"missing", "compiled_name", "checkout"}.isdisjoint(dict(diagnosis.details))


def _found_in_the_package(diagnosis: Diagnosis, causes: list[Cause], check: Report) -> list[Cause]:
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


def _each_fix_once(causes: list[Cause]) -> Iterator[Cause]:
    """A fix is left out if an earlier one has all of its commands, or is the same."""
    said: set[str] = set()
    for cause in causes:
        lines = cause.fix.splitlines()
        essence = {line for line in lines if line.startswith("  ")} or set(lines)
        yield replace(cause, fix="") if essence <= said else cause
        said.update(lines)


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


def _headline(diagnosis: Diagnosis, causes: list[Cause], mistake: str) -> str:
    """`mistake` is what is said of an error that has no causes."""
    if diagnosis.is_empty:
        return "The log is empty. Give a file, as in `envdoctor explain job.log`, or pipe the output in with `2>&1 |`."
    if not diagnosis.error:
        return "No error was found in this log."
    if not causes and diagnosis.is_ordinary:
        return f"{mistake} This is an ordinary Python error, with no sign of the machine or the install.".strip()
    if not causes:
        where = f" It came from {diagnosis.error.library}." if diagnosis.error.library else ""
        if diagnosis.signature:
            return mistake + where
        if diagnosis.guess:
            return f"Inferred: {mistake}{where}"
        return f"This error is not one that envdoctor recognises.{where}"
    first = causes[0]
    if first.state == "ruled-out":
        return (
            f"{count(len(causes), 'known cause')} ruled out here. Was the log written on another machine, or in "
            "another environment?"
        )
    named = f"{first.id} ({first.layer})."
    if len(causes) > 1:  # so the first is some way up
        named += f" {first.summary.partition('. ')[0].rstrip('.')}."
    if first.state == "confirmed":
        return f"Confirmed: {named}"
    return f"{'Inferred' if diagnosis.guess else 'Most likely'}: {named}"
