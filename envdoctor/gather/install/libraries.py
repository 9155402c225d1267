"""Checks torch against the NVIDIA and MKL libraries that the loader would give it."""

import contextlib
import os
import re
from collections.abc import Iterator

from ...model.install import LibraryFault
from ...model.units import numbers
from ..binaries.elf import DAMAGE, Elf, gnu_hash
from ..binaries.loader import open_elf, process_of
from ..disk import read_text
from .environment import Environment

#: How a library's symbols begin, and how its file does. NVIDIA names both alike.
_NVIDIA = r"cublasLt|cublas|cudnn|cufft|cuFile|cupti|curand|cusolver|cusparseLt|cusparse|nccl|nvJitLink|nvrtc|nvshmem"
_SYMBOL = re.compile(rf"_*(?:(?P<named>{_NVIDIA})|(?P<libcudart>cuda[A-Z])|(?P<libmkl>iJIT_|mkl_|MKL_|Dfti))")
#: The files whose needs are checked: torch's, and NVIDIA's, which also need each other.
_USER = re.compile(r"lib(torch|c10|cu|nv|nccl)")
#: torch opens it on the first call of torch.linalg on a GPU.
_LINEAR_ALGEBRA = "libtorch_cuda_linalg.so"


class TorchLibraries:
    """Python and torch bind every symbol of a library as they load it, so one that is missing is fatal."""

    def __init__(self, environment: Environment) -> None:
        self.environment, survey = environment, environment.survey
        self.process = process_of(survey)
        #: The paths that LD_LIBRARY_PATH gave, and the names that nothing gave. The audit of torch reports those.
        self._shadowed: set[str] = set()
        self._absent: set[str] = set()
        self._on_import = self._load("lib/libtorch_global_deps.so", *(f"_C{suffix}" for suffix in survey.suffixes))
        absent_on_import = set(self._absent)
        self._later = self._load(f"lib/{_LINEAR_ALGEBRA}")
        self._absent_later = self._absent - absent_on_import

    def _load(self, *names: str) -> list[Elf]:
        added = []
        for name in names:
            with contextlib.suppress(*DAMAGE):
                loaded = self.process.load(open_elf(os.path.join(self.environment.torch_folder, name)))
                added += loaded.added
                self._shadowed.update(shadow.used.path for shadow in loaded.shadows)
                self._absent.update(name for _, name in loaded.missing)
                self._absent.update(name for name, _ in loaded.truncated)
        return added

    def faults(self) -> Iterator[LibraryFault]:
        if not self.process.ordinary:  # under another loader, it is not known which copy of a library loads
            return
        by_library: dict[str, LibraryFault] = {}
        for user in (*self._on_import, *self._later):
            if _USER.match(os.path.basename(user.path)) and user.path not in self._shadowed:
                with contextlib.suppress(*DAMAGE):
                    for fault in self._missing_symbols(user):
                        by_library.setdefault(fault.library, fault)
        yield from by_library.values()
        for name in sorted(self._absent_later):
            if _SYMBOL.match(name.removeprefix("lib")):
                yield LibraryFault("absent", name, name, _LINEAR_ALGEBRA, on_import=False)
        yield from self._older_cudnn()

    def _missing_symbols(self, user: Elf) -> Iterator[LibraryFault]:
        """The first that each library lacks."""
        wanted: dict[str, list[str]] = {}
        for symbol in user.undefined_in_c():
            if found := _SYMBOL.match(symbol):
                stem = f"lib{found['named']}" if found["named"] else str(found.lastgroup)
                wanted.setdefault(stem.lower(), []).append(symbol)
        for stem, symbols in wanted.items():
            library = self._library(stem)
            if not library or any(name.lower().startswith(stem) for name in self._absent):
                continue
            if missing := next((symbol for symbol in symbols if not self._is_defined(symbol, library)), None):
                path = os.path.normpath(library.path)
                provider = self.environment.provider_of(path)
                yield LibraryFault(
                    "symbol", path, missing, os.path.basename(user.path), provider, user in self._on_import
                )

    def _library(self, stem: str) -> Elf | None:
        for elf in (*self._on_import, *self._later):
            if os.path.basename(elf.path).lower().startswith((f"{stem}.", f"{stem}_")):
                return None if elf.path in self._shadowed else elf
        return None

    def _is_defined(self, symbol: str, likeliest: Elf) -> bool:
        hashed = gnu_hash(symbol)
        return any(library.defines(symbol, hashed) for library in (likeliest, *self.process.libraries.values()))

    def _older_cudnn(self) -> Iterator[LibraryFault]:
        """torch refuses an older minor version than it was compiled against, which its pin does not always equal."""
        cudnn = self._library("libcudnn")
        if not cudnn or os.environ.get("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK") == "1":
            return
        header = read_text(os.path.join(self.environment.torch_folder, "include/caffe2/core/macros.h"))
        compiled = re.search(r'"CUDNN_VERSION", "([\d.]+)"', header)
        path = os.path.normpath(cudnn.path)
        provider = self.environment.provider_of(path, named="cudnn")
        if compiled and provider and () < numbers(provider.version)[:2] < numbers(compiled[1])[:2]:
            yield LibraryFault("cudnn-version", path, compiled[1], "torch", provider, on_import=False)
