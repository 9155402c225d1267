"""Who supplies the DLLs that are most often missing. Names are in lower case."""

import re

TORCH = re.compile(r"(torch|c10)(_python|_cpu|_cuda|_cuda_c\w+|_hip)?\.dll$")
VISUAL_CXX = re.compile(r"(vcruntime|msvcp|vcomp|concrt)140(_\w+)?\.dll$")
#: NVIDIA ends each name with 64_ and a version.
TOOLKIT = re.compile(r"(cu(dart|blas|fft|rand|solver|sparse|dnn)|npp|nvrtc|nvjpeg)[\w-]*64_|nvjitlink_")
VISUAL_CXX_INSTALLER = "https://aka.ms/vs/17/release/vc_redist.x64.exe"

#: The first pattern that matches counts, and its groups are filled in.
_SUPPLIERS = (
    (VISUAL_CXX.pattern, "the Microsoft Visual C++ runtime"),
    (r"(torch|c10)_cuda\w*\.dll", "a CUDA build of torch"),
    (TORCH.pattern, "torch"),
    (r"cudnn\w*64_(\d+)\.dll", r"cuDNN \1, which a CUDA build of torch brings"),
    (r"cu(?:dart|blas|blaslt)64_(1\d)\d?\.dll", r"CUDA \1, which a torch built for that CUDA brings"),
    (TOOLKIT.pattern, "the CUDA toolkit, or a CUDA build of torch"),
    (r"python(\d)(\d+)\.dll", r"Python \1.\2"),
    (r"libomp140\.", "Visual Studio alone, so the wheel should have brought it"),
    (r"libiomp5md\.dll", "torch, or else with intel-openmp"),
    (r"mkl_", "mkl"),
    (r"(av(util|codec|format|device|filter)|sw(scale|resample))-\d+\.dll", "a shared build of FFmpeg"),
)


def supplier(name: str) -> str | None:
    for pattern, words in _SUPPLIERS:
        if found := re.match(pattern, name):
            return found.expand(words)
    return None
