"""Orders the causes of a log's error by what the log itself shows, and gathers that evidence."""

import re
from typing import NamedTuple

from ..gather import manifests
from ..model.report import LogError
from ..model.secrets import shorten
from ..model.units import listing, numbers
from ..probes.cuda.architectures import machine_code_runs
from ..tables import wheels
from . import catalog, changes, setting, sizes
from .catalog import Catalog, Guess, Signature
from .hits import KNOWN_CHANGE, MESSAGE_ROWS, Hit, Hits
from .logs import LONGEST_QUOTE, Log
from .setting import Setting

#: What a program raises of itself, when it has a mistake in it.
_PROGRAMMING_ERRORS = re.compile(
    r"(?:Key|Index|Name|Type|Attribute|ZeroDivision|UnboundLocal|Syntax|Indentation|Tab|Recursion)Error|StopIteration"
)
#: What code raises when it goes on without a part that failed to load.
_LACKS_SOMETHING = re.compile(
    r"NoneType|not defined|has no attribute|ImportError|ModuleNotFound|NotImplemented|AssertionError|not (?:available|found)"
)
_ADVICE = re.compile(r"(?<=[.,:!;] )(?:[Pp]lease (?!report|open|file)|Try |Consider |Make sure |Set |Use |Pass |You (?:can|need|should) ).*")
_SETTING = re.compile(r"(?<![\w/\\.-])(?:--[a-z][\w-]+|[A-Za-z]+_\w+)(?![\w/\\]|\.py)")
#: A signature's `reads` also looks at this many rows before the message.
_ROWS_BEFORE = 60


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

    @property
    def to_check(self) -> tuple[str, ...]:
        """For `require`: the package whose code failed, where a check would not look at it of its own accord."""
        if not self.suspect or self.is_ordinary or self.setting.building:
            return ()
        is_absent = self.causes[:1] == ("extension-missing",)
        return (self.suspect,) if is_absent or self.suspect == dict(self.details).get("caller") else ()


def diagnose(log: Log) -> Diagnosis:
    known = catalog.load()
    shown = setting.read(log.text)
    hits = Hits(log, shown.building, known)
    first = hits.first_real()
    if not first:
        return Diagnosis()
    warning = _warning_behind(first, hits.all, log, known)
    telling = warning or first
    details = _details(telling, log, known)
    suspect = _suspect(telling, details, known) or first.frames.suspect
    row = log.rows[first.row]
    in_own_code = first.frames.in_own_code and not first.frames.raised_in
    library = first.frames.suspect or first.frames.raised_in
    causes = _causes(telling, log, shown)
    if telling.signature:
        is_ordinary = not causes and not first.frames.caller and not telling.signature.symptom
    else:
        is_ordinary = in_own_code and bool(first.raised and _PROGRAMMING_ERRORS.fullmatch(first.raised.name))
    quote = _quote(first, log)
    said = quote
    if first.raised and first.raised.statement.startswith("assert "):
        details["assertion"] = shorten(first.raised.statement, 200)
        said += f" {details['assertion']}"
    if not telling.signature:
        details |= _own_advice(quote)
    return Diagnosis(
        error=LogError(row.line, quote, library),
        guess=None if telling.signature else _guess(first, said, known),
        causes=_singled_out_first(causes, [hit for hit in hits.all if hit.row != telling.row]),
        signature=telling.name,
        suspect=suspect,
        is_ordinary=is_ordinary,
        evidence=_earlier_lines(warning, log),
        setting=shown,
        details=tuple(details.items()),
    )


def _guess(hit: Hit, message: str, known: Catalog) -> Guess | None:
    for guess in known.guesses:
        if re.search(guess.words, message) and (not guess.only_in or hit.frames.depth_of(guess.only_in) is not None):
            return guess
    return None


def _own_advice(message: str) -> dict[str, str]:
    """What a message itself tells the user to do, and the settings that it names."""
    details = {}
    if advice := _ADVICE.search(message):
        details["its_advice"] = advice[0].rstrip(". ")
    if settings := list(dict.fromkeys(_SETTING.findall(message))):
        details["settings"] = listing(settings, 5)
    return details


def _quote(hit: Hit, log: Log) -> str:
    row = log.rows[hit.row]
    if hit.raised and hit.raised.row == hit.row and not hit.signature:
        row = row._replace(raw=row.raw[hit.at :], starts_a_line=True)  # without a prefix of an unknown kind
        below = log.rows[hit.row + 1 : hit.row + 2] if row.text.endswith(":") else []
        return shorten(" ".join(each.quote() for each in (row, *below) if each.starts_a_line), LONGEST_QUOTE)
    return row.quote(hit.at)


def _earlier_lines(warning: Hit | None, log: Log) -> tuple[str, ...]:
    return (f"line {log.rows[warning.row].line}: {_quote(warning, log)}",) if warning else ()


