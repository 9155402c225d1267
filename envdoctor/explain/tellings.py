"""A log often tells one error several times. Finds the first of the gravest errors, in the telling that says most."""

from . import lines
from .catalog import LEVELS
from .hits import Hit
from .logs import Log

_LOADER_ERRORS = ("cannot open shared object", "undefined symbol", "not found (required by")


def best_of_the_first(serious: list[Hit], log: Log) -> Hit:
    gravest = min((hit.level for hit in serious), key=LEVELS.index)
    first, *later = (hit for hit in serious if hit.level == gravest)
    if not first.signature:
        first = _known_in_its_chain(first, later) or first
    if not first.signature:
        first = next((hit for hit in later if hit.signature and _tells_more(first, hit, log)), first)
    elif first.signature.wraps_loader:
        first = next((hit for hit in later if _is_known_error_of_loader(hit, log)), first)
    elif first.is_a_summary:  # code that is compiled on first use prints the compiler's output after it
        told = (hit for hit in later if hit.signature and not hit.is_a_summary)
        first = next((hit for hit in told if lines.is_a_tools_error(log.rows[hit.row].text)), first)
    return _fullest(_in_its_catchers_words(first, later), later, log)


def _is_known_error_of_loader(hit: Hit, log: Log) -> bool:
    if not hit.signature or hit.signature.catch_all or hit.signature.wraps_loader:
        return False
    return any(words in log.rows[hit.row].raw for words in _LOADER_ERRORS)


def _tells_more(unknown: Hit, known: Hit, log: Log) -> bool:
    """A known error counts for more than an unknown one with no frames, and a message may go on below its name."""
    if not unknown.has_frames and known.signature and not known.signature.catch_all:
        return True
    goes_on = lines.goes_on_below(log.rows[unknown.row].text) or log.rows[known.row].raw[0] in " \t"
    return known.raised is unknown.raised and goes_on


def _fullest(first: Hit, later: list[Hit], log: Log) -> Hit:
    """In an issue pasted whole, the title or a sentence repeats the error with no frames, or only a part of it."""
    if first.has_frames:
        return first
    if first.level == "vague" and lines.is_remark(log.rows[first.row].raw):
        # A person's sentence may have the words of a vague phrase by chance.
        raised = (hit for hit in later if hit.signature and hit.raised and hit.raised.row == hit.row > first.row)
        first = next(raised, first)
    if first.signature and first.signature.catch_all and not first.is_a_summary:
        # What an application prints of an error that it caught says less than the traceback below it.
        below = (hit for hit in later if hit.has_frames and hit.signature and not hit.signature.catch_all)
        first = next(below, first)
    title = log.rows[first.row].raw
    words = title[first.at :].strip(" .`'\"")
    title = title if lines.is_a_tools_error(title) else words
    for hit in later:
        text = log.rows[hit.row].text
        repeats_it = hit.has_frames and hit.phrase == first.phrase
        says_more = words in text and len(text) > len(title) + 20
        outranks_a_title = says_more or (hit.has_frames and (hit.signature or _says_little(first)))
        if hit.row > first.row and (repeats_it or (first.row == 0 and outranks_a_title)):
            return next(other for other in later if other.row == hit.row)
    return first


def _says_little(hit: Hit) -> bool:
    return not hit.signature or hit.signature.symptom or hit.signature.catch_all


def _in_its_catchers_words(hit: Hit, later: list[Hit]) -> Hit:
    """An unknown error of Python's own library says less than what the code that expected it then raises."""
    if hit.signature or not hit.raised or not hit.raised.handled or not hit.has_frames:
        return hit
    following = next((each for each in later if each.ends_a_traceback), None)
    if not following or not following.raised or not hit.raised.frames[-1].is_standard_library:
        return hit
    raiser = following.raised.frames[-1]
    return following if raiser.path == hit.raised.frames[0].path and raiser.code.startswith("raise ") else hit


def _known_in_its_chain(hit: Hit, later: list[Hit]) -> Hit | None:
    """A library wraps the error of a socket in several of its own, of which a later one names the server."""
    if not hit.raised or not hit.raised.name.startswith("Connection"):
        return None
    last = hit.raised
    for each in later:
        if each.raised and each.raised is not last and not last.is_chained:
            return None
        if each.signature:
            return each
        last = each.raised or last
    return None
