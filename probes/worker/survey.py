"""Facts about this interpreter. Also runs as a script, on a Python too old to be a worker: keep to 3.5 syntax."""

import importlib.machinery
import json
import os
import sys
import sysconfig

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


if sys.platform == "win32":

    def _loaded_on_windows() -> "list[str]":
        """The program itself comes first. In a venv that is the base interpreter, and not sys.executable."""
        import ctypes

        kernel32, this_process = ctypes.WinDLL("kernel32"), ctypes.c_void_p(-1)
        modules, size, path = (ctypes.c_void_p * 8192)(), ctypes.c_ulong(), ctypes.create_unicode_buffer(32768)
        kernel32.K32EnumProcessModules(this_process, modules, ctypes.sizeof(modules), ctypes.byref(size))
        handles = filter(None, modules)
        return [
            path.value for handle in handles if kernel32.GetModuleFileNameW(ctypes.c_void_p(handle), path, len(path))
        ]


def loaded_libraries() -> "list[str]":
    if sys.platform == "win32":
        return _loaded_on_windows()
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
