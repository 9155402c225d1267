"""Imports each library once, in a fork of the worker that has torch. Its probes then run in forks of that one."""

import os
import re
import time
from dataclasses import replace
from typing import NamedTuple

from ..gather import calls as gather_calls
from ..gather import manifests
from ..gather.collector import Collector
from ..model import steps
from ..model.packages import Blame, FailedLoad, Package, place_of
from ..model.secrets import shorten
from ..platforms import WINDOWS
from ..probes.worker import calls
from ..probes.worker.results import Imported
from ..workers.outcome import Outcome, reason_to_skip, skipped
from ..workers.session import BUILD_SECONDS, LONGEST_DETAIL
from ..workers.worker import Worker

#: What torch, Triton, the CUDA runtime and the loader say when a library asks for a GPU, and there is none.
_WANTS_GPU = re.compile(
    "no NVIDIA driver|No CUDA GPUs|Torch not compiled with CUDA|no CUDA-capable|driver version is insufficient"
    r"|lib(cuda|nvidia-[\w-]+|nvcuvid)\.so[.\d]*:? cannot (open|found)|0 active drivers|CUDA_ERROR_NO_DEVICE"
    r"|nvcuda\.dll|Ensure PyTorch with CUDA support"
)
#: As Python prints a stack in a crash, the innermost frame first.
_MODULE_FRAME = re.compile(r'File "(.+)", line \d+ in <module>')


class _Import(NamedTuple):
    worker: Worker
    outcome: Outcome[Imported]
    said: Imported | None  # also where the import raised


def probes_of(package: Package) -> str:
    """Where a worker finds the library's probes."""
    if package.plugin and not package.plugin.error:
        return package.plugin.probe
    return f".libraries.{package.module}.probe"


