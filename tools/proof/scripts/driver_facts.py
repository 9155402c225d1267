"""driver_facts.py CUBIN OTHER_CUBIN: prints how NVML and libcuda behave on the first GPU, one fact a line.

Both files hold envdoctor's kernels: the first for this GPU, the second for another. Sizes are in bytes.
"""

import ctypes
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import libcuda
import pynvml
from libcuda import MIB, SUCCESS, attempt, call, record

#: What envdoctor asks of a GPU, or might, with no further argument.
READINGS = (
    "Name", "CudaComputeCapability", "ComputeMode", "PersistenceMode", "DisplayActive", "MigMode", "RemappedRows",
    "CurrentClocksEventReasons", "VirtualizationMode",
)  # fmt: skip


def ask(question: Callable[..., Any], *arguments: object) -> Any:
    """NVML's answer, or its refusal, which is a fact too."""
    try:
        return question(*arguments)
    except pynvml.NVMLError as error:
        return f"NVML error {error.value}: {error}"


def form(uuid: str) -> str:
    """The shape of a UUID, without its digits."""
    return re.sub(r"[0-9A-F]", "X", re.sub(r"[0-9a-f]", "x", uuid))


def memory(gpu: Any) -> dict[str, int]:
    info = pynvml.nvmlDeviceGetMemoryInfo(gpu, version=pynvml.nvmlMemory_v2)
    return {"total": info.total, "reserved": info.reserved, "used": info.used, "free": info.free}


def processes(gpu: Any) -> list[dict[str, int | None]]:
    return [{"pid": each.pid, "bytes": each.usedGpuMemory} for each in pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)]


def usage(gpu: Any) -> dict[str, Any]:
    return {"memory": ask(memory, gpu), "processes": ask(processes, gpu)}


def recovery_action(gpu: Any) -> dict[str, int]:
    field = pynvml.nvmlDeviceGetFieldValues(gpu, [pynvml.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION])[0]
    return {"return": field.nvmlReturn, "value": field.value.uiVal}


def record_seconds(name: str, action: Callable[[], object]) -> None:
    started = time.monotonic()
    action()
    record(f"seconds for {name}", round(time.monotonic() - started, 4))


def identify() -> Any:
    """Returns NVML's handle of CUDA's first GPU."""
    record_seconds("nvmlInit", pynvml.nvmlInit)
    record_seconds("cuInit", lambda: call("cuInit", 0))
    version, mode, total = c_int(), c_int(), c_size_t()
    call("cuDriverGetVersion", byref(version))
    call("cuDeviceTotalMem_v2", byref(total), 0)
    record("versions", {"driver": ask(pynvml.nvmlSystemGetDriverVersion), "cuda": version.value})
    record("module loading", {"result": attempt("cuModuleGetLoadingMode", byref(mode)), "mode": mode.value})
    record("cuDeviceTotalMem", total.value)

    gpus = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    uuids = [ask(pynvml.nvmlDeviceGetUUID, gpu) for gpu in gpus]
    record("forms of NVML's UUIDs", [form(uuid) for uuid in uuids])
    ours = gpus[0]
    for function in ("cuDeviceGetUuid", "cuDeviceGetUuid_v2"):
        raw = ctypes.create_string_buffer(16)
        result = attempt(function, raw, 0)
        same = [index for index, uuid in enumerate(uuids) if uuid.replace("-", "").lower().endswith(raw.raw.hex())]
        record(function, {"result": result, "same digits as NVML's GPUs": same})
        if same:
            ours = gpus[same[0]]
    return ours


def read_nvml(gpu: Any) -> None:
    for name in READINGS:
        record(f"nvmlDeviceGet{name}", ask(getattr(pynvml, f"nvmlDeviceGet{name}"), gpu))
    record("bus id", ask(lambda: pynvml.nvmlDeviceGetPciInfo(gpu).busId))
    counter = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    record("uncorrected ECC errors", ask(pynvml.nvmlDeviceGetTotalEccErrors, gpu, *counter))
    record("recovery action", ask(recovery_action, gpu))


