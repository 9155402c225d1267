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
    ("attribute", rf"(?<![\w.]){_OWNER}(?: object)?", " has no attribute ", rf"(?!or method){_NAME}"),
    ("attribute", rf"{_NAME} was removed from the (?P<owner>ndarray)", " class in NumPy", ""),
    ("member", r"`(?P<owner>np)\.(?P<name>\w+)`", " was removed in the NumPy", ""),
)
_IN_FULL = {"np": "numpy", "ndarray": "numpy.ndarray"}
_CALLED = re.compile(r"(?<![\w.])([A-Za-z_][\w.]{0,100})\(")

_UNDEFINED = re.compile(
    r"name '?(\w{1,80})'? is not defined|\bimport (\w{1,80}) failed|(?:to import|cannot import name) '?(\w{1,80})"
)
#: How compiled modules are named: by their ending, as a C library, or after a well-known kernel.
_COMPILED = re.compile(
    r"(?!(?:use|is|has|no|with|to|check|get|set|init|load|args|num|file|img|image)_)"
    r"(?:_(?:C|ext|backend)|csrc|[a-z]{0,20}cpp|[a-z_]\w+_(?:cuda|ext|cpp|C|kernels|backends)(?:_[a-z\d]+)?|lib(?!rosa|rar)[a-z\d]{3,20}"
    r"|(?:corr|iou3d|chamfer|emd|deform|dcn)_(?:sampler|op|ops|backend|3D))"
)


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


def compiled(message: str, code: str) -> str | None:
    """The name that is undefined, None or unimported, if it looks like a compiled module, or `code` uses it as one."""
    if "'NoneType' object has no attribute" in message:  # a failed import is often answered with `name = None`
        name = subject(message, code.partition("\n")[0]) or ""
        return name if _COMPILED.fullmatch(name) else None
    found = _UNDEFINED.search(message)
    if not found or re.search(
        r"-packages|(?<!__init__)\.py\)", message
    ):  # it names a package's file, or a plain module
        return None
    name = next(filter(None, found.groups()))
    calls_a_kernel = re.search(rf"(?<![\w.]){name}\.(?:\w+_(?:for|back)ward|\w*(?:fwd|bwd|_cuda))\w*\(", code)
    in_a_function = "ctx" in code and re.search(rf"(?<![\w.]){name}\.(?:for|back)ward\(", code)
    is_a_private_sibling = name.startswith("_") and "version" not in name and f"from . import {name}" in code
    return name if _COMPILED.fullmatch(name) or calls_a_kernel or in_a_function or is_a_private_sibling else None


def subject(message: str, code: str) -> str | None:
    """The expression in `code` that lacks the attribute or cannot be indexed, if only one could be meant."""
    if lacking := re.search(r"object has no attribute '(\w{1,80})'", message):
        use = rf"\.{lacking[1]}\b"
    elif "not subscriptable" in message or "item assignment" in message or "index out of range" in message:
        use = r"\["
    else:
        return None
    candidates = set(re.findall(rf"(?<![\w.\])])([A-Za-z_][\w.]{{0,60}}){use}", code[:200]))
    is_chained = re.search(rf"[\])]{use}", code[:200])
    return candidates.pop() if len(candidates) == 1 and not is_chained else None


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
