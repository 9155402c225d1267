"""Loads what `explain` knows: signatures of errors, their causes, and the libraries that a traceback may show.

The general part is in the TOML files of this folder and of signatures/. What is peculiar to a library is in
probes/libraries/<name>/signatures.toml. The classes below give the keys of each kind of table, and advice.py the
syntax of a template.
"""

import functools
import glob
import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from ..model.packages import canonical
from ..model.report import Layer
from ..probes import libraries as library_folders
from ..tables import modules, toml
from . import tables
from .phrases import Phrasebook
from .tables import Named, Table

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
    "unknown-module",  # it is neither installed, nor a part of Python, nor known to be published
    "project-folder",  # the missing module has the name of a folder that the user's own frames are in
    "named-like-the-module",  # a file of the user's has the name of the module, and imports that name itself
    "imported-by-name",  # the user's code imports an unknown module whose name it has in a variable
    "project-file",  # the innermost frame is in no installed package
    "standard-module",  # the module that the message names is a part of Python
    "package-itself",  # the module that the message names is a part of the installed package that failed
    "own-checkout",  # the same, where that package runs from its source folder
    "installed-beside-its-clone",  # the user's script is in a clone of the installed package that lacks the name
    "missing-submodule",  # the message says that a package is there, and a module in it is not
    "compiled-library",  # the innermost frame is an extension's, and no framework's
    "being-imported",  # an installed package failed while it was imported
    "extension-being-imported",  # the same, where that package has compiled kernels
    "another-home",  # the path in the message is in another user's home folder than the frames are
    "own-class",  # the object that lacks an attribute is of a class of the user's own code
    "deep-in-a-package",  # the last frames are all one installed package's, so it did not fail on the user's own call
    "data-loading",  # the code that failed reads or prepares a data set
    "setup-script",
    "compiled-name",  # the name that is undefined, or failed to import, looks like a compiled module's
    "imported-on-torch",  # an installed package failed while it was imported, in torch or on something of torch's
    "standard-name",  # the compiler does not know a name of the C++ library
    "system-header",  # the header in the message is a system library's
    "permuted-shape",  # the message has two shapes with the same sizes in another order
    "compiled-code",  # the frames look as if there were some
]
#: In a phrase: the name of any extension.
ANY_EXTENSION = "{extension}"
#: At the start of a phrase: that what follows is a header that gcc, clang or MSVC does not find.
MISSING_HEADER = "{header} "
_HEADER_ERRORS = ("error: {}: No such file", "error: {} file not found", "Cannot open include file: {}")

#: Alternatives, of which the first that can be filled in is taken. In a file, a single one needs no list.
Template = tuple[str, ...]


@dataclass(frozen=True)
class Signature:
    """[signatures.ID]: what an error looks like. phrases.py has the syntax of a phrase.

    Where several signatures match one line, the winner is:

    1. the one of the graver level;
    2. then one that is no `catch_all`, and that none of the others `overrides` or `refines`;
    3. then the one whose `only_in` fits the innermost frame, with those that have no `only_in` last;
    4. then a library's own, in its folder or in signatures/frameworks;
    5. then one that has `only_with`, `only_at` or `only_if`;
    6. then the one with the longer phrase.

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
    only_if: str | None = None  # a regular expression for the line that a phrase matched
    unless_below: str | None = None  # a regular expression that nothing below that line may match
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
    reports_a_death: bool = False  # it says only that another process is gone, so any other traceback counts for more
    is_a_signal: bool = False  # it says that a process was stopped, and not by whom
    sends_a_signal: bool = False  # the reason why the job was ended from outside, which counts for more than the signal
    skips_activation: bool = False  # a job script goes on after it, in another Python than was meant
    is_general: bool = True  # set by the place of its file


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
class SightingWords:
    """[sightings.ID]: the words for what this machine's files show of something that is missing."""

    says: Template
    fix: Template
    cause: str | None = None  # by default, the log's first
    may_be_chance: bool = False  # so it confirms nothing, and the log's own causes and fix are given after it


@dataclass(frozen=True)
class Change:
    """[[changes]]: names that only some versions of a distribution have. changes.py has their forms."""

    distribution: str
    versions: str  # a specifier for those that have them
    names: tuple[str, ...]
    instead: str = ""  # the change to the code that makes it work with the others

    @property
    def is_a_removal(self) -> bool:
        return self.versions.startswith("<")


