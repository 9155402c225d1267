"""Looks up the name that an error says is missing, among those that only some versions of a distribution have.

A name is `module.name`, or a module with all that is below it. `Class.name` is an object's attribute.
`function(name)` is a keyword argument, and `(name)` is that keyword of any function.

A name stands either in [[changes]] or in a longer list. Those lists, in releases/ and in a library's releases.toml,
come from a comparison of releases. Their tables are [names], for those within the package, [attributes] and
[arguments]. A key is a specifier for the versions that have the names.
"""

import functools
from pathlib import Path

from ..probes import libraries
from ..tables import toml
from .catalog import FOLDER, Catalog, Change
from .names import Missing


@functools.cache
def lists() -> dict[str, Path]:
    """The longer lists, by the import name of their package."""
    general = {path.stem: path for path in Path(FOLDER, "releases").glob("*.toml")}
    return general | {package: Path(path) for package, path in libraries.having("releases.toml").items()}


@functools.cache
def listed_for(package: str) -> list[Change]:
    table = toml.read(str(lists()[package]))
    return [
        Change(table["distribution"], versions, tuple(prefix + name for name in names.split()))
        for key, prefix in (("names", f"{package}."), ("attributes", ""), ("arguments", ""))
        for versions, names in table.get(key, {}).items()
    ]


@functools.cache
def _members_text(package: str) -> str:
    """The end of its list, with the attributes and the arguments, whose names do not tell their package."""
    text = lists()[package].read_text(encoding="utf-8")
    return text.partition("\n[attributes]")[2] or text.partition("\n[arguments]")[2]


def _lists_that_may_have(name: str) -> list[str]:
    if (package := name.partition(".")[0]) in lists():
        return [package]
    is_a_member = name[:1].isupper() or name.endswith(")")
    return [package for package in lists() if is_a_member and name in _members_text(package)]


def find(missing: Missing | None, known: Catalog) -> Change | None:
    """Only the tables and the lists whose text could have the name are parsed."""
    if not missing:
        return None
    for name in missing.spellings:
        candidates = [table.typed(Change) for table in known.changes if name in table.text]
        if missing.kind == "module" and name != missing.owner:
            # Python found this package above the missing module. It is new enough, but may be what a removal left.
            candidates = [change for change in candidates if change.is_a_removal]
        else:
            candidates += [change for package in _lists_that_may_have(name) for change in listed_for(package)]
        if change := next((each for each in candidates if name in each.names), None):
            return change
    return None
