"""Puts together what a log says of its error: its causes, the evidence for them, and the values for their fixes."""

import re
from dataclasses import replace
from typing import NamedTuple

from ..model.report import LogError
from ..model.secrets import shorten
from ..model.whereabouts import Lost
from . import (
    catalog,
    checkouts,
    consequences,
    details,
    leaks,
    lines,
    losses,
    ordering,
    pastes,
    places,
    pythons,
    setting,
)
from .catalog import Catalog, Guess
from .choice import Choice
from .hits import Hit
from .logs import Log
from .rows import LONGEST_QUOTE, Row
from .search import Hits
from .setting import Setting

#: What a program raises of itself, when it has a mistake in it.
_PROGRAMMING_ERRORS = re.compile(
    r"(?:Key|Index|Name|Type|Attribute|ZeroDivision|UnboundLocal|Syntax|Indentation|Tab|Recursion)Error|StopIteration"
)
#: Some readers only warn of these, and return nothing.
_FAILED_READS = ("file-missing", "damaged-data-file")


class Diagnosis(NamedTuple):
    error: LogError | None = None
    causes: tuple[str, ...] = ()
    signature: str | None = None  # the id of the one that won
    guess: Guess | None = None  # where there is none
    suspect: str | None = None  # the package that a fault of the install would be in
    is_ordinary: bool = False  # there is evidence that it is a mistake in the user's own program
    evidence: tuple[str, ...] = ()  # earlier lines that bear on it
    setting: Setting = Setting()
    details: tuple[tuple[str, str], ...] = ()  # what was read from the message, by name, for the templates
    lost: Lost | None = None  # what a check can look for
    is_empty: bool = False  # the log has no text at all

    @property
    def to_check(self) -> tuple[str, ...]:
        """For `require`: the package whose code failed, where a check would not look at it of its own accord."""
        if not self.suspect or self.is_ordinary or self.setting.building:
            return ()
        is_absent = self.causes[:1] == ("extension-missing",)
        return (self.suspect,) if is_absent or self.suspect == dict(self.details).get("caller") else ()


def diagnose(given: Log) -> Diagnosis:
    known = catalog.load()
    shown = setting.read(given.text)
    log, choice, first = _best_reading(given, shown, known)
    if not first:
        return Diagnosis(is_empty=not log.rows)
    quote = _quote(first, log)
    warning = _warning_behind(first, choice.hits.all, known)
    telling = warning if warning and not _says_the_same(first, warning) else first
    read = details.read(telling, quote, log, known)
    suspect = _suspect(telling, read, known) or first.frames.suspect
    read |= details.of_library(suspect, log, known) | _of_its_source(telling, suspect)
    read |= leaks.read(first.frames, log)
    if "foreign_site" in read:
        shown = replace(shown, python=read["python"])
    if warning and not first.signature:
        read |= details.own_advice(quote)
    if shown.building and shown.release:
        read |= pythons.outgrown(shown.building, shown.release, shown.python)
    guess = None
    if not telling.signature:
        guess, groups = _guess(first, f"{quote} {read.get('assertion', '')}".strip())
        read |= groups
    shown_row = log.rows[first.row]
    if first.raised and first.is_in_the_source(log):
        shown_row = log.rows[first.raised.row]
        quote = shown_row.quote(first.raised.at)
    as_given = quote if log is given else _as_pasted(shown_row, given)
    library = first.frames.suspect or first.frames.raised_in
    later = consequences.another_error(first, choice.hits.all)
    error = LogError(
        shown_row.line,
        as_given,
        library,
        before="" if warning else _complaint_before(first, log),
        level=choice.level_of(first),
        later=_with_its_line(later, log) if later else "",
    )
    return Diagnosis(
        error=error,
        causes=ordering.likeliest_first(telling, choice.hits.all, log, shown, read),
        signature=telling.name,
        guess=guess,
        suspect=suspect,
        is_ordinary=_is_ordinary(telling),
        evidence=(_with_its_line(warning, log),) if warning else (),
        setting=shown,
        details=tuple(read.items()),
        lost=losses.read(first),
    )


def _best_reading(log: Log, shown: Setting, known: Catalog) -> tuple[Log, Choice, Hit | None]:
    """The log as it is, unless its error is better known once the marks of pasting are undone."""
    choice = Choice(Hits(log, shown.building, known), log)
    first = choice.first_real()
    is_sure = first and first.signature and not first.signature.catch_all and first.level == "error"
    suspect_rows = [] if is_sure else [len(log.rows) - 1, *([first.row] if first else [])]
    if restored := pastes.restored(log, suspect_rows, catalog.phrasebook()):
        other_choice = Choice(Hits(restored, shown.building, known), restored)
        other = other_choice.first_real()
        error = first if first and (first.raised or first.signature) else None
        is_another_error = error and other and log.rows[error.row].line != restored.rows[other.row].line
        is_vague = other and other.signature and other.signature.catch_all
        if _how_well_known(other) > _how_well_known(first) and not (is_another_error and is_vague):
            return restored, other_choice, other
    return log, choice, first


