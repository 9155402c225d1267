"""Loads what `explain` knows: signatures of errors, their causes, and the libraries that a traceback may show.

The general part is in the TOML files of this folder and of signatures/. What is peculiar to a library is in
probes/libraries/<name>/signatures.toml. The classes below give the keys of each kind of table, and advice.py the
syntax of a template.
"""

import functools
import glob
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from ..model import codec
from ..model.report import Layer
from ..probes import libraries as library_folders
from ..tables import modules, toml
from .phrases import Phrase

FOLDER = os.path.dirname(__file__)

#: The gravest first. A vague error also follows from other errors, and a job can go on after a warning.
Level = Literal["error", "vague", "warning"]
LEVELS: tuple[Level, ...] = get_args(Level)

Kind = Literal[
    "extension",  # has compiled kernels of its own
    "framework",  # also holds plain models and training loops, whose frames say nothing about its kernels
    "graph-library",
    "detector",  # trains on frames with 3D boxes
    "torch-companion",  # each release is made for one version of torch
]

Place = Literal[
    "installed-package",  # the code that failed is any installed package's
    "installed-module",  # the module that the message names is an installed one, and not the user's own
    "standard-module",  # the module that the message names is a part of Python
    "package-itself",  # the module that the message names is a part of the installed package that failed
    "own-checkout",  # the same, where that package runs from its source folder
    "missing-submodule",  # the message says that a package is there, and a module in it is not
    "compiled-library",  # the innermost frame is an extension's, and no framework's
    "being-imported",  # an installed package failed while it was imported
    "extension-being-imported",  # the same, where that package has compiled kernels
    "data-loading",  # the code that failed reads or prepares a data set
    "setup-script",
    "compiled-code",  # the frames look as if there were some
]
#: In a phrase: the name of any extension.
ANY_EXTENSION = "{extension}"
#: At the start of a phrase: that what follows is a header that gcc, clang or MSVC does not find.
MISSING_HEADER = "{header} "
_HEADER_ERRORS = ("error: {}: No such file", "error: {} file not found", "Cannot open include file: {}")

#: Alternatives, of which the first that can be filled in is taken. In a file, a single one needs no list.
Template = tuple[str, ...]
_TEMPLATE_KEYS = ("says", "fix", "install", "build")


class CatalogError(Exception):
    """A mistake in one of the data files."""


@dataclass(frozen=True)
class Signature:
    """[signatures.ID]: what an error looks like. phrases.py has the syntax of a phrase.

    Where several signatures match one line, the winner is:

    1. the one of the graver level;
    2. then one that is no `catch_all`, and that none of the others `overrides` or `refines`;
    3. then the one whose `only_in` fits the innermost frame, with those that have no `only_in` last;
    4. then one that has `only_with` or `only_at`;
    5. then the one with the longer phrase.

    The order of the files and of their tables means nothing. The tests fail if these rules leave an example undecided.
    """

    examples: tuple[str, ...]  # lines as the program prints them; each phrase matches at least one
    causes: tuple[str, ...] = ()  # the likeliest first; none for a mistake in the user's program, which `says` names
    phrases: tuple[str, ...] = ()
    level: Level = "error"
    causes_in_extension: tuple[str, ...] = ()  # in place of `causes`, where an extension's kernels were running
    only_in: tuple[str, ...] = ()  # libraries, kinds of library or places, one of which must fit the line or its frames
    only_with: tuple[str, ...] = ()  # phrases, one of which must be somewhere in the log
    only_at: str | None = None  # a regular expression for the last four frames, each as `path in function: code`
    catch_all: bool = False  # its phrases are so wide that any other signature knows better
    overrides: tuple[str, ...] = ()  # ids of signatures
    refines: str | None = None  # takes the phrases of that signature, and overrides it
    upstream: str | None = None  # a known bug, fix or workaround
    #: Regular expressions for the message, or else for the lines before it. Their named groups fill the templates.
    reads: tuple[str, ...] = ()
    says: Template = ()  # in place of the first cause's summary
    fix: Template = ()  # in place of the first cause's fix
    package: str | None = None  # the one at fault; by default, the extension in whose folder the signature is
    #: Outside a traceback, a job often goes on after it. So a later traceback, or a good ending, counts for more.
    survivable: bool = False
    wraps_loader: bool = False  # the loader's own error follows it, and counts for more where that is a known one
    symptom: bool = False  # it is often an effect of something else: a warning may tell of what, and it is not ordinary


