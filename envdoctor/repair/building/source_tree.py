"""What the files of a package say about its build. None of them is run."""

import itertools
import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...gather.disk import is_within
from ...gather.project import setup_py
from ...gather.project.files import Files
from ...gather.project.tree import submodules_in
from ...tables import toml

NATIVE_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp")
#: What a setup.py imports without declaring it, and the distribution of each. No other name is taken to an index.
_BUILD_TOOLS = {
    "Cython": "cython", "pybind11": "pybind11", "psutil": "psutil", "setuptools_scm": "setuptools-scm",
    "skbuild": "scikit-build", "cffi": "cffi", "jinja2": "jinja2", "yaml": "pyyaml", "requests": "requests",
}  # fmt: skip
#: C libraries that extensions include and do not carry: a header, and its package on conda-forge.
LIBRARY_HEADERS = {"sparsehash": "google/dense_hash_map", "openblas": "cblas.h"}
_MOST_FILES = 2000


class SourceTree:
    def __init__(self, folder: str) -> None:
        self.folder, self._files = folder, Files(folder)

    def _text(self, name: str) -> str:
        return self._files.text(os.path.join(self.folder, name))

    @cached_property
    def _strings(self) -> set[str]:
        return setup_py.read(self._files, os.path.join(self.folder, "setup.py")).strings

    @cached_property
    def _build_system(self) -> dict[str, Any]:
        try:
            return dict(toml.parse(self._text("pyproject.toml")).get("build-system", {}))
        except (ValueError, TypeError):
            return {}

    @property
    def backend(self) -> list[str]:
        """Its name, then the folders that it is imported from."""
        name = self._build_system.get("build-backend", "setuptools.build_meta:__legacy__")
        return [name, *self._build_system.get("backend-path", ())]

    @property
    def requirements(self) -> list[str]:
        imported = re.findall(r"^\s*(?:from|import) (\w+)", self._text("setup.py"), re.MULTILINE)
        tools = [_BUILD_TOOLS[module] for module in imported if module in _BUILD_TOOLS]
        if "cmake" in self._strings:
            tools.append("cmake<4")  # 4 refuses the projects that ask for a CMake before 3.5
        return [*map(str, self._build_system.get("requires", ())), *tools]

    @property
    def libraries(self) -> list[str]:
        """Those whose header it includes, and has no copy of."""
        paths = list(itertools.islice(self._paths(), _MOST_FILES))
        code = "\n".join(self._text(path) for path in paths if path.endswith(NATIVE_SOURCES))
        included = set(re.findall(r'#\s*include\s*[<"](.+?)[>"]', code))
        return [
            library
            for library, header in LIBRARY_HEADERS.items()
            if header in included and not any(path.endswith(header) for path in paths)
        ]

    @property
    def outermost(self) -> str:
        """The highest folder that its setup.py reaches, as with ../include."""
        climbs = max((text.split("/").count("..") for text in self._strings if text.startswith("..")), default=0)
        return os.path.normpath(os.path.join(self.folder, *itertools.repeat(os.pardir, climbs)))

    def empty_submodules(self, clone: str) -> list[tuple[str, str]]:
        """Those that hold the package, lie in it, or are named by its setup.py. Each follows its repository."""
        found = []
        for folder in submodules_in(self._files, os.path.join(clone, ".gitmodules")):
            if not is_within(folder, clone) or is_within(clone, folder):
                continue
            if os.path.isdir(folder) and os.listdir(folder):
                found += self.empty_submodules(folder)
            elif self._needs(folder):
                found.append((clone, folder))
        return found

    def _needs(self, submodule: str) -> bool:
        if is_within(self.folder, submodule):
            return True
        is_named = any(os.path.basename(submodule) in text.split("/") for text in self._strings)
        return os.path.isdir(submodule) and (is_named or is_within(submodule, self.folder))

    def _paths(self) -> Iterator[str]:
        for folder, _, names in os.walk(self.folder):
            yield from (os.path.join(folder, name) for name in names)
