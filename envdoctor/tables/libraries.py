"""The names of the shared libraries that extensions link to, on Linux and on Windows."""

import re

from . import dlls

TORCH_LIBRARY = re.compile(rf"lib(torch|c10)(_python|_cpu|_cuda|_cuda_c\w+|_hip)?\.so$|{dlls.TORCH.pattern}")
#: The CUDA toolkit's libraries, and the two that are nearly always installed with it.
TOOLKIT_LIBRARY = re.compile(
    r"lib(cudart|cublas|cufft|curand|cusolver|cusparse|cudnn|nccl|npp|nvrtc|nvjpeg|nvJitLink)"
    f"|{dlls.TOOLKIT.pattern}"
)
FFMPEG_LIBRARY = re.compile(r"(lib)?(av(util|codec|format|device|filter)|sw(scale|resample))(\.so|-\d+\.dll)")
