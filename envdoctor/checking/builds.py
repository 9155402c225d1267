"""Builds our kernels, once for each toolchain and kind of GPU, and only when first asked."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Concatenate, ParamSpec

from ..gather.collector import Collector
from ..model import steps
from ..model.routes import CUDA_COMPILERS, Toolchain
from ..model.units import numbers
from ..platforms import WINDOWS, layout
from ..probes.worker import calls
from ..probes.worker.results import Built
from ..tables import gpus
from ..workers.outcome import Outcome, skipped
from ..workers.session import BUILD_SECONDS
from ..workers.threads import Once

P = ParamSpec("P")


class Builds:
    def __init__(self, collector: Collector) -> None:
        self.collector, self.session, self.parents = collector, collector.session, collector.parents
        self._once: Once[tuple[Toolchain, int | None], Outcome[Built]] = Once()

    def start(self, toolchain: Toolchain, sm: int | None = None) -> Future[Outcome[Built]]:
        sm = sm if toolchain in CUDA_COMPILERS else None
        return self._once.start((toolchain, sm), lambda: self._build(toolchain, sm))

    def _build(self, toolchain: Toolchain, sm: int | None) -> Outcome[Built]:
        match toolchain:
            case "nvrtc":
                return self._with_nvrtc(sm)
            case "nvcc":
                return self._with_nvcc(sm)
            case "host":
                return self._for_host()
            case "extension":
                return self._extension()

    def _compile(
        self, toolchain: Toolchain, build: Callable[Concatenate[str, P], Built], *args: P.args, **kwargs: P.kwargs
    ) -> Outcome[Built]:
        if toolchain == "extension":
            worker, timeout = self.parents.with_torch(), max(BUILD_SECONDS, self.session.disk_timeout)
        else:
            worker, timeout = self.parents.plain.fork(), self.session.disk_timeout
        folder = self.session.supervisor.new_folder(toolchain)
        outcome = self.session.step(worker, steps.building(toolchain), timeout, build, folder, *args, **kwargs)
        worker.dismiss()
        return outcome

    def _skip(self, toolchain: Toolchain, reason: str) -> Outcome[Built]:
        self.session.record(steps.building(toolchain), skipped(reason))
        return skipped(reason)

    def _with_nvrtc(self, sm: int | None) -> Outcome[Built]:
        """Take the first NVRTC that knows this GPU. A driver cannot load what a later major version compiles."""
        libcuda, found = self.collector.gpus.libcuda.result().result, self.collector.nvrtc.result()
        driver = numbers(libcuda.cuda if libcuda else None)
        usable = [path for path in found if not driver or layout.nvrtc_major(path) <= driver[0]]
        if not usable:
            return self._skip("nvrtc", "NVRTC is too new for the driver" if found else "NVRTC was not found")
        for path in usable:
            outcome = self._compile("nvrtc", calls.build_with_nvrtc, path, sm)
            if outcome.status != "skipped":
                break
        return outcome

    def _with_nvcc(self, sm: int | None) -> Outcome[Built]:
        toolkit, host = self.collector.toolkit.result().selected, self.collector.toolkit.result().nvcc_compiler
        if not toolkit or not toolkit.nvcc:
            return self._skip("nvcc", "nvcc was not found")
        command = toolkit.nvcc
        if WINDOWS:  # cl.exe is seldom on PATH
            if not host:
                return self._skip("nvcc", "nvcc needs cl.exe, which was not found")
            command += f" -ccbin {host.command}"
        return self._compile("nvcc", calls.build_with_nvcc, command, toolkit.targets, sm)

    def _for_host(self) -> Outcome[Built]:
        compiler = self.collector.toolkit.result().compiler
        if not compiler:
            return self._skip("host", "no C++ compiler was found")
        if compiler.family == "msvc" and not os.environ.get("INCLUDE"):
            return self._skip("host", "cl.exe finds its headers only in a Visual Studio developer shell")
        return self._compile("host", calls.build_for_host, compiler.command)

    def _extension(self) -> Outcome[Built]:
        torch, toolkit = self.collector.torch.result(), self.collector.toolkit.result()
        if not torch or not self.parents.torch_import.result().passed:
            return self._skip("extension", "torch was not imported")
        if not toolkit.compiler:
            return self._skip("extension", "no C++ compiler was found")
        if WINDOWS and not toolkit.nvcc_compiler:
            return self._skip("extension", "cl.exe was not found")
        if torch.cuda and not (toolkit.selected and toolkit.selected.nvcc):
            return self._skip("extension", "nvcc was not found")
        # With no GPU to build for, and no list, torch's build ends in an IndexError.
        arch_list = None
        if not any(gpu.device for gpu in self.collector.gpus.found.result().gpus):
            targets = [gpus.resolve(target)[1] for target in self.session.options.targets] or [75]
            arch_list = ";".join(map(gpus.capability, targets))
        return self._compile("extension", calls.build_extension, arch_list)
