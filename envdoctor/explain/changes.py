"""Looks up the name that an error says is missing, among those that only some versions of a distribution have.

A name is `module.name`, or a module with all that is below it. `Class.name` is an object's attribute.
`function(name)` is a keyword argument, and `(name)` is that keyword of any function.

The names of [[changes]] come first. The longer lists, in removed/ and in a library's removed.toml, are read only when
needed. They have `gone_from` for names within the package, and `methods_gone_from` for `Class.name`, by release.
"""

import functools
import os
import re

from ..probes import libraries
from ..tables import toml
from .catalog import FOLDER, Catalog, Change

_QUOTE = "['\"`]?"
_OWNER = rf"{_QUOTE}(?P<owner>[\w.]{{1,200}}){_QUOTE}"
_NAME = rf"{_QUOTE}(?P<name>\w{{1,100}}){_QUOTE}"
_MEMBERS = [
    re.compile(pattern)
    for pattern in (
        rf"cannot import name {_NAME} from (?:partially initialized module )?{_OWNER}",
        rf"(?:module|type object):? {_OWNER} has no attribute {_NAME}",
        rf"(?<![\w.]){_OWNER} object has no attribute {_NAME}",
        r"`np\.(?P<name>\w+)` was removed in the (?P<owner>NumPy)",
    )
]
_MODULE = re.compile(rf"No module named {_OWNER}")
_KEYWORD = re.compile(rf"(?<![\w.])(?P<owner>[\w.]{{1,200}})\(\) got an unexpected keyword argument {_NAME}")


def _spellings(message: str) -> list[str]:
    """The name in the message, and then the wider names that cover it."""
    if found := _KEYWORD.search(message):
        function = found["owner"].removesuffix(".__init__").rpartition(".")[2]
        return [f"{function}({found['name']})", f"({found['name']})"]
    if found := _MODULE.search(message):
        parts = found["owner"].split(".")
        return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
    for pattern in _MEMBERS:
        if found := pattern.search(message):
            return [f"{found['owner'].replace('NumPy', 'numpy')}.{found['name']}"]
    return []


@functools.cache
def removed() -> dict[str, Change]:
    general = os.path.join(FOLDER, "removed")
    paths = {name.removesuffix(".toml"): os.path.join(general, name) for name in os.listdir(general)}
    found = {}
    for package, path in (paths | libraries.having("removed.toml")).items():
        table = toml.read(path)
        for key, prefix in (("gone_from", f"{package}."), ("methods_gone_from", "")):
            for release, names in table.get(key, {}).items():
                change = Change(table["distribution"], f"<{release}", tuple(prefix + name for name in names.split()))
                found.update(dict.fromkeys(change.names, change))
    return found


def find(message: str, known: Catalog) -> tuple[str, Change] | None:
    """The missing name, and the change that accounts for it."""
    spellings = _spellings(message)
    for name in spellings:
        if change := known.changes.get(name) or removed().get(name):
            return spellings[0], change
    return None
