"""A route is one way of computing the operations: our kernels as one toolchain built them, or a library's own calls.

A report names a route by its toolchain, or by the library's import name. torch is one of the libraries.
"""

from typing import Final, Literal, get_args

Toolchain = Literal["nvrtc", "nvcc", "host", "extension"]
TOOLCHAINS: tuple[Toolchain, ...] = get_args(Toolchain)
#: What these build is launched through the driver API, with no torch.
CUDA_COMPILERS: tuple[Toolchain, ...] = ("nvrtc", "nvcc")

#: The tests of --deep that exercise the hardware have no route. A report has this in its place.
HARDWARE: Final = "driver"
HardwareTest = Literal["memory_test", "peer_copy", "squeeze"]

#: The operations that we have kernels for.
CORE_OPS = ("random_walk", "scatter_max", "scatter_min", "fps")
CPU: Final = "cpu"
#: The reason for skipping a route that needs a GPU, on a machine with none.
NO_GPU: Final = "no GPU"
#: The package that the `extension` toolchain builds.
TRIAL_BUILD: Final = "envdoctor-extension"
