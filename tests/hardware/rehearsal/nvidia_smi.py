"""Stands as nvidia-smi, and answers queries from the stand-in NVML."""

import sys

import pynvml

FIELDS = {
    "name": pynvml.nvmlDeviceGetName,
    "compute_cap": lambda gpu: "{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(gpu)),
    "driver_version": lambda gpu: pynvml.nvmlSystemGetDriverVersion(),
    "memory.used": lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu, version=pynvml.nvmlMemory_v2).used >> 20,
}

query, layout = sys.argv[1:]
assert layout == "--format=csv,noheader,nounits"
pynvml.nvmlInit()
if not pynvml.nvmlDeviceGetCount():
    print("No devices were found")
    sys.exit(6)
for index in range(pynvml.nvmlDeviceGetCount()):
    gpu = pynvml.nvmlDeviceGetHandleByIndex(index)
    print(*(FIELDS[name](gpu) for name in query.removeprefix("--query-gpu=").split(",")), sep=", ")
