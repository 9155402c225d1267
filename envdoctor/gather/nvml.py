"""GPU state from NVML, which needs no context. Every query is guarded: platforms differ in what they support."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import psutil
import pynvml

from ..model.machine import Gpu, GpuMemory
from ..platforms import WINDOWS
from ..probes.worker.protocol import JOB_MARKER
from .calls import NvmlReading

#: Reasons for getting no handle that say nothing against the GPU: it is another job's, or this NVML is a partial one.
_NO_FAULT = (pynvml.NVML_ERROR_NO_PERMISSION, pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
_SLOWDOWNS = {0x8: "hardware slowdown", 0x20: "heat", 0x40: "heat (hardware)", 0x80: "power brake"}
_RECOVERY_FIELD = 230
_RECOVERIES = {
    1: "GPU reset",
    2: "reboot",
    3: "drain of peer traffic",
    4: "drain and GPU reset",
    6: "bus reset",
    7: "reboot",
}


def _attempt(function: Callable[..., Any], *args: object) -> tuple[Any, Any]:
    """(the answer, or the error). An error's `value` is NVML's code, or None."""
    try:
        return function(*args), None
    except Exception as error:
        # Not only NVMLError: an old driver lacks functions, and some give names that are no text.
        vars(error).setdefault("value", None)
        return None, error


class _Device:
    """Asks about one GPU, and remembers what could not be answered."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.errors: dict[str, Any] = {}

    def ask(self, *names: str, args: tuple[Any, ...] = ()) -> Any:
        """The answer of the first of these functions that has one, or None."""
        for name in names:
            if hasattr(pynvml, f"nvmlDeviceGet{name}"):
                answer, error = _attempt(getattr(pynvml, f"nvmlDeviceGet{name}"), self.handle, *args)
                if not error:
                    return answer
                self.errors[name] = error
        return None

    def said(self, code: int) -> bool:
        return any(error.value == code for error in self.errors.values())

    @property
    def uuid(self) -> str:
        """As the driver API gives it: 32 hexadecimal digits."""
        digits = str(self.ask("UUID") or "").removeprefix("GPU-").removeprefix("MIG-")  # a Jetson's has no prefix
        return digits.replace("-", "").lower()

    @cached_property
    def wddm(self) -> bool:
        """On Windows, unless the driver says that it is in TCC mode."""
        return WINDOWS and (self.ask("DriverModel") or [None])[0] != pynvml.NVML_DRIVER_WDM

    def instances(self) -> Iterator["_Device"]:
        if (self.ask("MigMode") or [0])[0]:
            for index in range(self.ask("MaxMigDeviceCount") or 0):
                if handle := self.ask("MigDeviceHandleByIndex", args=(index,)):
                    yield _Device(handle)

    def memory(self) -> tuple[Any, GpuMemory, int]:
        """NVML's record, the state as others make it, and the bytes that this job's own workers hold."""
        info = self.ask("MemoryInfo", args=(pynvml.nvmlMemory_v2,)) or self.ask("MemoryInfo")
        # Under WDDM the list has every window of the desktop, and no sizes.
        processes = None if self.wddm else self.ask("ComputeRunningProcesses", "ComputeRunningProcesses_v2")
        free = info.free if info else None
        if processes is None:
            return info, GpuMemory(free), 0
        sizes = [(_is_ours(process.pid), process.usedGpuMemory) for process in processes]
        theirs = [size for ours, size in sizes if not ours]
        held = None if None in theirs else sum(theirs)
        return info, GpuMemory(free, len(theirs), held), sum(size or 0 for ours, size in sizes if ours)

    def slowdown(self) -> tuple[str, ...]:
        """Only reasons that last: the hardware bit also flickers when clocks change."""
        lasting = sum(_SLOWDOWNS)
        for pause in (0, 0.1, 0.1, 0.1):
            time.sleep(pause)
            lasting &= self.ask("CurrentClocksEventReasons", "CurrentClocksThrottleReasons") or 0
            if not lasting:
                break
        return tuple(name for bit, name in _SLOWDOWNS.items() if lasting & bit)

    def health(self) -> dict[str, Any]:
        rows = self.ask("RemappedRows")
        pending = rows[2] if rows else self.ask("RetiredPagesPendingStatus")
        fields = self.ask("FieldValues", args=([_RECOVERY_FIELD],))
        action = fields[0].value.uiVal if fields and not fields[0].nvmlReturn else 0
        capability, pci = self.ask("CudaComputeCapability"), self.ask("PciInfo")
        health = {
            "capability": capability and f"{capability[0]}.{capability[1]}",
            "bus": pci and f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}",
            "ecc_errors": self.ask(
                "TotalEccErrors", args=(pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC)
            ),
            "remap_pending": None if pending is None else bool(pending),
            "remap_failed": rows and bool(rows[3]),
            "display": bool(self.ask("DisplayActive") or self.ask("GraphicsRunningProcesses")),
            "slowdown": self.slowdown(),
        }
        reset = "GPU reset" if self.said(pynvml.NVML_ERROR_RESET_REQUIRED) else None
        return {**health, "recovery": _RECOVERIES.get(action, reset), "lost": self.said(pynvml.NVML_ERROR_GPU_IS_LOST)}


def _is_ours(pid: int) -> bool:
    with contextlib.suppress(psutil.Error, OSError):
        return psutil.Process(pid).environ().get(JOB_MARKER) == os.environ[JOB_MARKER]
    return False


_devices: dict[str, _Device] = {}


def read() -> NvmlReading:
    """The driver's version and every GPU, by UUID."""
    _, error = _attempt(pynvml.nvmlInit)
    if error:
        return NvmlReading(error.value, None, {}, {"driver.version": f"NVML: {error}"})
    version, error = _attempt(pynvml.nvmlSystemGetDriverVersion)
    gpus, unknown = {}, {"driver.version": f"NVML: {error}"} if error else {}
    for index in range(_attempt(pynvml.nvmlDeviceGetCount)[0] or 0):
        handle, error = _attempt(pynvml.nvmlDeviceGetHandleByIndex, index)
        if error:
            if error.value not in _NO_FAULT:  # a lost GPU often gives "Unknown Error", and not "GPU is lost"
                gpus[str(index)] = Gpu(lost=True, index=index, nvml_error=str(error))
            continue
        parent = _Device(handle)
        health = parent.health()
        for device in list(parent.instances()) or [parent]:
            info, others, ours = device.memory()
            key = device.uuid or str(index)
            _devices[key] = device
            gpus[key] = Gpu(
                name=device.ask("Name"),
                memory_total=info and info.total,
                memory_free=info and info.free + ours,
                memory_reserved=getattr(info, "reserved", None),
                processes=others.processes,
                process_memory=others.held,
                mig=device is not parent,
                index=index,
                wddm=device.wddm,
                **health,
            )
            if not info:
                unknown["gpus.memory_free"] = f"NVML: {device.errors['MemoryInfo']}"
            if device.wddm:
                unknown["gpus.processes"] = "WDDM does not say which processes compute, or what they hold"
            elif others.processes is None:
                unknown["gpus.processes"] = f"NVML: {device.errors['ComputeRunningProcesses']}"
    return NvmlReading(0, version, gpus, unknown)


def memory(uuid: str) -> GpuMemory:
    """One GPU's memory now. `read` comes first."""
    return _devices[uuid].memory()[1] if uuid in _devices else GpuMemory()
