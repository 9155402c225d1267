"""Would this binary load into the examined interpreter, and which GPUs has it code for?"""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from ...model.packages import Binary, LoadFault, place_of
from ...model.units import numbers
from ...platforms import WINDOWS
from ...probes.worker.results import Survey
from ...tables.libraries import FFMPEG_LIBRARY, TOOLKIT_LIBRARY, TORCH_LIBRARY
from . import dlls, fatbin, loader
from .dlls import DllProcess
from .elf import DAMAGE, Elf, TruncatedError, gnu_hash
from .loader import Loaded, Process, open_elf
from .pe import Pe

AnyProcess = Process | DllProcess

#: Its major version. Windows has cudart64_110.dll for all of CUDA 11.
_RUNTIME = re.compile(r"libcudart\.so\.(\d+)|cudart64_(1\d)")
#: These come with the driver, so a login node lacks them and nothing is wrong.
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvidia-[\w-]+|nvcuvid|nvoptix)\.so")
#: A mangled name inside one of torch's namespaces, or its vtable or type information.
_TORCH_SYMBOL = re.compile(
    r"_Z(?:T[VIST]|TH|GV)?NV?K?[RO]?(?:3c10|2at|5torch|6caffe2|4c10d)|aoti_torch_"
    r"|\?.*@(?:c10|at|torch|caffe2|c10d)@@"
)
#: One function of c10, as each C++ ABI spells it.
_NEW_ABI_MARK = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_NEW_STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
_OLD_ABI_MARK = "_ZN3c105ErrorC2ENS_14SourceLocationESs"


def _is_pe(path: str) -> bool:
    return path.lower().endswith((".dll", ".pyd"))


def read(path: str) -> Elf | Pe:
    """For one look. The file is closed again once the result is dropped."""
    return Pe(path) if _is_pe(path) else Elf(path)


def _open(path: str) -> Elf | Pe:
    return dlls.open_pe(path) if _is_pe(path) else open_elf(path)


def process_of(survey: Survey) -> AnyProcess:
    return DllProcess(survey) if WINDOWS else loader.process_of(survey)


def linkage(path: str) -> Literal["torch", "toolkit", "driver"] | None:
    """What it needs most. With `driver`, it holds kernels or calls the driver, and carries all else in itself."""
    try:
        file = read(path)
        if any(map(TORCH_LIBRARY.match, file.needed)):
            return "torch"
        if any(map(TOOLKIT_LIBRARY.match, file.needed)):
            return "toolkit"
        calls_driver = "libcuda.so.1" in file.needed or "nvcuda.dll" in file.needed
        return "driver" if calls_driver or file.has_section(fatbin.SECTION) else None
    except DAMAGE:
        return None


def _readable(paths: Iterable[str]) -> Iterator[Elf | Pe]:
    for path in paths:
        with contextlib.suppress(*DAMAGE):
            yield _open(path)


def needed(path: str) -> list[str]:
    return [name for elf in _readable([path]) for name in elf.needed]


def by_library_name(paths: Iterable[str]) -> dict[str, str]:
    """The loader knows a library that is already in memory by its soname."""
    return {elf.soname or os.path.basename(elf.path): elf.path for elf in _readable(paths)}


def dependencies(path: str, process: AnyProcess) -> dict[str, str]:
    """The libraries that loading the file would add to `process`."""
    with contextlib.suppress(*DAMAGE):
        if isinstance(process, DllProcess):
            return by_library_name(each.path for each in process.load(dlls.open_pe(path))[0][1:])
        return by_library_name(each.path for each in process.load(open_elf(path)).added[1:])
    return {}


def is_truncated(path: str) -> bool:
    try:
        read(path)
    except DAMAGE as error:
        return isinstance(error, TruncatedError)
    return False


def cxx11_abi(process: Process) -> bool | None:
    for mark, answer in ((_NEW_ABI_MARK, True), (_OLD_ABI_MARK, False)):
        if "libc10.so" in process.libraries and process.libraries["libc10.so"].defines(mark, gnu_hash(mark)):
            return answer
    return None


def audit(path: str, label: str, process: AnyProcess, torch_itself: bool = False) -> Binary:
    return describe(path, label, faults(path, process, torch_itself), torch_itself)


def faults(path: str, process: AnyProcess, torch_itself: bool = False) -> tuple[LoadFault, ...]:
    """Load the file into `process`. Damage that the loader might get past is no fault."""
    if isinstance(process, DllProcess):
        return tuple(dlls.faults(path, process))
    try:
        elf = open_elf(path)
        found = list(_load_faults(process.load(elf), process))
        # A library that is absent may be where torch's symbols are, unless it is NVIDIA's or FFmpeg's.
        absent = [each.subject for each in found if each.kind in ("library", "truncated")]
        if not torch_itself and all(TOOLKIT_LIBRARY.match(name) or FFMPEG_LIBRARY.match(name) for name in absent):
            found += _symbol_faults(elf, process)
    except TruncatedError as error:
        return (LoadFault("truncated", os.path.basename(path), str(error)),)
    except DAMAGE:
        return ()
    return tuple(found)


