"""Sees which shared libraries an import loads, and which it tries and fails to load."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from importlib.machinery import ExtensionFileLoader
from typing import Any, Callable, Iterator

from .protocol import describe_error


@contextlib.contextmanager
def noting_failures(failures: dict[str, str]) -> Iterator[None]:
    """Python loads a binary as an extension module or through ctypes, which torch.ops.load_library uses too."""

    def noting(original: Callable[..., Any], path_of: Callable[..., Any]) -> Callable[..., Any]:
        def load(*arguments: Any, **settings: Any) -> Any:
            path = os.path.realpath(str(path_of(*arguments, **settings)))
            failures.pop(path, None)  # it may work this time, now that another has been loaded
            try:
                return original(*arguments, **settings)
            except Exception as error:
                if os.path.isfile(path):  # anything else is a search for a library that may well be absent
                    failures[path] = describe_error(error)
                raise

        return load

    ways: list[tuple[type, str, Callable[..., Any]]] = [
        (ExtensionFileLoader, "create_module", lambda loader, *rest, **settings: loader.path),
        (ExtensionFileLoader, "exec_module", lambda loader, *rest, **settings: loader.path),
        (ctypes.CDLL, "__init__", lambda library, name=None, *rest, **settings: name),
    ]
    with contextlib.ExitStack() as undo:
        for owner, method, path_of in ways:
            undo.callback(setattr, owner, method, getattr(owner, method))
            setattr(owner, method, noting(getattr(owner, method), path_of))
        yield


def note_dll_folders(folders: list[str]) -> None:
    """From now on, those that are given to os.add_dll_directory."""

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.add_dll_directory":
            folders.append(os.fsdecode(arguments[0]))

    if hasattr(os, "add_dll_directory"):
        sys.addaudithook(hear)