@dataclass(frozen=True)
class Guess:
    """[[guesses]]: what the words and the frames of an error suggest, where no signature knows it."""

    words: str  # a regular expression for the message and its assert, whose named groups fill the templates
    cause: str
    says: Template
    fix: Template
    example: str
    only_in: tuple[Place, ...] = ()
    only_at: str | None = None  # as for a signature


@dataclass(frozen=True)
class Change:
    """[[changes]]: names that only some versions of a distribution have. changes.py has their forms."""

    distribution: str
    versions: str  # a specifier for those that have them
    names: tuple[str, ...]
    instead: str = ""  # the change to the code that makes it work with the others


@dataclass(frozen=True)
class KnownCause:
    """[causes.ID]: what may be behind an error."""

    layer: Layer
    summary: str
    fix: Template
    confirmed_by: tuple[str, ...] = ()  # ids of the findings of `check`
    #: What a check must have examined, for the lack of those findings to rule it out. None: no later check can.
    ruled_out_by: Literal["install", "import", "gpu", "toolkit"] | None = None


@dataclass(frozen=True)
class Library:
    """[library]: makes `explain` look for this library in tracebacks."""

    kinds: tuple[Kind, ...]
    published_as: str | None = None  # its name on PyPI, where plain `pip install` gives a working copy
    aliases: tuple[str, ...] = ()  # other names that its frames show
    reads: tuple[str, ...] = ()  # regular expressions for the whole log, whose named groups fill the templates
    install: Template = ()  # how to get a sound build for the installed torch; by default, `build`
    build: Template = ()  # how to compile it there; by default, the step of that name
    #: Findings about this library that confirm a general cause, by the id of that cause.
    confirms: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Catalog(NamedTuple):
    signatures: dict[str, Signature]
    causes: dict[str, KnownCause]
    libraries: dict[str, Library]
    #: A library's name, by each of its names and aliases in lower case.
    spellings: dict[str, str]
    changes: dict[str, Change]  # by each of their names
    searches: list[tuple[str, Phrase]]  # every phrase, with the id of its signature
    steps: dict[str, Template]  # parts that several templates share
    distributions: dict[str, str]  # by import name

    def distribution(self, module: str) -> str | None:
        """What pip calls it, if it is known to be published. Any other name on an index could be a stranger's."""
        return self.distributions.get(module)

    def is_a(self, library: str, kind: Kind) -> bool:
        return library in self.libraries and kind in self.libraries[library].kinds

    def phrases(self, signature: Signature) -> list[str]:
        """Its own and those that it refines, with ANY_EXTENSION and MISSING_HEADER written out."""
        phrases = self.phrases(self.signatures[signature.refines]) if signature.refines else []
        for phrase in signature.phrases:
            if ANY_EXTENSION in phrase:
                names = [spelling for spelling, name in self.spellings.items() if self.is_a(name, "extension")]
                phrases += [phrase.replace(ANY_EXTENSION, name) for name in names]
            elif phrase.startswith(MISSING_HEADER):
                phrases += [form.format(phrase.removeprefix(MISSING_HEADER)) for form in _HEADER_ERRORS]
            else:
                phrases.append(phrase)
        return phrases


