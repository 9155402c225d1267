"""Looks up the name that an error says is missing, among those that only some versions of a distribution have.

A name is `module.name`, or a module with all that is below it. `Class.name` is an object's attribute.
`function(name)` is a keyword argument, and `(name)` is that keyword of any function.
"""

import re

from .catalog import Catalog, Change, removed_from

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


def find(message: str, known: Catalog) -> tuple[str, Change] | None:
    """The missing name, and the change that accounts for it."""
    spellings = _spellings(message)
    for name in spellings:
        if change := known.changes.get(name) or removed_from(name.partition(".")[0]).get(name):
            return spellings[0], change
    return None