class Imports:
    def __init__(self, collector: Collector) -> None:
        self.collector, self.parents, self.session = collector, collector.parents, collector.session
        self._done: dict[str, _Import] = {}
        self._blames: dict[str, Blame | None] = {}
        self._has_gpu = False

    def load(self, package: Package, with_probes: bool, has_gpu: bool) -> Outcome[Imported]:
        self._has_gpu = has_gpu
        done = self._done[package.name] = self._import(package, with_probes)
        if not (done.outcome.passed and done.outcome.value.forkable):
            done.worker.close()
        if done.outcome.status in steps.FAILED:
            self._blames[package.name] = self._blame(package, done)
        return done.outcome

    def _import(self, package: Package, with_probes: bool) -> _Import:
        """In an empty home, where it may write. If that fails, it may only have missed the user's settings."""
        started = time.monotonic()
        done = self._attempt(package, with_probes, with_settings=False)
        if done.outcome.status == "error" and done.said and not done.said.failed and not package.is_probe_file:
            again = self._attempt(package, with_probes, with_settings=True)
            if again.outcome.passed:
                done, again = again, done
            again.worker.close()
        self.session.record(steps.importing(package.imported_as or ""), done.outcome, time.monotonic() - started)
        return done

    def _attempt(self, package: Package, with_probes: bool, with_settings: bool) -> _Import:
        module, worker, timeout = package.imported_as or "", self.parents.with_torch(), self.session.disk_timeout
        if package.is_probe_file:
            timeout = self.session.options.timeout or BUILD_SECONDS
        probes = probes_of(package) if with_probes else None
        outcome = self.session.call(
            worker,
            steps.importing(module),
            timeout,
            calls.import_library,
            module,
            probes,
            self._has_gpu,
            timeout,
            with_settings,
        )
        said = outcome.result
        if said and WINDOWS:
            said = self._with_dlls_named(said)
        if said and said.failure:
            outcome = Outcome("error", detail=said.failure.detail, trace=said.failure.trace)
            if any(map(self._only_lacks_a_gpu, [*said.failure.errors, *_preloads_behind(said)])):
                outcome = skipped("it cannot be imported without a GPU")
        return _Import(worker, outcome, said)

    def _with_dlls_named(self, said: Imported) -> Imported:
        """Windows says that a DLL or a symbol is missing, and never which."""
        survey = self.collector.survey
        if not survey:
            return said
        failed, failure = dict(said.failed), said.failure
        for path, error in said.failed.items():
            why = self.collector.read(
                steps.TRACE_IMPORT, gather_calls.find_missing_dll, survey, path, said.loaded, said.dll_folders
            ).result
            if why:
                failed[path] = f"{why} ({error})"
            if why and failure and error in failure.errors:
                failure = failure._replace(detail=f"{why} ({failure.detail})")
        return said._replace(failed=failed, failure=failure)

    def _only_lacks_a_gpu(self, error: str) -> bool:
        return not self._has_gpu and bool(_WANTS_GPU.search(error))

    def _blame(self, package: Package, done: _Import) -> Blame | None:
        if not self.collector.survey:
            return None
        if done.said and done.said.failure:
            cause, modules = done.said.failure.cause, done.said.failure.modules
        else:
            cause, modules = "", _MODULE_FRAME.findall(done.outcome.trace)[::-1]
        return self.collector.read(
            steps.TRACE_IMPORT, gather_calls.find_blame, self.collector.survey, package.name, cause, modules
        ).result

    def worker(self, package: Package) -> Worker:
        """A new process in which the library is imported. `load` comes first."""
        if package.module == "torch":
            return self.parents.with_torch()
        done = self._done[package.name]
        if done.outcome.passed and _unusable_probes(package, done.outcome.value):
            return self.session.supervisor.no_worker("its probes are unusable")
        if done.outcome.passed and done.outcome.value.forkable:
            return done.worker.fork()
        if done.outcome.passed:
            done = self._import(package, with_probes=True)
        if done.outcome.passed:
            return done.worker
        done.worker.close()
        reason = reason_to_skip(steps.importing(package.imported_as or ""), done.outcome)
        return self.session.supervisor.no_worker(reason)

    def release(self, package: Package) -> None:
        if done := self._done.get(package.name):
            done.worker.close()

    def completed(self, package: Package) -> Package:
        """With what its import showed."""
        done = self._done.get(package.name)
        package = replace(package, blame=self._blames.get(package.name))
        if not done or not (said := done.said):
            return package
        if package.plugin and (error := _unusable_probes(package, said)):
            package = replace(package, plugin=replace(package.plugin, error=error))
        loaded = set(map(place_of, said.loaded))
        return replace(
            package,
            disabled=tuple(said.disabled),
            warnings=tuple(shorten(warning, LONGEST_DETAIL) for warning in said.warnings),
            loaded_files=tuple(each.unique_name for each in package.binaries if each.unique_name in loaded),
            failed_loads=self._failed_loads(package, said),
        )

    def _failed_loads(self, package: Package, said: Imported) -> tuple[FailedLoad, ...]:
        """Of its own files. One that has a loaded twin for another version of something was only a try."""
        audited = {binary.unique_name for binary in package.binaries}
        folder = os.path.realpath(package.location) + os.sep if package.module and package.location else None
        loaded = set(map(_without_versions, said.loaded))
        failed = {}
        for path, error in said.failed.items():
            name = place_of(path)
            is_own = name in audited or (folder and path.startswith(folder))
            if is_own and _without_versions(path) not in loaded and not self._only_lacks_a_gpu(error):
                failed[name] = FailedLoad(name, shorten(error, LONGEST_DETAIL))
        return tuple(failed.values())


def _preloads_behind(said: Imported) -> list[str]:
    """Why the libraries that the error names had failed to load before it, which a package may have put up with."""
    detail = said.failure.detail if said.failure else ""
    return [error for path, error in said.failed.items() if os.path.basename(path) in detail]


def _without_versions(path: str) -> str:
    return re.sub(r"\d+", "", path)


def _unusable_probes(package: Package, said: Imported) -> str | None:
    """Of those that a package ships."""
    if not package.plugin or package.plugin.error:
        return None
    if said.probes_failure:
        return f"{package.plugin.probe}: {shorten(said.probes_failure, LONGEST_DETAIL)}"
    manifest = manifests.of(package)
    absent = [op for op in manifest.probe.ops if op not in said.ops] if manifest and manifest.probe and said.ops else []
    return f"{package.plugin.probe} has no probe for {absent[0]}" if absent else None
