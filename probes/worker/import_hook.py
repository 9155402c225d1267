"""Runs code just after a module is imported, without importing it any sooner."""

from __future__ import annotations

import importlib.util
import sys
from types import ModuleType
from typing import Any, Callable

_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        actions = _waiting.pop(name, None)  # so that the search below passes this finder by
        if actions is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            _waiting[name] = actions
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_then_act(module: ModuleType) -> None:
                execute(module)
                while actions and module.__name__ == name:  # one loader may serve a whole archive
                    actions.pop(0)(module)

            spec.loader.exec_module = execute_then_act
        return spec


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
        return
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    _waiting.setdefault(name, []).append(action)