@dataclass(frozen=True)
class KnownCause:
    """[causes.ID]: what may be behind an error."""

    layer: Layer
    summary: str
    fix: Template
    says: Template = ()  # in place of the summary, where it can be filled in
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
    signatures: Named[Signature]
    causes: Named[KnownCause]
    sightings: Named[SightingWords]
    libraries: dict[str, Library]
    #: A library's name, by each of its names and aliases in lower case.
    spellings: dict[str, str]
    changes: list[Table]
    steps: dict[str, Template]  # parts that several templates share
    distributions: dict[str, str]  # by import name
    providers: dict[str, str]  # the import name behind a well-known class or abbreviation

    def distribution(self, module: str) -> str | None:
        """What pip calls it, if it is known to be published. Any other name on an index could be a stranger's."""
        return self.distributions.get(module)

    def is_published(self, distribution: str) -> bool:
        """As far as is known."""
        return canonical(distribution) in map(canonical, (*self.distributions, *self.distributions.values()))

    def is_a(self, library: str, kind: Kind) -> bool:
        return library in self.libraries and kind in self.libraries[library].kinds

    def confirming(self, cause: str) -> tuple[str, ...]:
        """The findings that confirm a cause: its own, and those that libraries add."""
        added = (finding for library in self.libraries.values() for finding in library.confirms.get(cause, ()))
        return (*self.causes[cause].confirmed_by, *added)

    def phrases(self, name: str) -> list[str]:
        """A signature's own, and those that it refines."""
        table = self.signatures.written[name]
        refined = self.signatures[name].refines if "\nrefines" in table.text else None
        own = table.phrases()
        if any("{" in phrase for phrase in own):
            own = [each for phrase in own for each in self.written_out(phrase)]
        return self.phrases(refined) + own if refined else own

    def written_out(self, phrase: str) -> list[str]:
        """With each thing that ANY_EXTENSION or MISSING_HEADER stands for."""
        if ANY_EXTENSION in phrase:
            names = [spelling for spelling, name in self.spellings.items() if self.is_a(name, "extension")]
            return [phrase.replace(ANY_EXTENSION, name) for name in names]
        if phrase.startswith(MISSING_HEADER):
            header = phrase.removeprefix(MISSING_HEADER)
            as_people_quote_it = [] if "*" in header else [f"{header}: No such file"]
            return [form.format(header) for form in _HEADER_ERRORS] + as_people_quote_it
        return [phrase]


@functools.cache
def load() -> Catalog:
    """A mistake in a table is a CatalogError once that table is used. The tests use them all."""
    catalog = Catalog(Named(Signature), Named(KnownCause), Named(SightingWords), {}, {}, [], {}, {}, {})
    _add_published(catalog, os.path.join(FOLDER, "published.toml"))
    _add_packages(catalog, os.path.join(FOLDER, "packages.toml"))
    general = [os.path.join(FOLDER, name) for name in ("causes.toml", "changes.toml", "steps.toml", "sightings.toml")]
    general += sorted(glob.glob(os.path.join(glob.escape(FOLDER), "signatures", "**", "*.toml"), recursive=True))
    for path in general:
        _add_file(catalog, path)
    for name, path in library_folders.having("signatures.toml").items():
        _add_file(catalog, path, name)
    for name, library in catalog.libraries.items():
        catalog.spellings.update({spelling.lower(): name for spelling in (name, *library.aliases)})
        if library.published_as:
            catalog.distributions[name] = library.published_as
    return catalog


@functools.cache
def phrasebook() -> Phrasebook:
    """Every phrase, with the id of its signature."""
    known = load()
    return Phrasebook([(name, text) for name in known.signatures for text in known.phrases(name)])


@functools.cache
def guesses() -> list[Guess]:
    """In the order in which they are tried."""
    return [table.typed(Guess) for table in tables.read(os.path.join(FOLDER, "guesses.toml"))]


def _add_published(catalog: Catalog, path: str) -> None:
    values = toml.read(path)
    catalog.distributions.update({module: module.replace("_", "-") for module in values["published"].split()})
    catalog.distributions.update(modules.DISTRIBUTIONS)
    catalog.distributions.update(pair.split(":", 1) for pair in values["published_as"].split())


def _add_packages(catalog: Catalog, path: str) -> None:
    values = toml.read(path)
    for module, names in values["providers"].items():
        catalog.providers.update(dict.fromkeys(names.split(), module))
    for name, library in values["libraries"].items():
        catalog.libraries[name] = tables.typed(Library, library, f"{path}: {name}")


def _add_file(catalog: Catalog, path: str, folder: str = "") -> None:
    for table in sorted(tables.read(path), key=lambda table: table.kind != "library"):
        match table.kind:
            case "signatures":
                is_general = not folder and os.path.basename(os.path.dirname(path)) != "frameworks"
                package = folder if catalog.is_a(folder, "extension") else None
                catalog.signatures.add(table._replace(defaults={"is_general": is_general, "package": package}))
            case "causes":
                catalog.causes.add(table)
            case "sightings":
                catalog.sightings.add(table)
            case "changes":
                catalog.changes.append(table)
            case "steps":
                catalog.steps.update({name: tuple(tables.listed(step)) for name, step in table.parsed().items()})
            case "library":
                catalog.libraries[folder] = table.typed(Library)
