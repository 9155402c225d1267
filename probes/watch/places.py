"""Where the script is: the user's line, and the path of the module that is running."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from types import FrameType
from typing import Any, Iterator

from .. import libraries

OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_LONGEST_DESCRIPTION = 120


def line(path: str, number: int) -> str:
    return f"at {path}:{number}: {linecache.getline(path, number).strip()}".rstrip(": ")


def frames() -> Iterator[FrameType]:
    """From the innermost outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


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


def users_frames() -> Iterator[FrameType]:
    return (frame for frame in frames() if _is_users(frame.f_code.co_filename, frame.f_globals.get("__name__") or ""))


def users_place() -> tuple[str, int] | None:
    """Asked in every step, so it makes no generator."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        path = frame.f_code.co_filename
        if not path.startswith(OURS) and _is_users(path, frame.f_globals.get("__name__") or ""):
            return path, frame.f_lineno
        frame = frame.f_back
    return None


def library_line() -> list[str]:
    """The line of another library that called torch, if the user's own did not."""
    for frame in frames():
        path, module = frame.f_code.co_filename, frame.f_globals.get("__name__") or ""
        if _is_users(path, module):
            break
        if not path.startswith((OURS, "<")) and module.partition(".")[0] != "torch":
            return [line(path, frame.f_lineno).replace("at", "through", 1)]
    return []


def is_inside_try() -> bool:
    """Whether the user's code is ready to catch an exception here."""
    import ast

    for frame in users_frames():
        for node in ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))):
            if isinstance(node, ast.Try) and node.handlers and node.lineno < frame.f_lineno < node.handlers[0].lineno:
                return True
    return False


def running_modules() -> list[Any]:
    """From the outermost inwards."""
    module_class = sys.modules["torch"].nn.Module
    owners = [frame.f_locals.get("self") for frame in frames() if "self" in frame.f_code.co_varnames]
    return [owner for owner in reversed(owners) if isinstance(owner, module_class)]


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


def here(function: str | None = None) -> list[str]:
    """Lines of evidence. `function` is the operation that is being called, if it is not a module."""
    place = users_place()
    lines = [line(*place)] if place else []
    if function:
        lines += [*library_line(), f"in {function}"]
    return lines + module_line(running_modules())
