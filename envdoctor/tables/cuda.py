"""CUDA releases, the drivers that go with them, and the GPUs that they can target."""

from ..model.units import numbers

#: CUDA release -> (the driver branch released with it, its PTX ISA).
#: Sources: NVIDIA's CUDA toolkit release notes; CUDA.jl's compatibility.jl for PTX.
RELEASES = {
    (10, 0): (410, (6, 3)), (10, 1): (418, (6, 4)), (10, 2): (440, (6, 5)),
    (11, 0): (450, (7, 0)), (11, 1): (455, (7, 1)), (11, 2): (460, (7, 2)), (11, 3): (465, (7, 3)),
    (11, 4): (470, (7, 4)), (11, 5): (495, (7, 5)), (11, 6): (510, (7, 6)), (11, 7): (515, (7, 7)),
    (11, 8): (520, (7, 8)),
    (12, 0): (525, (8, 0)), (12, 1): (530, (8, 1)), (12, 2): (535, (8, 2)), (12, 3): (545, (8, 3)),
    (12, 4): (550, (8, 4)), (12, 5): (555, (8, 5)), (12, 6): (560, (8, 5)), (12, 8): (570, (8, 7)),
    (12, 9): (575, (8, 8)),
    (13, 0): (580, (9, 0)), (13, 1): (590, (9, 1)), (13, 2): (595, (9, 2)), (13, 3): (610, (9, 3)),
    (13, 4): (615, (9, 4)), (13, 5): (620, (9, 5)),
}  # fmt: skip

#: CUDA major version -> the oldest Linux driver that runs its programs.
#: Source: NVIDIA's CUDA compatibility guide, "Minor version compatibility".
OLDEST_DRIVER = {11: "450.80.02", 12: "525.60.13", 13: "580"}
OLDEST_DRIVER_ON_WINDOWS = {11: "452.39", 12: "528.33", 13: "580"}

#: sm number -> the first CUDA release that can target it. Source: CUDA.jl's compatibility.jl.
FIRST_RELEASE = {
    75: (10, 0), 80: (11, 0), 86: (11, 1), 87: (11, 4), 89: (11, 8), 90: (11, 8),
    100: (12, 8), 120: (12, 8), 103: (12, 9), 121: (12, 9), 110: (13, 0), 107: (13, 4),
}  # fmt: skip

#: sm number -> the last driver branch for the GPUs below it: Kepler, then Maxwell, Pascal and Volta.
#: Sources: NVIDIA's "CUDA Toolkit, Driver and Architecture Matrix"; the NixOS wiki's NVIDIA page.
LAST_BRANCH_BELOW = {50: 470, 75: 580}

#: CUDA release -> the newest clang that torch.utils.cpp_extension accepts, where that is older than what
#: nvcc accepts. Source: CUDA_CLANG_VERSIONS in torch 2.14's cpp_extension.py.
TORCH_MAX_CLANG: dict[tuple[int, ...], int] = {(12, 1): 14, (12, 4): 16, (12, 6): 17, (12, 8): 18}


def cuda_of_driver(driver: str) -> tuple[int, ...] | None:
    """The CUDA version that a Linux driver reports. None for a driver newer than the table."""
    branch = numbers(driver)[0]
    if branch > max(first for first, _ in RELEASES.values()):
        return None
    return max((release for release, (first, _) in RELEASES.items() if first <= branch), default=(9, 2))


def ptx_of_cuda(cuda: tuple[int, ...]) -> tuple[int, ...] | None:
    """The newest PTX that a driver for this CUDA version can compile. None outside the table."""
    return RELEASES[cuda[0], cuda[1]][1] if cuda[:2] in RELEASES else None


def last_branch(sm: int) -> int | None:
    """The last driver branch that supports this GPU. None while the newest still does."""
    return min((branch for below, branch in LAST_BRANCH_BELOW.items() if sm < below), default=None)
