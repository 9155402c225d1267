"""Reads which name an error says is missing, and whose it is, from the message and the source line that failed."""

import re
from typing import Literal, NamedTuple

_QUOTE = "['\"`]?"
_OWNER = rf"{_QUOTE}(?P<owner>[A-Za-z_][\w.]{{0,200}}(?<!\.)){_QUOTE}"
_NAME = rf"{_QUOTE}(?P<name>\w{{1,100}}){_QUOTE}"

Kind = Literal["module", "member", "attribute", "keyword"]
#: The words that announce each form of message, and the patterns before and after them. The first that fits is taken.
_FORMS: tuple[tuple[Kind, str, str, str], ...] = (
    (
        "keyword",
        rf"(?<![\w.])(?:(?P<wrapper>\w{{1,80}}): )?{_OWNER}\(\) got an ",
        "unexpected keyword argument ",
        _NAME,
    ),
    ("module", "", "No module named ", _OWNER),
    ("member", "", "cannot import name ", rf"{_NAME}(?: from (?:partially initialized module )?{_OWNER})?"),
    ("member", rf"(?:module:? {_OWNER}|'module' object)", " has no attribute ", _NAME),
    ("attribute", rf"(?<![\w.]){_OWNER}(?: object)?", " has no attribute ", _NAME),
    ("attribute", rf"{_NAME} was removed from the (?P<owner>ndarray)", " class in NumPy", ""),
    ("member", r"`(?P<owner>np)\.(?P<name>\w+)`", " was removed in the NumPy", ""),
)
_IN_FULL = {"np": "numpy", "ndarray": "numpy.ndarray"}
_CALLED = re.compile(r"(?<![\w.])([A-Za-z_][\w.]{0,100})\(")


class Missing(NamedTuple):
    kind: Kind  # a member is a module's, an attribute an object's, and a keyword a function's
    owner: str  # the module, the class or the function; empty where the log does not show it
    name: str = ""  # empty for a module

    @property
    def spellings(self) -> list[str]:
        """As changes.py writes it, and then the wider names that cover it."""
        if self.kind == "keyword":
            return [f"{self.owner.rpartition('.')[2]}({self.name})", f"({self.name})"]
        if self.kind == "attribute":
            return [f"{self.owner}.{self.name}", f"{self.owner.rpartition('.')[2]}.{self.name}"]
        if self.kind == "member":
            return [f"{self.owner}.{self.name}"]
        parts = self.owner.split(".")
        return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]


def missing(message: str, statement: str) -> Missing | None:
    for kind, before, words, after in _FORMS:
        if words in message and (found := re.search(before + words + after, message)):
            groups = found.groupdict(default="")
            owner, name = groups["owner"], groups.get("name", "")
            if kind == "keyword":
                return Missing(kind, _function(owner, groups["wrapper"], name, statement), name)
            return Missing(kind, _IN_FULL.get(owner, owner) or _module(name, statement), name)
    return None


def _module(name: str, statement: str) -> str:
    """Before 3.7, Python's message does not name it."""
    found = re.search(rf"\bfrom ([A-Za-z_][\w.]{{0,200}}) import|(?<![\w.])([\w.]{{1,200}})\.{name}\b", statement)
    return found[1] or found[2] if found else ""


def _function(named: str, wrapper: str, keyword: str, statement: str) -> str:
    """As the source line spells it, if it does. Before 3.10, Python's message has only `__init__` for a class.

    `wrapper` is the word before it in the message, where a registry puts the name of the class.
    """
    function = re.sub(r"\.?__(?:init|new)__$", "", named).rpartition(".")[2]
    if not function and wrapper and not wrapper.endswith("Error"):
        return wrapper
    for call in reversed(list(_CALLED.finditer(statement.partition(f"{keyword}=")[0]))):
        called = call[1].rpartition(".")[2]
        if called == function or (not function and called[:1].isupper()):
            return call[1]
    return function or named
