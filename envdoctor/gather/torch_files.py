"""What torch's files say of its build, and whether its binaries would load. None of it is run."""

import os
import re
from dataclasses import replace

from ..model.packages import Binary, Package, Torch
from ..platforms import layout
from ..probes.worker.results import Survey
from . import imports
from .binaries import audit, dlls
from .binaries.audit import AnyProcess
from .binaries.elf import DAMAGE
from .binaries.loader import Process
from .disk import names_in, read_text

#: The library that holds its kernels is the first of these that it has.
_KERNELS = ("libtorch_cuda_cu.so", "libtorch_cuda.so", "torch_cuda_cu.dll", "torch_cuda.dll")


def version_values(torch_folder: str) -> dict[str, str | None]:
    """What its version.py assigns, by name, such as `__version__`, `cuda` or `hip`."""
    text = read_text(os.path.join(torch_folder, "version.py"))
    written = re.findall(r"""^(\w+)(?::[^=\n]+)? = ['"]?([^'"\r\n]*)""", text, re.MULTILINE)
    return {name: None if value == "None" else value for name, value in written}


def read(package: Package, survey: Survey, process: AnyProcess) -> tuple[Torch, Package]:
    """Loads torch's libraries into `process`, in the order of its import."""
    folder = package.location or ""
    values = version_values(folder)
    cores = sorted(name for name in names_in(folder) if name.startswith("_C.") and name.endswith(layout.MODULE_SUFFIX))
    own = [name for name in cores if not imports.is_foreign(name, survey)]
    binaries = _preload(folder, values.get("cuda"), process)
    binaries += [_load(folder, name, process) for name in own]
    kernels = _kernels(folder, process)
    if kernels:
        binaries.append(kernels)
    torch = Torch(
        version=values.get("__version__") or (None if package.shadows else package.version),
        cuda=values.get("cuda"),
        hip=values.get("hip"),
        debug=values["debug"] == "True" if "debug" in values else None,
        git=values.get("git_version"),
        archs=(kernels.targets or ()) if kernels else (),
        cxx11_abi=_cxx11_abi(process),
    )
    return torch, replace(package, binaries=tuple(binaries), foreign_binaries=len(cores) - len(own), built_for=None)


def _load(folder: str, name: str, process: AnyProcess) -> Binary:
    return audit.audit(os.path.join(folder, name), name, process, torch_itself=True)


def _preload(folder: str, cuda: str | None, process: AnyProcess) -> list[Binary]:
    """What torch opens by its path, before it imports its own _C."""
    if isinstance(process, dlls.DllProcess):
        refused = dlls.load_torch(folder, cuda, process)
        return [Binary(f"lib/{name}", (), faults=tuple(faults)) for name, faults in refused.items() if faults]
    binaries = []
    if "libtorch_global_deps.so" in names_in(os.path.join(folder, "lib")):
        binaries.append(_load(folder, "lib/libtorch_global_deps.so", process))
    if process.library_path:
        source = read_text(os.path.join(folder, "__init__.py"))
        process.preloads_bundled = bool(re.search(r"_preload_cuda_deps\((required=False)?\)", source))
    return binaries


def _kernels(folder: str, process: AnyProcess) -> Binary | None:
    for name in _KERNELS:
        if name in names_in(os.path.join(folder, "lib")):
            return _load(folder, f"lib/{name}", process)
    elsewhere = process.libraries.get("torch_cuda.dll")  # conda-forge keeps it in Library/bin
    return audit.describe(elsewhere, "torch_cuda.dll", (), torch_itself=True) if isinstance(elsewhere, str) else None


def _cxx11_abi(process: AnyProcess) -> bool | None:
    try:
        return audit.cxx11_abi(process) if isinstance(process, Process) else None
    except DAMAGE:
        return None
