"""Loads what `explain` knows: signatures of errors, their causes, and the libraries that a traceback may show.

The general part is in signatures/*.toml, causes.toml and packages.toml. What is peculiar to a library is in
probes/libraries/<name>/signatures.toml. The classes below give the keys of each kind of table.
"""

import functools
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from ..model import codec
from ..model.report import Layer
from ..probes import libraries as library_folders
from ..tables import toml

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

#: In `only_in`: the caller is any installed package, and the frames look as if there were compiled code.
INSTALLED_PACKAGE, COMPILED_CODE = "installed-package", "compiled-code"
#: In a phrase: the name of any extension.
ANY_EXTENSION = "{extension}"

_RUN_CHECK = "Run `envdoctor check` where it failed; it gives the command that repairs it."
_RUN_SCRIPT = "Run the script as `envdoctor run SCRIPT ARGS`, which stops at the first invalid input and names it."


class CatalogError(Exception):
    """A mistake in one of the data files."""


@dataclass(frozen=True)
class Signature:
    """[signatures.ID]: what an error looks like. phrases.py has the syntax of a phrase.

    Where several signatures match one line, the winner is:

    1. the one of the graver level;
    2. then one that is no `catch_all`, and that none of the others `overrides` or `refines`;
    3. then the one whose `only_in` fits the innermost frame, with those that have no `only_in` last.

    The order of the files and of their tables means nothing. The tests fail if these rules leave an example undecided.
    """

    causes: tuple[str, ...]  # the likeliest first
    examples: tuple[str, ...]  # lines as the program prints them; each phrase matches at least one
    phrases: tuple[str, ...] = ()
    level: Level = "error"
    causes_in_extension: tuple[str, ...] = ()  # in place of `causes`, where an extension's kernels were running
    only_in: tuple[str, ...] = ()  # libraries or kinds of library, one of which the line or its frames must name
    catch_all: bool = False  # its phrases are so wide that any other signature knows better
    overrides: tuple[str, ...] = ()  # ids of signatures
    refines: str | None = None  # takes the phrases of that signature, and overrides it
    upstream: str | None = None  # a known bug, fix or workaround


@dataclass(frozen=True)
class KnownCause:
    """[causes.ID]: what may be behind an error."""

    layer: Layer
    summary: str
    fix: str = ""  # by default, to run the command that examines this layer
    confirmed_by: tuple[str, ...] = ()  # ids of the findings of `check`
    #: What a check must have examined, for the lack of those findings to rule it out. None: no later check can.
    ruled_out_by: Literal["install", "import", "gpu", "toolkit"] | None = None

    @property
    def advice(self) -> str:
        if self.fix:
            return self.fix
        return _RUN_SCRIPT if self.layer == "data" else _RUN_CHECK


@dataclass(frozen=True)
class Library:
    """[library]: makes `explain` look for this library in tracebacks."""

    kinds: tuple[Kind, ...]
    aliases: tuple[str, ...] = ()  # other names that its frames show
    #: Findings about this library that confirm a general cause, by the id of that cause.
    confirms: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Catalog(NamedTuple):
    signatures: dict[str, Signature]
    causes: dict[str, KnownCause]
    libraries: dict[str, Library]
    #: A library's name, by each of its names and aliases in lower case.
    spellings: dict[str, str]

    def is_a(self, library: str, kind: Kind) -> bool:
        return library in self.libraries and kind in self.libraries[library].kinds

    def phrases(self, signature: Signature) -> list[str]:
        """Its own and those that it refines, with a phrase for each extension in place of ANY_EXTENSION."""
        phrases = self.phrases(self.signatures[signature.refines]) if signature.refines else []
        for phrase in signature.phrases:
            if ANY_EXTENSION in phrase:
                names = [spelling for spelling, name in self.spellings.items() if self.is_a(name, "extension")]
                phrases += [phrase.replace(ANY_EXTENSION, name) for name in names]
            else:
                phrases.append(phrase)
        return phrases


@functools.cache
def load() -> Catalog:
    """Raises CatalogError for an unknown key, a value of the wrong type, or a name that nothing defines."""
    catalog = Catalog({}, {}, _packages_without_a_folder(), {})
    topics = os.path.join(FOLDER, "signatures")
    general = [os.path.join(topics, name) for name in sorted(os.listdir(topics)) if name.endswith(".toml")]
    for path in (os.path.join(FOLDER, "causes.toml"), *general):
        _add_tables(catalog, toml.read(path), path)
    for name, path in library_folders.having("signatures.toml").items():
        tables = toml.read(path)
        if "library" in tables:
            catalog.libraries[name] = _typed(Library, tables.pop("library"), path)
        _add_tables(catalog, tables, path)
    _check_references(catalog)
    for name, library in catalog.libraries.items():
        catalog.spellings.update({spelling.lower(): name for spelling in (name, *library.aliases)})
        for cause_id, findings in library.confirms.items():
            cause = catalog.causes[cause_id]
            catalog.causes[cause_id] = replace(cause, confirmed_by=cause.confirmed_by + findings)
    return catalog


def _packages_without_a_folder() -> dict[str, Library]:
    path = os.path.join(FOLDER, "packages.toml")
    kinds: dict[str, list[str]] = {}
    for kind, names in toml.read(path).items():
        for name in names:
            kinds.setdefault(name, []).append(kind)
    return {name: _typed(Library, {"kinds": kinds[name]}, path) for name in kinds}


Table = TypeVar("Table", Signature, KnownCause, Library)


def _typed(kind: type[Table], table: dict[str, Any], where: str) -> Table:
    try:
        return codec.load(kind, table, strict=True)
    except TypeError as error:
        raise CatalogError(f"{where}: {error}") from None


def _add_tables(catalog: Catalog, tables: dict[str, Any], path: str) -> None:
    _require_known(tables, ("signatures", "causes"), "table", path)
    _add_each(catalog.signatures, Signature, tables.get("signatures", {}), path)
    _add_each(catalog.causes, KnownCause, tables.get("causes", {}), path)


def _add_each(known: dict[str, Table], kind: type[Table], tables: dict[str, Any], path: str) -> None:
    for name, table in tables.items():
        if name in known:
            raise CatalogError(f"{path}: {name!r} is already defined")
        known[name] = _typed(kind, table, f"{path}: {name}")


def _check_references(catalog: Catalog) -> None:
    """The ids of findings are left to the tests, because only the judge knows them, and it is slow to import."""
    places = {*catalog.libraries, *get_args(Kind), INSTALLED_PACKAGE, COMPILED_CODE}
    for name, signature in catalog.signatures.items():
        where = f"signature {name}"
        if not (signature.causes and signature.examples and (signature.phrases or signature.refines)):
            raise CatalogError(f"{where}: needs phrases, causes and examples")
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
