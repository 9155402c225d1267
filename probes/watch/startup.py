"""Copied into the run's folder as sitecustomize.py, which Python imports as it starts if the folder is on PYTHONPATH.

Any Python 3 that the script starts may read this, so it keeps to old syntax.
"""

import os
import sys

PRIVATE_NAME = "_envdoctor_watch"


def _watch(folder: str) -> None:
    import importlib.util
    import json

    with open(os.path.join(folder, "settings.json"), encoding="utf-8") as file:
        settings = json.load(file)
    spec = importlib.util.spec_from_file_location(PRIVATE_NAME, settings["probes"])
    assert spec and spec.loader
    sys.modules[PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PRIVATE_NAME])
    importlib.import_module(PRIVATE_NAME + ".watch.script").start(folder, settings["ignore"])


def _import_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != _folder]
    if sys.version_info >= (3, 8):  # noqa: UP036
        _watch(_folder)
    _import_the_hidden_one()
