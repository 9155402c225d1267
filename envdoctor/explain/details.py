"""Reads from an error's message the values that the templates of the catalog use."""

import re

from ..model.secrets import shorten
from ..model.units import listing, numbers
from . import changes, headers, lines, names, pythons, shapes, sizes
from .catalog import Catalog, Change
from .hits import Hit
from .logs import Log
from .search import MESSAGE_ROWS
from .setting import version_shown, without_examples

#: A signature's `reads` also looks at this many rows before the message.
_ROWS_BEFORE = 60
#: Rows of progress that show a job to have got well under way.
_MANY_STEPS = 100
_ADVICE = re.compile(
    r"(?:(?<=[.,:!;] )|(?<=[.!]  ))"
    r"(?:[Pp]lease(?! report| open| file)|Try|Consider|Make sure|Set|Specify|Use|Pass|Run|Call"
    r"|You (?:can|need|should)) .*"
)
_SUGGESTION = re.compile(r"Did you mean:? '\.?(\w{1,80})'")
_OF_GRAPHS = re.compile(r"edge|[Ss]catter|gather|_nodes|[Gg]raph(?!\.py)|gnn|GNN|gcn|GCN|adj|neighbo")
_EXCEPTION_NAME = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b ?:? ?)+")
#: What C++ code puts before its reason: the function's whole signature in parentheses, the file and the line.
_PLACE_IN_CXX = re.compile(r"(?<=: )(?:\[[\w ]{1,30}\] )?\(.{1,400}\) \S{1,200}\.(?:cpp|cc|cu|h):\d+: ")
_OPTION = re.compile(r"(?<![\w/\\.-])(?:--[a-z][\w-]+|[A-Za-z]+_\w+)(?![\w/\\]|\.py)")
_READERS = {
    "standard-name": headers.forgotten,
    "system-header": headers.of_the_system,
    "permuted-shape": shapes.permutation,
}


def read(hit: Hit, quote: str, log: Log, known: Catalog) -> dict[str, str]:
    frames = hit.frames
    details = {"caller": frames.caller, "module": frames.module, "place": frames.place, "statement": frames.statement}
    if missing := frames.missing:
        details |= {"owner": missing.owner or None, "name": missing.name or None, "missing": missing.spellings[0]}
    details |= _by_patterns(hit, log) if hit.signature else _of_an_unknown_error(hit, quote)
    if hit.signature:
        details |= _of_its_places(hit.signature.only_in, frames.message)
    provider = (details["module"] or "").partition(".")[0]  # a signature may have read another
    distribution = known.distribution(provider)
    is_a_crash = hit.raised and lines.is_a_crash(hit.raised.text)
    details |= {
        "provider": provider or None,
        "provider_distribution": distribution,
        "provider_on_pypi": None if (distribution or "").startswith("git+") else distribution,
        "long_established": "" if provider in known.providers.values() else None,
        "removals_are_listed": "" if provider in changes.lists() or provider == "torch" else None,
        "caller_distribution": known.distribution(hit.frames.caller or ""),
        "compiled_name": frames.compiled_name,
        "subject": names.subject(frames.message, hit.raised.statement if hit.raised else ""),
        "importing_folder": frames.importing_folder,
        "own_line": frames.own_line,
        "crash_site": f"{frames.calling.file}:{frames.calling.line}" if is_a_crash and frames.calling.line else None,
        "in_a_loop": "" if hit.raised and hit.raised.statement.startswith("for ") else None,
        "all_in_own_code": "" if frames.frames and not any(each.package for each in frames.frames) else None,
        "first_of": "" if hit.raised and re.search(r"\w\[(?:0|-1)\]", hit.raised.statement) else None,
        "from_a_subfolder": "" if frames.is_in_a_script_below_the_root and not distribution else None,
        "not_known_as_published": "" if provider and not distribution else None,
        "without_graphs": "" if _is_without_graphs(hit, log, known) else None,
        "in_own_code": "" if frames.in_own_code else None,
        "asynchronous": "" if "CUDA error" in quote or "Assertion `" in quote else None,
    }
    if (package := details.get("package")) and not known.is_published(package):
        details["not_a_known_package"] = ""
    if "out-of-memory" in hit.causes:
        details |= sizes.read(log.between(hit.row, hit.row + 3))
        details["after_many_steps"] = "" if log.steps_above(hit.row) > _MANY_STEPS else None
    if suggestion := _SUGGESTION.search(frames.message):
        details["suggested"] = suggestion[1]
    if listed := details.get("listed"):
        details["nearest"] = _nearest(details.get("pin") or "", listed.split(", "))
        pinned = (details.get("pin") or "").removeprefix("==")
        if () < numbers(pinned) < numbers(listed):
            details["pins_python"] = pythons.outgrown(details.get("package") or "", pinned, None).get("last_python")
    if frames.change and hit.signature:
        details |= _of_a_change(frames.change, known)
        details["already"] = _fitting_version(frames.change, log)
    return {name: value for name, value in details.items() if value is not None}


