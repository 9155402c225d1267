"""The calls that training makes, as a script makes them. On a GPU, most are the work of one of NVIDIA's libraries."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.nn import functional

from ...api import Case, Function, Skip, Tensors
from .answers import CHANNELS, COLUMNS, FEATURES, HEADS, IMAGES, INNER, PEAK, ROWS, SAMPLES, SIDE, TOKENS, UNKNOWNS

VERSION = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])
#: How torch says that it has no code for a type on the CPU.
NO_CPU_CODE = re.compile("not implemented for '|not supported on CPUType")


def _need_torch(major: int, minor: int, otherwise: str) -> None:
    if (major, minor) > VERSION:
        raise Skip(f"before {major}.{minor}, torch {otherwise}")


def matmul(dtype: Any) -> Function:
    def function(case: Case, given: Tensors) -> Tensors:
        on_gpu = given["left"].is_cuda
        if dtype == torch.bfloat16:
            _need_torch(1, 10, "has little support for bfloat16")
            if on_gpu and torch.cuda.get_device_capability() < (8, 0):
                raise Skip("bfloat16 needs compute capability 8.0")
        left, right = given["left"].view(ROWS, INNER).to(dtype), given["right"].view(INNER, COLUMNS).to(dtype)
        try:
            # With a bias, torch calls cuBLASLt, which is a library of its own.
            layer = functional.linear(left, right.t().contiguous(), given["bias"].to(dtype))
            return {"products": (left @ right).float(), "products with bias": layer.float()}
        except RuntimeError as error:
            if not on_gpu and dtype != torch.float32 and NO_CPU_CODE.search(str(error)):
                raise Skip(f"this torch cannot multiply {dtype} on the CPU") from None
            raise

    return function


def _gradients(layer: Any, inputs: Any, parameters: Any, weights: Any) -> Tensors:
    with torch.enable_grad():
        output = layer(inputs.requires_grad_(), parameters.requires_grad_())
        (output * weights.view_as(output)).sum().backward()
    return {"input gradients": inputs.grad, "weight gradients": parameters.grad}


def backward(case: Case, given: Tensors) -> Tensors:
    def layer(left: Any, right: Any) -> Any:
        return torch.relu(left.view(ROWS, INNER) @ right.view(INNER, COLUMNS))

    return _gradients(layer, given["left"], given["right"], given["weights"])


def _convolve(images: Any, filters: Any) -> Any:
    """With one group and no dilation, torch gives this to cuDNN whatever the size."""
    if images.is_cuda and not torch.backends.cudnn.is_available():
        raise Skip("this torch is built without cuDNN")
    images, filters = images.view(IMAGES, CHANNELS, SIDE, SIDE), filters.view(CHANNELS, CHANNELS, 3, 3)
    return functional.conv2d(images, filters, padding=1)


def convolution(case: Case, given: Tensors) -> Tensors:
    return {"pixels": _convolve(given["images"], given["filters"])}


def convolution_backward(case: Case, given: Tensors) -> Tensors:
    """cuDNN 8 has this in files of its own, which a forward pass does not load."""
    return _gradients(_convolve, given["images"], given["filters"], given["weights"])


def attention(case: Case, given: Tensors) -> Tensors:
    """By the kernel that torch chooses. In half precision on a GPU, that is a fused one: its own, or cuDNN's."""
    _need_torch(2, 0, "has no scaled_dot_product_attention")
    values = given["values"].view(1, HEADS, TOKENS, FEATURES)
    if values.is_cuda:
        values = values.half()
    peaks = PEAK * torch.eye(FEATURES, dtype=values.dtype, device=values.device)
    queries, keys = (peaks[given[name]].repeat(1, HEADS, 1, 1) for name in ("asked", "offered"))
    return {"averages": functional.scaled_dot_product_attention(queries, keys, values).float()}


def attention_without_cudnn(case: Case, given: Tensors) -> Tensors:
    """If this is right and `attention` is not, cuDNN is at fault."""
    settings = torch.backends.cuda
    if not hasattr(settings, "enable_cudnn_sdp"):
        return attention(case, given)
    was_enabled = settings.cudnn_sdp_enabled()
    settings.enable_cudnn_sdp(False)
    try:
        return attention(case, given)
    finally:
        settings.enable_cudnn_sdp(was_enabled)


def sparse_matmul(case: Case, given: Tensors) -> Tensors:
    left = torch.sparse_coo_tensor(given["indices"].view(2, -1), given["values"], (ROWS, INNER))
    return {"products": torch.sparse.mm(left, given["right"].view(INNER, COLUMNS))}


def fft(case: Case, given: Tensors) -> Tensors:
    _need_torch(1, 8, "has no torch.fft module")
    if not given["signals"].is_cuda and not torch.backends.mkl.is_available():
        _need_torch(1, 10, "has no FFT on the CPU without MKL")
    return {"terms": torch.view_as_real(torch.fft.rfft(given["signals"].view(-1, SAMPLES)))}


def solve(case: Case, given: Tensors) -> Tensors:
    matrix = given["matrix"].view(UNKNOWNS, UNKNOWNS)
    _need_torch(1, 8, "has no torch.linalg.solve")
    if matrix.is_cuda:
        _need_torch(1, 13, "may solve with MAGMA in place of cuSOLVER")
    elif not torch._C.has_lapack:
        raise Skip("this torch is built without LAPACK")
    return {"unknowns": torch.linalg.solve(matrix, given["sides"].view(UNKNOWNS, -1))}
