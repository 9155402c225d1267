"""Where the script is: the user's line, and the path of the module that is running."""

from __future__ import annotations

import functools
import linecache
import os
import sys
import traceback
from types import FrameType
from typing import Any, Iterable, NamedTuple

from .. import libraries

OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_LONGEST_DESCRIPTION = 120


def line(path: str, number: int) -> str:
    return f"at {path}:{number}: {linecache.getline(path, number).strip()}".rstrip(": ")


class Place(NamedTuple):
    frame: FrameType
    number: int  # of the line

    @property
    def path(self) -> str:
        return self.frame.f_code.co_filename

    @property
    def module(self) -> str:
        return self.frame.f_globals.get("__name__") or ""

    @property
    def is_users(self) -> bool:
        return _is_users(self.path, self.module)


def _places(entries: Iterable[tuple[FrameType, int]]) -> list[Place]:
    return [Place(*entry) for entry in entries if not entry[0].f_code.co_filename.startswith(OURS)]


def current_stack() -> list[Place]:
    """From the innermost outwards, without our own frames."""
    return _places(traceback.walk_stack(sys._getframe()))


def stack_of(error: BaseException) -> list[Place]:
    return _places(traceback.walk_tb(error.__traceback__))[::-1]


@functools.lru_cache(maxsize=None)
def is_users_file(path: str) -> bool:
    if path.startswith("<ipython"):
        return True
    return "-packages" not in path and not path.startswith((OURS, "<", _STANDARD_LIBRARY))


@functools.lru_cache(maxsize=None)
def _is_users(path: str, module: str) -> bool:
    """A library that we know may be installed from a checkout, or write code to a temporary file."""
    if module in ("__main__", "__mp_main__"):
        return True
    return is_users_file(path) and module.partition(".")[0] not in libraries.names()


def users_place() -> tuple[str, int] | None:
    """Asked in every step, so it makes no generator."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        path = frame.f_code.co_filename
        if not path.startswith(OURS) and _is_users(path, frame.f_globals.get("__name__") or ""):
            return path, frame.f_lineno
        frame = frame.f_back
    return None


def lines_of(stack: list[Place]) -> list[str]:
    """The user's line, and then that of another library, if it was that which called torch."""
    lines: list[str] = []
    for place in stack:
        if place.is_users:
            return [line(place.path, place.number), *lines[:1]]
        if not place.path.startswith("<") and place.module.partition(".")[0] != "torch":
            lines.append(line(place.path, place.number).replace("at", "through", 1))
    return lines[:1]


def is_inside_try() -> bool:
    """Whether the user's code is ready to catch an exception here."""
    import ast

    for place in current_stack():
        source = "".join(linecache.getlines(place.path)) if place.is_users else ""
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Try) and node.handlers and node.lineno <= place.number < node.handlers[0].lineno:
                return True
    return False


def modules_of(stack: list[Place]) -> list[Any]:
    """From the outermost inwards."""
    owners = [place.frame.f_locals.get("self") for place in stack if "self" in place.frame.f_code.co_varnames]
    return [owner for owner in reversed(owners) if isinstance(owner, sys.modules["torch"].nn.Module)]


def module_line(running: list[Any]) -> list[str]:
    """`in GCNConv(4, 8), which is Net.convs.1`, for the innermost of these."""
    if not running:
        return []
    module = running[-1]
    description = repr(module)
    if "\n" in description or len(description) > _LONGEST_DESCRIPTION:
        description = type(module).__name__
    for outer in running:
        path = next((name for name, inner in outer.named_modules() if inner is module), None)
        if path:
            return [f"in {description}, which is {type(outer).__name__}.{path}"]
    return [f"in {description}"]


def here(function: str | None = None, module: Any = None, stack: list[Place] | None = None) -> list[str]:
    """Lines of evidence, for a function or a module that is about to be called."""
    stack = stack or current_stack()
    lines, running = lines_of(stack), modules_of(stack)
    if module is not None:
        return [*lines[:1], *module_line([*running, module])]
    called = [f"in {function}"] if function else []
    return [*lines, *called, *module_line(running)]
