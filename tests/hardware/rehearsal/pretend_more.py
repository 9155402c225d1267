"""Follows pretend_cuda.py in a rehearsal's torch. gloo stands for NCCL, and the kernels of a real CUDA extension
run as their host build, provided that the extension has code for the stand-in GPU."""

import ctypes
import os

import torch


def _has_code_for_gpu(path):
    with open(path, "rb") as binary:
        return b"-arch sm_90" in binary.read()  # nvcc leaves its flags there


def _launch_on_host(kernel, grid, block, values):
    numbers = [ctypes.c_int64(value) for value in values]
    parameters = (ctypes.c_void_p * len(numbers))(*map(ctypes.addressof, numbers))
    return ctypes.CDLL(os.environ["STANDIN_KERNELS"]).envdoctor_launch(kernel.encode(), grid, block, parameters)


def _load_library(path, real=torch.ops.load_library):
    real(path)
    torch.ops.envdoctor.launch = _launch_on_host if _has_code_for_gpu(path) else lambda *arguments: 209


def _init_process_group(backend, real=torch.distributed.init_process_group, **options):
    real("gloo", **options)


def _to(tensor, *arguments, real=torch.Tensor.to, **options):
    on_cpu = ["cpu" if isinstance(each, str) else each for each in arguments]
    return real(tensor, *on_cpu, **options)


torch.has_code_for_gpu = _has_code_for_gpu
torch.ops.load_library = _load_library
torch.distributed.init_process_group = _init_process_group
torch.cuda.is_current_stream_capturing = lambda: False
torch.Tensor.to = _to
torch.Tensor.is_cuda = property(lambda tensor: torch.pretended_gpu is not None)
