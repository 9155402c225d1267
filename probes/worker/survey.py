"""Facts about this interpreter. Also runs as a script, on a Python too old to be a worker: keep to 3.5 syntax."""

import importlib.machinery
import json
import os
import sys
import sysconfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def loaded_libraries() -> "list[str]":
    if not os.path.exists("/proc/self/maps"):
        return []
    with open("/proc/self/maps", "rb") as maps:
        return sorted({os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/" in line and b".so" in line})


def describe() -> "dict[str, Any]":
    # An editable install by setuptools may leave its folders off sys.path and serve them through a finder.
    finders = [module for name, module in list(sys.modules.items()) if name.startswith("__editable___")]
    return {
        "executable": sys.executable,
        "version": "{}.{}.{}".format(*sys.version_info[:3]),
        "prefix": sys.prefix,
        "path": [os.getcwd()] + [os.path.abspath(entry) for entry in sys.path if os.path.isdir(entry)],
        "editable": {name: path for finder in finders for name, path in getattr(finder, "MAPPING", {}).items()},
        "suffixes": importlib.machinery.EXTENSION_SUFFIXES,
        "libraries": loaded_libraries(),
        "headers": os.path.exists(os.path.join(sysconfig.get_paths()["include"], "Python.h")),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
