"""Would this binary load into the examined interpreter, and which GPUs has it code for?"""

import ctypes
import os
import re
from collections.abc import Iterator

from ...model.facts import Binary, LoadFault
from ...model.units import numbers
from . import fatbin
from .elf import DAMAGE, Elf, TruncatedError, gnu_hash
from .loader import Loaded, Process, open_elf

TORCH_LIBRARY = re.compile(r"lib(torch|c10)(_python|_cpu|_cuda|_cuda_c\w+|_hip)?\.so$")
#: These come with the driver, so a login node lacks them and nothing is wrong.
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvidia-[\w-]+|nvcuvid)\.so")
#: A mangled name inside one of torch's namespaces, or its vtable or type information.
_TORCH_SYMBOL = re.compile(r"_Z(?:T[VIST]|TH|GV)?NK?(?:3c10|2at|5torch|6caffe2|4c10d)|aoti_torch_")
#: One function of c10, as each C++ ABI spells it.
_NEW_ABI_MARK = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_NEW_STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
_OLD_ABI_MARK = "_ZN3c105ErrorC2ENS_14SourceLocationESs"


def links_to_torch(path: str) -> bool:
    try:
        return any(map(TORCH_LIBRARY.match, Elf(path).needed))
    except DAMAGE:
        return False


def is_truncated(path: str) -> bool:
    try:
        Elf(path)
    except DAMAGE as error:
        return isinstance(error, TruncatedError)
    return False


def cxx11_abi(process: Process) -> bool | None:
    for mark, answer in ((_NEW_ABI_MARK, True), (_OLD_ABI_MARK, False)):
        if "libc10.so" in process.libraries and process.libraries["libc10.so"].defines(mark, gnu_hash(mark)):
            return answer
    return None


def audit(path: str, label: str, process: Process, torch_itself: bool = False) -> Binary:
    """Load the file into `process`. Damage that the loader might get past gives `unknown`, not a fault."""
    try:
        elf = open_elf(path)
        loaded = process.load(elf)
        faults = list(_load_faults(loaded, process))
        if not torch_itself and not any(fault.kind in ("library", "truncated") for fault in faults):
            faults += _symbol_faults(elf, process)
    except TruncatedError as error:
        return Binary(label, faults=(LoadFault("truncated", label, str(error)),))
    except DAMAGE as error:
        return Binary(label, unknown=str(error))
    runtimes = [numbers(name.partition(".so.")[2]) for name in elf.needed if name.startswith("libcudart.so.")]
    cuda = runtimes[0][0] if runtimes and runtimes[0] else None
    try:
        targets, isa = fatbin.read(elf, sample=torch_itself)
    except DAMAGE as error:
        return Binary(label, cuda=cuda, faults=tuple(faults), unknown=str(error))
    return Binary(label, targets, isa, cuda, tuple(faults))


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
        wanted = ((symbol, gnu_hash(symbol)) for elf in users for symbol in elf.undefined())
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
    missing = []
    for symbol in filter(_TORCH_SYMBOL.match, elf.undefined()):
        hashed = gnu_hash(symbol)
        if not any(library.defines(symbol, hashed) for _, library in providers):
            missing.append(symbol)
    if not missing:
        return []
    names = sorted(map(demangle, missing), key=len)
    # The demangler spells the two ABIs' strings differently.
    other_abi = {True: "std::string", False: "std::__cxx11::", None: "\0"}[cxx11_abi(process)]
    of_other_abi = [name for name in names if other_abi in name]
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