def _message(hit: Hit, log: Log) -> str:
    return log.between(hit.row, hit.row + MESSAGE_ROWS)


def _warning_behind(error: Hit, hits: list[Hit], log: Log, known: Catalog) -> Hit | None:
    """A warning elsewhere in the log that tells why the error came: about the library that failed, or about the machine."""
    if error.level == "warning":
        return None
    causes = error.signature.causes if error.signature else ()
    is_symptom = error.signature.symptom if error.signature else bool(_LACKS_SOMETHING.search(error.phrase))
    layers = {known.causes[cause].layer for cause in causes}
    failing = {*error.frames.libraries[:2], error.signature.package if error.signature else None}
    for hit in hits:
        if hit.level != "warning" or hit.row == error.row or not hit.signature or not hit.signature.causes:
            continue
        cause = hit.signature.causes[0]
        about = {*hit.frames.libraries, hit.signature.package} - {None}
        if about:
            if is_symptom and about & failing:
                return hit
        elif known.causes[cause].layer != "extension" and not hit.signature.catch_all:
            if cause in causes or (is_symptom and known.causes[cause].layer in layers):
                return hit
    return None


def _details(hit: Hit, log: Log, known: Catalog) -> dict[str, str]:
    details = {"caller": hit.frames.caller, "module": hit.frames.module}
    texts = (_message(hit, log), log.between(hit.row - _ROWS_BEFORE, hit.row))
    for pattern in reversed(hit.signature.reads if hit.signature else ()):
        if found := next(filter(None, (re.search(pattern, text) for text in texts)), None):
            details.update({name: value for name, value in found.groupdict().items() if value is not None})
    if module := details["module"]:
        details["provider"] = module.partition(".")[0]
        details["provider_distribution"] = known.distribution(module.partition(".")[0])
    details["caller_distribution"] = known.distribution(hit.frames.caller or "")
    if hit.frames.binary_is_in_a_checkout:
        details["checkout"] = ""
    if hit.name == KNOWN_CHANGE and (changed := changes.find(log.rows[hit.row].raw, known)):
        name, change = changed
        kind = "removed" if change.versions.startswith("<") else "added"
        details.update(name=name, changed=change.distribution, versions=change.versions, instead=change.instead or None)
        details.update({kind: change.versions.lstrip("<>="), f"of_{change.distribution}": ""})
        if (manifest := manifests.named(change.distribution)) and (manifest.install.sources and not manifest.install.released_with_torch):
            details["not_published"] = ""
    return {name: value for name, value in details.items() if value is not None}


def _suspect(hit: Hit, details: dict[str, str], known: Catalog) -> str | None:
    name = details.get("package") or (hit.signature.package if hit.signature else None) or hit.frames.suspect
    return known.spellings.get(name.lower().replace("-", "_"), name) if name else None


def _causes(hit: Hit, log: Log, shown: Setting) -> tuple[str, ...]:
    if not hit.signature:
        return ()
    in_extension = hit.frames.in_extension()
    causes = hit.signature.causes
    if in_extension and hit.signature.causes_in_extension:
        causes = hit.signature.causes_in_extension
    causes = sizes.causes_by_size(log.between(hit.row, hit.row + 3), causes, in_extension)
    return _by_setting(causes, shown)


def _first(cause: str, causes: tuple[str, ...]) -> tuple[str, ...]:
    return (cause, *(other for other in causes if other != cause)) if cause in causes else causes


def _by_setting(causes: tuple[str, ...], shown: Setting) -> tuple[str, ...]:
    # On Windows and macOS, the torch that pip gives by default is a CPU build.
    may_be_default = shown.platform in ("Windows", "macOS") and not shown.torch_cuda
    if may_be_default or (shown.torch or "").endswith("+cpu"):
        causes = _first("torch-cpu-only", causes)
    if (
        shown.sm
        and shown.torch
        and shown.torch_cuda
        and causes[:1] in (("torch-missing-arch",), ("extension-missing-arch",))
    ):
        targets = wheels.torch_targets(numbers(shown.torch)[:2], numbers(shown.torch_cuda))
        is_covered = any(machine_code_runs(target, shown.sm) for target in targets)
        causes = _first("extension-missing-arch" if is_covered else "torch-missing-arch", causes)
    return causes


def _singled_out_first(causes: tuple[str, ...], elsewhere: list[Hit]) -> tuple[str, ...]:
    """Another line may single out one of the causes, as a kernel's own assert does for a device-side assert."""
    signatures: list[Signature] = [hit.signature for hit in elsewhere if hit.signature and hit.signature.causes]
    for signature in signatures:
        if signature.causes[0] in causes and len(signature.causes) < len(causes) and not signature.catch_all:
            return _first(signature.causes[0], causes)
    return causes
