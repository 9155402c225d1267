"""Builds our kernels, once for each route and kind of GPU, and only when first asked."""

import threading
from concurrent.futures import Future

from ..gather.collector import Gathering
from ..model.units import numbers
from ..tables import gpus
from ..workers.session import BUILD_SECONDS, spawn
from ..workers.supervisor import Outcome

ROUTES = ("nvrtc", "nvcc", "host", "extension")


class Builds:
    """A build's outcome has the `path` of what it made. Its step is called `build <route>`."""

    def __init__(self, gathering: Gathering) -> None:
        self.gathering, self.bench = gathering, gathering.bench
        self._started: dict[tuple[str, int | None], Future[Outcome]] = {}
        self._lock = threading.Lock()

    def get(self, route: str, sm: int | None = None) -> Future[Outcome]:
        key = route, sm if route in ("nvrtc", "nvcc") else None
        with self._lock:
            if key not in self._started:
                self._started[key] = spawn(getattr(self, f"_{route}"), key[1])
            return self._started[key]

    def _compile(self, route: str, *args: object) -> Outcome:
        folder = self.bench.supervisor.new_folder(route)
        return self.bench.step(
            self.gathering.patient.fork(), f"build {route}", f".cuda.compilers:{route}", folder, *args
        )

    def _skip(self, route: str, reason: str) -> Outcome:
        outcome = Outcome("skipped", detail=reason)
        self.bench.record(f"build {route}", outcome)
        return outcome

    def _nvrtc(self, sm: int | None) -> Outcome:
        """Take the first NVRTC that knows this GPU. A driver cannot load what a later major version compiles."""
        loaded, found = self.gathering.libcuda.result(), self.gathering.nvrtc.result()
        driver = numbers(loaded.value["cuda"]) if loaded.passed else ()
        usable = [path for path in found if not driver or numbers(path.rpartition(".so.")[2])[0] <= driver[0]]
        if not usable:
            return self._skip("nvrtc", "NVRTC is too new for the driver" if found else "NVRTC was not found")
        for path in usable:
            outcome = self._compile("nvrtc", path, sm)
            if outcome.status != "skipped":
                break
        return outcome

    def _nvcc(self, sm: int | None) -> Outcome:
        toolkit = self.gathering.toolkit.result().selected
        if not toolkit or not toolkit.nvcc:
            return self._skip("nvcc", "nvcc was not found")
        return self._compile("nvcc", toolkit.nvcc, toolkit.targets, sm)

    def _host(self, _: None) -> Outcome:
        compiler = self.gathering.toolkit.result().compiler
        return self._compile("host", compiler.command) if compiler else self._skip("host", "no C++ compiler was found")

    def _extension(self, _: None) -> Outcome:
        torch, toolkit = self.gathering.torch.result(), self.gathering.toolkit.result()
        if not torch or not self.gathering.torch_worker or not self.gathering.torch_import.result().passed:
            return self._skip("extension", "torch was not imported")
        if not toolkit.compiler or (torch.cuda and not (toolkit.selected and toolkit.selected.nvcc)):
            return self._skip("extension", "nvcc was not found" if toolkit.compiler else "no C++ compiler was found")
        # With no GPU to build for, and no list, torch's build ends in an IndexError.
        arch_list = None
        if not any(gpu.device for gpu in self.gathering.gpus.result()[1]):
            targets = [gpus.resolve(target)[1] for target in self.bench.options.targets] or [75]
            arch_list = ";".join(map(gpus.capability, targets))
        return self.bench.step(
            self.gathering.torch_worker.fork(),
            "build extension",
            ".routes.extension:build",
            self.bench.supervisor.new_folder("extension"),
            arch_list,
            timeout=max(BUILD_SECONDS, self.bench.disk_timeout),
        )