def _how_well_known(hit: Hit | None) -> tuple[bool, ...]:
    if not hit or not hit.signature:
        return ()
    fits_the_frames = hit.has_frames and bool(hit.signature.only_in or hit.signature.only_at)
    return hit.level != "warning", not hit.signature.catch_all, hit.level == "error", hit.has_frames, fits_the_frames


def _as_pasted(restored: Row, given: Log) -> str:
    rows = [row for row in given.rows if row.line == restored.line]
    beginning = restored.raw[:20]
    row = next((row for row in rows if beginning in row.raw), max(rows, key=lambda row: len(row.text)))
    return row.quote(max(0, row.raw.find(beginning)))


def _of_its_source(hit: Hit, suspect: str | None) -> dict[str, str]:
    package = suspect or hit.frames.provider or hit.frames.imported_at_a_prompt
    found = checkouts.read(hit.frames, package)
    if "checkout" in found:
        found["package"] = package
    return {name: value for name, value in found.items() if value is not None}


def _is_ordinary(hit: Hit) -> bool:
    if not hit.frames.in_own_code or hit.frames.libraries or hit.sends_a_signal:
        return False
    if not hit.raised or lines.only_passes_on(hit.raised.text):  # the frames are of a traceback that is only nearby
        return False
    if hit.signature:
        return not (hit.signature.causes or hit.signature.symptom)
    is_own = not hit.frames.raised_in and places.depth(hit.frames, ("setup-script",)) is None
    return is_own and bool(_PROGRAMMING_ERRORS.fullmatch(hit.raised.name))


def _guess(hit: Hit, message: str) -> tuple[Guess | None, dict[str, str]]:
    """The first that fits, and what it reads from the message."""
    for guess in catalog.guesses():
        if guess.only_in and places.depth(hit.frames, guess.only_in) is None:
            continue
        if guess.only_at and not hit.frames.are_at(guess.only_at):
            continue
        if found := re.search(guess.words, message):
            return guess, {name: value for name, value in found.groupdict().items() if value is not None}
    return None, {}


def _quote(hit: Hit, log: Log) -> str:
    row = log.rows[hit.row]
    if hit.raised and hit.raised.row == hit.row and not hit.signature:
        row = row._replace(raw=row.raw[hit.at :], starts_a_line=True)  # without a prefix of an unknown kind
        below = log.rows[hit.row + 1 : hit.row + 2] if lines.goes_on_below(row.text) else []
        return shorten(" ".join(each.quote() for each in (row, *below) if each.starts_a_line), LONGEST_QUOTE)
    return row.quote(hit.at)


def _with_its_line(hit: Hit, log: Log) -> str:
    return f"line {log.rows[hit.row].line}: {_quote(hit, log)}"


def _warning_behind(error: Hit, hits: list[Hit], known: Catalog) -> Hit | None:
    """A warning that tells why the error came: one about the library that failed, a file or the machine."""
    if error.level == "warning":
        return None
    causes = error.causes
    is_symptom = error.signature.symptom if error.signature else lines.lacks_something(error.phrase)
    layers = {known.causes[cause].layer for cause in causes}
    failing = {*error.frames.libraries[:2], error.signature.package if error.signature else None}
    for hit in hits:
        if hit.level != "warning" or hit.row == error.row or not hit.signature or not hit.signature.causes:
            continue
        if hit.signature.catch_all:
            continue
        cause = hit.signature.causes[0]
        about = {*hit.frames.libraries, hit.signature.package} - {None}
        layer = known.causes[cause].layer
        is_about_the_machine = not about and layer != "extension"
        if is_symptom and about & failing:
            return hit
        tells_of_some_extension = cause == "extension-not-built" and hit.signature.is_general
        if tells_of_some_extension and not causes and lines.lacks_something(error.frames.message):
            return hit
        if cause in _FAILED_READS and causes[:1] == ("empty-tensor",):
            return hit
        if is_about_the_machine and (cause in causes or (is_symptom and layer in layers)):
            return hit
    return None


def _complaint_before(hit: Hit, log: Log) -> str:
    """An error that is known for certain needs no more."""
    is_certain = hit.signature and hit.level == "error" and not hit.signature.symptom
    row = None if is_certain else consequences.complaint_before(hit, log)
    return "" if row is None else f"line {log.rows[row].line}: {log.rows[row].quote()}"


def _says_the_same(error: Hit, warning: Hit) -> bool:
    """Then the error's own words are the surer."""
    if not error.signature or not error.signature.says or not warning.signature:
        return False
    return error.signature.causes[:1] == warning.signature.causes[:1] and not error.signature.symptom


def _suspect(hit: Hit, read: dict[str, str], known: Catalog) -> str | None:
    name = read.get("package") or (hit.signature.package if hit.signature else None) or hit.frames.suspect
    return known.spellings.get(name.lower().replace("-", "_"), name) if name else None