def describe(path: str, label: str, found: tuple[LoadFault, ...], torch_itself: bool = False) -> Binary:
    try:
        file = _open(path)
        links = "torch" if torch_itself else _interface(file)
    except TruncatedError:
        return Binary(label, faults=found)
    except DAMAGE as error:
        return Binary(label, unknown=str(error))
    runtime = next(filter(None, map(_RUNTIME.match, file.needed)), None)
    cuda = int(runtime[1] or runtime[2]) if runtime else None
    nvrtc = any(name.startswith(("libnvrtc", "nvrtc64")) for name in file.needed)
    binary = Binary(
        label, cuda=cuda, faults=found, links=links, uses_nvrtc=nvrtc, place=place_of(os.path.realpath(path))
    )
    try:
        targets, isa = fatbin.read(file, sample=torch_itself)
    except DAMAGE as error:
        return replace(binary, unknown=str(error))
    return replace(binary, targets=targets, ptx_isa=isa)


def _interface(file: Elf | Pe) -> Literal["torch", "stable-torch", "cuda"]:
    symbols = list(filter(_TORCH_SYMBOL.match, file.undefined))
    if symbols and not any(symbol.startswith(("_Z", "?")) for symbol in symbols):
        return "stable-torch"
    return "torch" if symbols or any(map(TORCH_LIBRARY.match, file.needed)) else "cuda"


def _load_faults(loaded: Loaded, process: Process) -> Iterator[LoadFault]:
    for name, reason in loaded.truncated:
        yield LoadFault("truncated", name, reason)
    for user, name in loaded.missing:
        if not _DRIVER_LIBRARY.match(name) and (process.ordinary or TORCH_LIBRARY.match(name)):
            yield LoadFault(
                "library", name, f"{os.path.basename(user.path)} needs {name}, which is nowhere to be found"
            )
    for shadow in loaded.shadows:
        where = f"{os.path.normpath(shadow.used.path)} is loaded in place of {os.path.normpath(shadow.own.path)}"
        users = [elf for elf in loaded.added if shadow.name in elf.needed]
        wanted = ((symbol, gnu_hash(symbol)) for elf in users for symbol in elf.undefined)
        lost = next((key[0] for key in wanted if shadow.own.defines(*key) and not shadow.used.defines(*key)), None)
        if lost:
            yield LoadFault("shadowed-symbol", shadow.name, f"{where}, and lacks {demangle(lost)}")
        else:
            yield LoadFault("shadowed", shadow.name, where)
    for elf in loaded.added:
        if elf.path.endswith("/stubs/libcuda.so.1"):
            yield LoadFault("stub", "libcuda.so.1", f"its search path leads to {os.path.normpath(elf.path)}")
        lacking: dict[str, list[str]] = {}
        for name, version in elf.versions_needed():
            library = process.libraries.get(name)
            if library and library.versions and version not in library.versions and "_" in version:
                lacking.setdefault(name, []).append(version)
        for name, versions in lacking.items():
            version, library = max(versions, key=_version_order), process.libraries[name]
            family = [other for other in library.versions if other.split("_")[0] == version.split("_")[0]]
            newest = max(family, key=_version_order, default="none of that family")
            where = os.path.normpath(library.path)
            yield LoadFault("version", version, f"{os.path.basename(elf.path)} needs {version}; {where} has {newest}")


def _version_order(version: str) -> tuple[int, ...]:
    return numbers(version.rpartition("_")[2])


def _symbol_faults(elf: Elf, process: Process) -> list[LoadFault]:
    """Only torch's own symbols are judged. Any other may come from a library that the package loads first."""
    if "libc10.so" not in process.libraries:
        return []
    providers = sorted(process.libraries.items(), key=lambda item: not TORCH_LIBRARY.match(item[0]))
    providers += [(exporter.path, exporter) for exporter in _readable(process.exporters) if isinstance(exporter, Elf)]
    missing = []
    for symbol in filter(_TORCH_SYMBOL.match, elf.undefined):
        hashed = gnu_hash(symbol)
        if not any(library.defines(symbol, hashed) for _, library in providers):
            missing.append(symbol)
    if not missing:
        return []
    names = sorted(map(demangle, missing), key=len)
    # The demangler spells the two ABIs' strings differently.
    is_new = cxx11_abi(process)
    other_abi = "std::string" if is_new else "std::__cxx11::"
    of_other_abi = [] if is_new is None else [name for name in names if other_abi in name]
    more = f" (and {len(names) - 1} more)" if len(names) > 1 else ""
    name = (of_other_abi or names)[0].replace(_NEW_STRING, "std::__cxx11::string")[:300]
    detail = f"{os.path.basename(elf.path)} needs {name}{more}, which this torch lacks"
    return [LoadFault("abi" if of_other_abi else "symbol", name, detail)]


def demangle(symbol: str) -> str:
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return symbol
    function.restype = ctypes.c_char_p
    return (function(symbol.encode(), None, None, None) or symbol.encode()).decode() if symbol[:2] == "_Z" else symbol