def open_context(gpu: Any) -> None:
    record("before a context", usage(gpu))
    record_seconds("a context", libcuda.open_context)
    record("with a context", {**usage(gpu), "our pid": os.getpid(), "cuMemGetInfo": libcuda.free_memory()})
    for size in (1, 2 * MIB + 1):
        before = libcuda.free_memory()
        block = libcuda.allocate(size)
        record(f"cost of allocating {size} bytes", before - libcuda.free_memory())
        libcuda.release([block])


def watch_a_process_end(gpu: Any) -> None:
    """How soon NVML forgets a process that was killed. envdoctor must not take its own last worker for a tenant."""
    command = [sys.executable, str(Path(__file__).with_name("hold_memory.py")), str(libcuda.free_memory() // MIB // 2)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
        assert other.stdout
        other.stdout.readline()
        record("with a second process", {**usage(gpu), "its pid": other.pid})
        other.kill()
        record_seconds("a killed process to end", other.wait)
    record("as soon as it has ended", usage(gpu))
    time.sleep(0.5)
    record("half a second later", usage(gpu))


def use_kernel(module: c_void_p, name: str, block: c_uint64) -> dict[str, Any]:
    """Look up one of the memory test's kernels and launch it on no words. `block` stands for each of its pointers."""
    function, before = c_void_p(), libcuda.free_memory()
    results: dict[str, Any] = {"lookup": attempt("cuModuleGetFunction", byref(function), module, name.encode())}
    results["cost of the lookup"] = before - libcuda.free_memory()
    if results["lookup"] == SUCCESS:
        values = [block, c_uint64(0), c_uint64(0), block]
        parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
        results["launch"] = attempt("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, None, parameters, None)
        results["synchronize"] = attempt("cuCtxSynchronize")
    return results


def run_out_of_memory(gpu: Any, image: bytes) -> None:
    # With lazy loading, a module's first lookup may load more than a later one. So one module stays untouched.
    used, untouched, block = c_void_p(), c_void_p(), libcuda.allocate(16)
    before = libcuda.free_memory()
    call("cuModuleLoadData", byref(used), image)
    record("cost of loading a module", before - libcuda.free_memory())
    call("cuModuleLoadData", byref(untouched), image)
    record("first kernel, with memory free", use_kernel(used, "memory_fill", block))

    blocks = libcuda.take_memory()
    record("with no memory", {**usage(gpu), "cuMemGetInfo": libcuda.free_memory()})
    record("a known kernel, with no memory", use_kernel(used, "memory_fill", block))
    record("a new kernel of a used module, with no memory", use_kernel(used, "memory_verify", block))
    record("a kernel of an untouched module, with no memory", use_kernel(untouched, "memory_verify", block))
    record("cuModuleLoadData, with no memory", attempt("cuModuleLoadData", byref(c_void_p()), image))
    record("cuStreamCreate, with no memory", attempt("cuStreamCreate", byref(c_void_p()), 1))
    for size in (1, 2 * MIB):
        record(f"allocating {size} bytes, with no memory", attempt("cuMemAlloc_v2", byref(c_uint64()), c_size_t(size)))
    second = [sys.executable, "-c", "import libcuda; libcuda.open_context()"]
    refusal = subprocess.run(second, cwd=Path(__file__).parent, capture_output=True, text=True, check=False).stderr
    record("another process's context, with no memory", refusal.splitlines()[-1] if refusal else SUCCESS)

    libcuda.release(blocks)
    record("that kernel again, with memory free", use_kernel(untouched, "memory_verify", block))


def main() -> None:
    image, other_image = (Path(path).read_bytes() for path in sys.argv[1:])
    gpu = identify()
    read_nvml(gpu)
    open_context(gpu)
    record("loading another GPU's cubin", attempt("cuModuleLoadData", byref(c_void_p()), other_image))
    watch_a_process_end(gpu)
    run_out_of_memory(gpu, image)


if __name__ == "__main__":
    main()
