"""Loads a probe.py: one of ours, one that a package ships, or a file given to --probe."""

from __future__ import annotations

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

from ..worker.protocol import Failure

_PACKAGE = __name__.rsplit(".", 2)[0]


def is_ours(where: str) -> bool:
    return where.startswith(".")


@functools.lru_cache(maxsize=None)
def load(where: str) -> ModuleType:
    """`where` is a module's name, relative to probes/ if it is ours, or a file's absolute path."""
    if is_ours(where):
        return importlib.import_module(where, _PACKAGE)
    api = _offer_api()
    module = _run_file(where) if os.path.isabs(where) else importlib.import_module(where)
    probes = getattr(module, "PROBES", None)
    if not isinstance(probes, dict) or not probes:
        raise Failure("it defines no PROBES, which is a dict with a probe for each operation's name")
    for name, probe in probes.items():
        if not isinstance(name, str) or not isinstance(probe, api.Probe):
            raise Failure(f"PROBES[{name!r}] is no probe; make one with compared() or Probe()")
    return module


def _offer_api() -> ModuleType:
    """Lets `envdoctor.probes.api` be imported where envdoctor is not installed, or is another version."""
    api = importlib.import_module(".api", _PACKAGE)
    top = ModuleType("envdoctor")
    vars(top).update(__path__=[], probes=sys.modules[_PACKAGE])
    sys.modules.update({"envdoctor": top, "envdoctor.probes": sys.modules[_PACKAGE], "envdoctor.probes.api": api})
    return api


def _run_file(path: str) -> ModuleType:
    """It can import its neighbours. They come last, since it may well be named after the package that it probes."""
    folder = os.path.dirname(path)
    sys.path[:] = [entry for entry in sys.path if entry != folder] + [folder]
    name = "envdoctor_probe_file"
    spec = importlib.util.spec_from_file_location(name, path, loader=importlib.machinery.SourceFileLoader(name, path))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