@functools.cache
def load() -> Catalog:
    """Raises CatalogError for an unknown key, a value of the wrong type, or a name that nothing defines."""
    catalog = Catalog({}, {}, {}, {}, {}, [], {}, {})
    _add_packages(catalog, os.path.join(FOLDER, "packages.toml"))
    general = [os.path.join(FOLDER, name) for name in ("causes.toml", "changes.toml", "steps.toml")]
    general += sorted(glob.glob(os.path.join(glob.escape(FOLDER), "signatures", "**", "*.toml"), recursive=True))
    for path in general:
        _add_tables(catalog, toml.read(path), path)
    for name, path in library_folders.having("signatures.toml").items():
        tables = toml.read(path)
        if "library" in tables:
            catalog.libraries[name] = _typed(Library, tables.pop("library"), path)
        if catalog.is_a(name, "extension"):
            for table in tables.get("signatures", {}).values():
                table.setdefault("package", name)
        _add_tables(catalog, tables, path)
    _check_references(catalog)
    for name, library in catalog.libraries.items():
        catalog.spellings.update({spelling.lower(): name for spelling in (name, *library.aliases)})
        if library.published_as:
            catalog.distributions[name] = library.published_as
        for cause_id, findings in library.confirms.items():
            cause = catalog.causes[cause_id]
            catalog.causes[cause_id] = replace(cause, confirmed_by=cause.confirmed_by + findings)
    for name, signature in catalog.signatures.items():
        catalog.searches.extend((name, Phrase(text)) for text in catalog.phrases(signature))
    return catalog


@functools.cache
def guesses() -> list[Guess]:
    """In the order in which they are tried. They are read only when an error is unknown."""
    path = os.path.join(FOLDER, "guesses.toml")
    found = [_typed(Guess, table, path) for table in toml.read(path)["guesses"]]
    _require_known((guess.cause for guess in found), load().causes, "cause", path)
    return found


def _add_packages(catalog: Catalog, path: str) -> None:
    tables = toml.read(path)
    catalog.distributions.update({module: module.replace("_", "-") for module in tables["published"]})
    catalog.distributions.update(modules.DISTRIBUTIONS | tables["distributions"])
    for name, table in tables["libraries"].items():
        catalog.libraries[name] = _typed(Library, table, f"{path}: {name}")


Table = TypeVar("Table", Signature, KnownCause, Library, Change, Guess)


def _listed(template: Any) -> Any:
    return [template] if isinstance(template, str) else template


def _typed(kind: type[Table], table: dict[str, Any], where: str) -> Table:
    templates = {key: _listed(table[key]) for key in _TEMPLATE_KEYS if key in table}
    try:
        return codec.load(kind, table | templates, strict=True)
    except TypeError as error:
        raise CatalogError(f"{where}: {error}") from None


def _add_tables(catalog: Catalog, tables: dict[str, Any], path: str) -> None:
    _require_known(tables, ("signatures", "causes", "changes", "steps"), "table", path)
    _add_each(catalog.signatures, Signature, tables.get("signatures", {}), path)
    _add_each(catalog.causes, KnownCause, tables.get("causes", {}), path)
    catalog.steps.update({name: tuple(_listed(step)) for name, step in tables.get("steps", {}).items()})
    for table in tables.get("changes", []):
        change = _typed(Change, table, path)
        catalog.changes.update(dict.fromkeys(change.names, change))


def _add_each(known: dict[str, Table], kind: type[Table], tables: dict[str, Any], path: str) -> None:
    for name, table in tables.items():
        if name in known:
            raise CatalogError(f"{path}: {name!r} is already defined")
        known[name] = _typed(kind, table, f"{path}: {name}")


def _check_references(catalog: Catalog) -> None:
    """The ids of findings are left to the tests, because only the judge knows them, and it is slow to import."""
    places = {*catalog.libraries, *get_args(Kind), *get_args(Place)}
    for name, signature in catalog.signatures.items():
        where = f"signature {name}"
        if not (signature.examples and (signature.phrases or signature.refines)):
            raise CatalogError(f"{where}: needs phrases and examples")
        if not (signature.causes or (signature.says and signature.fix)):
            raise CatalogError(f"{where}: needs causes, or else `says` and `fix`")
        _require_known(signature.causes + signature.causes_in_extension, catalog.causes, "cause", where)
        _require_known(signature.only_in, places, "library", where)
        _require_known(signature.overrides, catalog.signatures, "signature", where)
        if signature.refines:
            _require_known([signature.refines], catalog.signatures, "signature", where)
    for name, library in catalog.libraries.items():
        _require_known(library.confirms, catalog.causes, "cause", f"library {name}")


def _require_known(names: Iterable[str], known: Collection[str], what: str, where: str) -> None:
    for name in names:
        if name not in known:
            raise CatalogError(f"{where}: unknown {what} {name!r}")
