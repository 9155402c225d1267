"""Finds needed DLLs as Windows does for Python, without running anything, and says why one would not load.

Since 3.8, Python has Windows look at what is loaded, beside the file, beside python.exe, in the folders given to
os.add_dll_directory, and in System32. It does not look on PATH.
"""

import copy
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from ...model.packages import LoadFault
from ...model.units import numbers
from ...platforms import layout
from ...probes.worker.results import Survey
from ...tables import dlls as known
from ..disk import names_in
from .elf import DAMAGE, TruncatedError
from .pe import Pe

#: Names that Windows maps to its own DLLs, and those of the driver, which a machine with no GPU lacks.
_NOT_JUDGED = re.compile(r"(api|ext)-ms-|(nvcuda|nvml|nvcuvid|nvapi64|nvencodeapi64|nvoptix)\.dll")

open_pe = functools.cache(Pe)


@functools.cache
def _files_in(folder: str) -> dict[str, str]:
    return {name.lower(): os.path.join(folder, name) for name in names_in(folder)}


def _matches(name: str, folders: Iterable[str]) -> Iterator[str]:
    return (_files_in(folder)[name] for folder in folders if name in _files_in(folder))


class DllProcess:
    """The DLLs that the examined interpreter would have loaded."""

    def __init__(self, survey: Survey) -> None:
        #: Paths by name: what is in memory, what a package opens before the file in hand, and what it could get at.
        self.libraries = {os.path.basename(path).lower(): path for path in survey.libraries[::-1]}
        self.preloaded: dict[str, str] = {}
        self.last_resort: dict[str, str] = {}
        self.exporters: list[str] = []  # unused: on Windows each symbol names its DLL
        self.system = os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32")
        self.home = os.path.dirname(survey.libraries[0] if survey.libraries else survey.executable)
        #: Given to os.add_dll_directory. conda's Python adds these by itself, and torch adds them for any.
        self.folders = [os.path.join(prefix, "Library", "bin") for prefix in (survey.prefix, self.home)]
        self.searches_path = numbers(survey.version) < (3, 8)

    def copy(self) -> "DllProcess":
        twin = copy.copy(self)
        twin.libraries, twin.folders = dict(self.libraries), list(self.folders)
        return twin

    def load(self, root: Pe) -> tuple[list[Pe], list[LoadFault]]:
        """What it brings in, itself first, and why Windows would refuse it."""
        added, faults = [root], []
        self.libraries.setdefault(root.soname, root.path)
        for user in added:
            for name in user.needed:
                if _NOT_JUDGED.match(name):
                    continue
                is_new, path = name not in self.libraries, self._search(name, root)
                if not path:
                    faults.append(_absent(user, name))
                    continue
                self.libraries[name] = path
                if self._is_part_of_windows(name, path):
                    continue
                try:
                    library = open_pe(path)
                    faults += _lacking_symbols(user, library)
                except TruncatedError as error:
                    faults.append(LoadFault("truncated", name, str(error)))
                except DAMAGE:
                    continue
                else:
                    if is_new:
                        added.append(library)
        return added, faults

    def _search(self, name: str, root: Pe) -> str | None:
        if found := self.libraries.get(name) or self.preloaded.get(name):
            return found
        folders = [os.path.dirname(root.path), self.home, *self.folders, self.system]
        if self.searches_path:
            folders += layout.folders_in("PATH")
        return next(_matches(name, folders), None) or self.last_resort.get(name)

    def _is_part_of_windows(self, name: str, path: str) -> bool:
        """The Visual C++ runtime lies in System32 too, but is installed apart, and can be too old."""
        return os.path.dirname(path).lower() == self.system.lower() and not known.VISUAL_CXX.match(name)


def _absent(user: Pe, name: str) -> LoadFault:
    """Windows gives error 126, and names no DLL."""
    detail = f"{os.path.basename(user.path)} needs {name}, which is nowhere that Python looks"
    if on_path := next(_matches(name, layout.folders_in("PATH")), None):
        detail += f"; it is in {os.path.dirname(on_path)}, but Python does not search PATH"
    elif supplier := known.supplier(name):
        detail += f"; it comes with {supplier}"
    return LoadFault("library", name, detail)


def _lacking_symbols(user: Pe, library: Pe) -> list[LoadFault]:
    """Windows gives error 127, and names no symbol."""
    missing = [symbol for symbol in user.imported_from(library.soname) if not library.exports(symbol)]
    if not missing:
        return []
    name = min(map(demangle, missing), key=len)[:300]
    more = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
    needs = f"{os.path.basename(user.path)} needs {name}{more}"
    if known.TORCH.match(library.soname) and not known.TORCH.match(user.soname):
        return [LoadFault("symbol", name, f"{needs}, which this torch lacks")]
    detail = f"{needs}, which {library.path} lacks"
    if supplier := known.supplier(library.soname):
        detail += f"; that DLL comes with {supplier}"
    return [LoadFault("version", library.soname, detail)]


def demangle(symbol: str) -> str:
    if sys.platform == "win32":
        from ...platforms import win32

        return win32.undecorated(symbol)
    return symbol


def load_torch(folder: str, cuda: str | None, process: DllProcess) -> dict[str, list[LoadFault]]:
    """`import torch` loads every DLL in its lib folder, and lets those use PATH too. Gives each one's faults."""
    lib = os.path.join(folder, "lib")
    process.folders.insert(0, lib)
    if cuda and not any(name.startswith("cudart64") for each in process.folders for name in _files_in(each)):
        usual = os.path.join(os.environ.get("PROGRAMFILES", ""), "NVIDIA GPU Computing Toolkit", "CUDA", f"v{cuda}")
        process.folders.append(os.path.join(os.environ.get(f"CUDA_PATH_V{cuda.replace('.', '_')}", usual), "bin"))
    searched_path, process.searches_path = process.searches_path, True
    found = {}
    for name, path in sorted(_files_in(lib).items()):
        if name.endswith(".dll") and process.libraries.get(name) != path:
            found[os.path.basename(path)] = faults(path, process)
    process.searches_path = searched_path
    return found


def faults(path: str, process: DllProcess) -> list[LoadFault]:
    try:
        return process.load(open_pe(path))[1]
    except TruncatedError as error:
        return [LoadFault("truncated", os.path.basename(path), str(error))]
    except DAMAGE:
        return []


def within_reach() -> dict[str, str]:
    """What a package can find that widens the search by itself: nearly always with CUDA_PATH, or with PATH."""
    homes = layout.folders_in("CUDA_PATH") + layout.folders_in("CUDA_HOME")
    folders = [os.path.join(home, name) for home in homes for name in layout.PREFIX_LIBRARIES]
    folders += layout.folders_in("PATH")
    return {name: path for folder in folders[::-1] for name, path in _files_in(folder).items()}


def why_refused(survey: Survey, path: str, loaded: Sequence[str], added_folders: Sequence[str]) -> str | None:
    """For a file that an import failed to load, given what was in memory by then."""
    process = DllProcess(survey)
    process.libraries.update({os.path.basename(each).lower(): each for each in loaded})
    process.folders += added_folders
    for fault in faults(path, process):
        return f"{fault.subject} is cut short" if fault.kind == "truncated" else fault.detail
    return None