def of_library(name: str | None, log: Log, known: Catalog) -> dict[str, str]:
    patterns = known.libraries[name].reads if name in known.libraries else ()
    matches = filter(None, (re.search(pattern, without_examples(log.text)) for pattern in patterns))
    return {group: value for found in matches for group, value in found.groupdict().items()}


def _is_without_graphs(hit: Hit, log: Log, known: Catalog) -> bool:
    """A message alone leaves it open."""
    if len(hit.frames.frames) < 2 or any(known.is_a(name, "graph-library") for name in hit.frames.libraries):
        return False
    return not _OF_GRAPHS.search(log.text)


def _of_its_places(only_in: tuple[str, ...], message: str) -> dict[str, str]:
    """What made the message fit them."""
    return {name: value for place in only_in if place in _READERS for name, value in _READERS[place](message).items()}


def _by_patterns(hit: Hit, log: Log) -> dict[str, str | None]:
    """Where two patterns have a group of one name, the first wins."""
    texts = (log.between(hit.row, hit.row + MESSAGE_ROWS), log.between(hit.row - _ROWS_BEFORE, hit.row))
    details: dict[str, str | None] = {}
    for pattern in reversed(hit.signature.reads if hit.signature else ()):
        if found := re.search(pattern, texts[0]) or re.search(pattern, texts[1]):
            details |= {name: value for name, value in found.groupdict().items() if value is not None}
    return details


def _nearest(pin: str, versions: list[str]) -> str:
    """The first version that is no older than an exact pin, or else the newest. pip lists them in order."""
    versions = [each for each in versions if not re.search(r"\d(?:a|b|rc)\d|dev", each)] or versions
    later = [each for each in versions if pin.startswith("==") and numbers(each) >= numbers(pin[2:])]
    return later[0] if later else versions[-1]


def own_advice(message: str) -> dict[str, str]:
    advice = _ADVICE.search(message)
    return {"its_advice": advice[0].rstrip(".! ")} if advice else {}


def _of_an_unknown_error(hit: Hit, message: str) -> dict[str, str | None]:
    """What the message itself tells the user to do, the options that it names, and the assert that raised it."""
    message = _PLACE_IN_CXX.sub("", message)
    advice = _ADVICE.search(message)
    statement = hit.raised.statement if hit.raised else ""
    words = _EXCEPTION_NAME.sub("", message[: advice.start()] if advice else message).strip(" .,:!`*")
    return {
        "its_words": shorten(words, 240) or None,
        "has_words": "" if words or advice else None,
        **own_advice(message),
        "settings": listing(list(dict.fromkeys(_OPTION.findall(message))), 5) or None,
        "assertion": shorten(statement, 200) if statement.startswith(("assert ", "assert(")) else None,
    }


def _fitting_version(change: Change, log: Log) -> str | None:
    """The version that the log shows, if that should have the name."""
    from packaging.specifiers import SpecifierSet

    version = version_shown(change.distribution, log.text)
    return version if version and version in SpecifierSet(change.versions) else None


def _of_a_change(change: Change, known: Catalog) -> dict[str, str | None]:
    from ..gather import manifests

    manifest = manifests.named(change.distribution)
    if manifest:
        is_only_source = bool(manifest.install.sources and not manifest.install.released_with_torch)
    else:
        is_only_source = change.distribution in known.libraries and not known.distribution(change.distribution)
    return {
        "changed": change.distribution,
        "versions": change.versions,
        "instead": change.instead or None,
        "removed": "" if change.is_a_removal else None,
        "not_published": "" if is_only_source else None,
        f"of_{change.distribution}": "",
    }
