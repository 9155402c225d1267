"""Every call that the doctor makes into a worker of the examined interpreter.

The doctor passes one of these functions to `Worker.call`, and the worker runs it, so mypy checks both ends. Arguments
are plain JSON values. Imports are inside the functions, because the doctor imports this module and must not get torch.
"""

from __future__ import annotations

from typing import Sequence

from .results import Batch, Built, CudaStart, FileContents, Imported, Libcuda, Survey, TorchBuild, WrongAnswer

# The worker itself.


def fork(log: str) -> int:
    from . import serve

    return serve.fork(log)


def poll(pid: int) -> int | None:
    from . import serve

    return serve.poll(pid)


def preload(modules: Sequence[str], path: Sequence[str]) -> None:
    from . import serve

    serve.preload(modules, path)


def describe_python() -> Survey:
    from . import survey

    return Survey(**survey.describe())


def run_tool(command: Sequence[str]) -> str:
    from . import tools

    return tools.run(command)


# Imports.


def import_torch(as_script: bool, variables: dict[str, str]) -> None:
    from ..libraries.torch import build

    build.load(as_script, variables)


def describe_torch() -> TorchBuild:
    from ..libraries.torch import build

    return build.describe()


def import_library(module: str, probes: str | None, has_gpu: bool, seconds: float, with_settings: bool) -> Imported:
    from . import importing

    return importing.load(module, probes, has_gpu, seconds, with_settings)


# The CUDA driver.


def load_libcuda() -> Libcuda:
    from ..cuda import driver

    return driver.load()


def start_cuda() -> CudaStart:
    from ..cuda import driver

    return driver.start()


def open_context(ordinal: int) -> int:
    """Returns the free memory, as seen from inside."""
    from ..cuda import driver

    return driver.Context(ordinal).free_memory()


# Builds of our kernels.


def build_with_nvrtc(folder: str, library: str, sm: int | None) -> Built:
    from ..cuda import compilers

    return compilers.nvrtc(folder, library, sm)


def build_with_nvcc(folder: str, command: str, supported: Sequence[int], sm: int | None) -> Built:
    from ..cuda import compilers

    return compilers.nvcc(folder, command, supported, sm)


def build_for_host(folder: str, command: str) -> Built:
    from ..cuda import compilers

    return compilers.host(folder, command)


def build_extension(folder: str, arch_list: str | None) -> Built:
    from ..routes import extension

    return extension.build(folder, arch_list)


# Probes. A worker has one route open at a time. An ordinal of None is the CPU.


def work_out_answers() -> None:
    from . import runner

    runner.work_out_answers()


def open_cubin(ordinal: int, image: str) -> None:
    from ..routes.cubin import CubinRoute
    from . import runner

    runner.route = CubinRoute(ordinal, image)


def open_host(library: str) -> None:
    from ..routes.host import HostRoute
    from . import runner

    runner.route = HostRoute(library)


def open_extension(ordinal: int | None, library: str) -> None:
    from ..routes.extension import ExtensionRoute
    from . import runner

    runner.route = ExtensionRoute(ordinal, library)


def open_library(ordinal: int | None, probes: str) -> None:
    from ..routes.library import LibraryRoute
    from . import runner

    runner.route = LibraryRoute(ordinal, probes)


def probe(op: str) -> WrongAnswer | None:
    from . import runner

    return runner.probe(op)


# --deep.


def repeat(op: str, runs: Sequence[int], seconds: float, side_stream: bool) -> Batch:
    from ..stress import repeat

    return repeat.plainly(op, runs, seconds, side_stream)


def repeat_starved(op: str, runs: Sequence[int], seconds: float, leave: int, fill_cache: bool) -> Batch:
    from ..stress import squeeze

    return squeeze.repeat_starved(op, runs, seconds, leave, fill_cache)


def hold_memory(ordinal: int, image: str, leave: int) -> int:
    from ..stress import squeeze

    return squeeze.hold(ordinal, image, leave)


def verify_memory() -> WrongAnswer | None:
    from ..stress import squeeze

    return squeeze.verify_and_release()


def copy_between(source: int, target: int) -> WrongAnswer | None:
    from ..stress import peers

    return peers.copy(source, target)


# --distributed.


def connect_to_store(host: str, port: int, serve: bool, prefix: str, seconds: float) -> None:
    from .. import distributed

    distributed.connect(host, port, serve, prefix, seconds)


def post(round_name: str, rank: int, message: str) -> None:
    from .. import distributed

    distributed.post(round_name, rank, message)


def collect(round_name: str, ranks: Sequence[int], seconds: float) -> dict[str, str]:
    from .. import distributed

    return distributed.collect(round_name, ranks, seconds)


def all_reduce(rank: int, size: int, ordinal: int | None, seconds: float) -> list[int]:
    from .. import distributed

    return distributed.all_reduce(rank, size, ordinal, seconds)


# `envdoctor data`.


def examine_files(paths: Sequence[str], training: bool, classes: int | None, most_memory: int) -> list[FileContents]:
    from ..loading import files

    return files.examine_all(paths, training, classes, most_memory)
