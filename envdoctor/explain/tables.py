"""Reads the catalog's TOML files one table at a time, since a log needs only a few of some thousand tables."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from ..model import codec
from ..tables import toml

T = TypeVar("T")

_HEADER = re.compile(r"\n\[\[?(signatures|causes|changes|guesses|sightings|steps|library)(?:\.([\w-]+))?\]\]?(?=\n)")
_STRING = r"""'[^'\n]*'|"[^"\\\n]*\""""
_PLAIN_PHRASES = re.compile(rf"\nphrases = \[((?:\s*(?:{_STRING}),?)*)\s*\]")
_STRINGS = re.compile(_STRING)
#: The keys of templates. In a file, a template with a single alternative needs no list.
_TEMPLATE_KEYS = ("says", "fix", "install", "build")


class CatalogError(Exception):
    """A mistake in one of the data files."""


class Table(NamedTuple):
    """One table, as it is written."""

    path: str
    kind: str  # signatures, for [signatures.ID]
    name: str | None  # the ID
    text: str  # what is below its header
    defaults: Mapping[str, Any] = {}  # for the keys that it leaves out

    def parsed(self) -> dict[str, Any]:
        try:
            return {**self.defaults, **toml.parse(self.text)}
        except ValueError as error:
            raise CatalogError(f"{self.path}: {self.name or self.kind}: {error}") from None

    def typed(self, kind: type[T]) -> T:
        return typed(kind, self.parsed(), f"{self.path}: {self.name or self.kind}")

    def phrases(self) -> list[str]:
        """Every signature's are needed for every log, and a list of plain strings is read much faster than TOML."""
        if found := _PLAIN_PHRASES.search(self.text):
            return [string[1:-1] for string in _STRINGS.findall(found[1])]
        return list(self.parsed().get("phrases", ()))


def read(path: str) -> list[Table]:
    with open(path, encoding="utf-8") as file:
        preamble, *parts = _HEADER.split("\n" + file.read())
    for line in preamble.splitlines():
        if line and not line.startswith("#"):
            raise CatalogError(f"{path}: unknown table {line}")
    return [Table(path, *header_and_text) for header_and_text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)]


def listed(template: Any) -> Any:
    return [template] if isinstance(template, str) else template


def typed(kind: type[T], values: dict[str, Any], where: str) -> T:
    templates = {key: listed(values[key]) for key in _TEMPLATE_KEYS if key in values}
    try:
        return codec.load(kind, values | templates, strict=True)
    except TypeError as error:
        raise CatalogError(f"{where}: {error}") from None


class Named(Mapping[str, T], Generic[T]):
    """Tables of one kind, by their ids. Each is parsed when it is first asked for."""

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._parsed: dict[str, T] = {}
        self.written: dict[str, Table] = {}

    def add(self, table: Table) -> None:
        if not table.name or table.name in self.written:
            raise CatalogError(f"{table.path}: {table.name!r} is already defined, or is no id")
        self.written[table.name] = table

    def __getitem__(self, name: str) -> T:
        if name not in self._parsed:
            self._parsed[name] = self.written[name].typed(self._kind)
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.written)

    def __len__(self) -> int:
        return len(self.written)
