"""Words each cause, puts them in order by what a check found, and gives the answer in one line."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ..model.packages import canonical
from ..model.report import Cause, Report
from ..model.whereabouts import Sighting
from ..probes.plurals import count
from . import catalog, confirming
from .advice import Adviser
from .catalog import Template
from .diagnosis import Diagnosis
from .setting import THIS_PLATFORM

_STATES = ("confirmed", "possible", "ruled-out")
_INFERRED = "Inferred from the message and the frames: this is not an error that envdoctor knows."
_IF_NOT_FATAL = {
    "survived": "The job went on after this error, and the log does not show that it failed.",
    "warning": "No error was found in this log, only a warning.",
}
_IN_THE_FILES = "seen in the files of this machine"
#: The causes that may come of taking packages from two places.
_FROM_A_MIXTURE = re.compile(r"package-versions|extension-other-\w+|\w+-numpy|torch-too-old|torch-damaged")


def weigh(diagnosis: Diagnosis, check: Report | None, sighting: Sighting | None = None) -> Report:
    known = catalog.load()
    adviser = _adviser(diagnosis, check)
    worded = [*_worded(diagnosis, adviser), *_inferred(diagnosis, adviser)]
    causes = [confirming.judged(cause, check, diagnosis) for cause in worded] if check else worded
    if check and not diagnosis.is_ordinary and not any(cause.state == "confirmed" for cause in causes):
        causes += confirming.found_in_the_package(diagnosis, causes, check)
    causes = _by_state(causes)
    reading = known.signatures[diagnosis.signature] if diagnosis.signature else diagnosis.guess
    error = diagnosis.error
    if error and not causes:
        general = known.steps["ordinary" if diagnosis.is_ordinary else "not_recognised"]
        last_resort = known.steps["or_its_bug"] if _may_be_a_bug(diagnosis, error.text) else ()
        error = replace(error, fix=_next_step(adviser, (*(reading.fix if reading else ()), *general), last_resort))
    if sighting and error:
        causes, error = _after_a_sighting(sighting, diagnosis, check, causes, error.fix), replace(error, fix="")
    mistake = adviser.words(reading.says) if reading else ""
    not_fatal = _IF_NOT_FATAL.get(error.level, "") if error else ""
    sentences = not_fatal, _headline(diagnosis, causes, mistake), _what_was_checked(diagnosis, causes, check)
    return replace(
        check or Report(verdict="incomplete"),
        command="explain",
        error=error,
        causes=tuple(_each_fix_once(causes)),
        headline=" ".join(filter(None, sentences)).strip(),
    )


def _may_be_a_bug(diagnosis: Diagnosis, message: str) -> bool:
    """Not where the library's own signature knows better, nor where torch refuses the tensors that it was given."""
    signature = catalog.load().signatures[diagnosis.signature] if diagnosis.signature else None
    is_a_refusal = signature and signature.level == "vague" and signature.is_general
    return bool(is_a_refusal) and not re.search("RuntimeError|KeyboardInterrupt", message)


def _what_was_checked(diagnosis: Diagnosis, causes: list[Cause], check: Report | None) -> str:
    if not check:
        return "" if diagnosis.is_empty else "Only the text was read."
    absent = {canonical(each.package or "") for each in check.findings if each.id == "package-missing"}
    caller = dict(diagnosis.details).get("caller")
    if caller and canonical(caller) in absent:
        return f"{caller} is not installed here, so the log is from another environment: name that with --python."
    if diagnosis.error and check.verdict == "fail" and all(cause.state != "confirmed" for cause in causes):
        errors = [each for each in check.findings if each.severity == "error"]
        if any(diagnosis.error.text in line for each in errors for line in each.evidence):
            return f"The check meets the same error here. {check.headline}"
        if [each.id for each in errors] == ["torch-missing"]:
            return "This environment has no torch, so little was checked."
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
        if place == 0 and _FROM_A_MIXTURE.fullmatch(name):
            first_try = adviser.words(known.steps["without_the_user_site"])
            cause = replace(cause, fix="\n".join(filter(None, (first_try, cause.fix))))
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


def _after_a_sighting(
    sighting: Sighting, diagnosis: Diagnosis, check: Report | None, causes: list[Cause], step: str
) -> list[Cause]:
    """`causes` are the log's own, and `step` is its next step where it has none."""
    known = catalog.load()
    words = known.sightings[sighting.kind]
    adviser = _adviser(diagnosis._replace(details=(*diagnosis.details, *sighting.values.items())), check)
    name = words.cause or (causes[0].id if causes else "code-mistake")
    summary, fix = adviser.words(words.says), adviser.words(words.fix)
    seen = Cause(name, known.causes[name].layer, "confirmed", summary, (_IN_THE_FILES,), fix)
    if not words.may_be_chance:
        return [seen]
    same = next((cause for cause in causes if cause.id == name), None)
    if otherwise := same.fix if same else step:
        seen = replace(seen, fix=f"{fix} Otherwise:\n{otherwise}")
    seen = replace(seen, state="confirmed" if same and same.state == "confirmed" else "possible")
    return _by_state([seen, *(cause for cause in causes if cause is not same)])


def _by_state(causes: list[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: _STATES.index(cause.state))


def _next_step(adviser: Adviser, fix: Template, last_resort: Template = ()) -> str:
    steps = (catalog.load().steps["its_own_advice"], fix, last_resort)
    return "\n".join(filter(None, map(adviser.words, steps)))


def _each_fix_once(causes: list[Cause]) -> Iterator[Cause]:
    """A fix is left out if an earlier one has all of its commands, or is the same."""
    said: set[str] = set()
    for cause in causes:
        lines = cause.fix.splitlines()
        essence = {line for line in lines if line.startswith("  ")} or set(lines)
        yield replace(cause, fix="") if essence <= said else cause
        said.update(lines)


def _headline(diagnosis: Diagnosis, causes: list[Cause], mistake: str) -> str:
    """`mistake` is what is said of an error that has no causes."""
    if diagnosis.is_empty:
        return "The log is empty. Give a file, as in `envdoctor explain job.log`, or pipe the output in with `2>&1 |`."
    if not diagnosis.error:
        return "No error was found in this log. If the job failed, its errors may have gone to another file."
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
