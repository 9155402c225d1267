"""Runs code just after a module is imported, without importing it any sooner."""

from __future__ import annotations

import importlib.util
import sys
from types import ModuleType
from typing import Any, Callable, Iterable

_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}
_followed: set[str] = set()  # packages
_searching: set[str] = set()
_running: set[str] = set()  # modules whose import has begun and not ended


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name in _searching or not (name in _waiting or name.partition(".")[0] in _followed):
            return None
        _searching.add(name)  # so that the search below passes this finder by
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            _searching.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader.exec_module = _acting_after(spec.loader.exec_module, name)
        return spec


def _acting_after(execute: Callable[[ModuleType], None], name: str) -> Callable[[ModuleType], None]:
    def execute_then_act(module: ModuleType) -> None:
        if module.__name__ != name:  # one loader may serve a whole archive
            execute(module)
            return
        _running.add(name)
        try:
            execute(module)
        finally:
            _running.discard(name)
        while _waiting.get(name):
            _waiting[name].pop(0)(module)

    return execute_then_act


def _install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def follow(packages: Iterable[str]) -> None:
    """Lets `after_import` be called for a module of these while it is half imported, as when it imports torch."""
    _followed.update(packages)
    _install()


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    if name in sys.modules and name not in _running:
        action(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(action)
    _install()
