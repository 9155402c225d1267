"""Which wheels are published for x86-64. For fixes and a project's pins, never to judge an install."""

from typing import NamedTuple

from ..probes.cuda.architectures import machine_code_runs

Version = tuple[int, ...]


class Release(NamedTuple):
    cuda: tuple[Version, ...]
    python: tuple[int, int]  # the oldest and newest minor version of Python 3
    on_pypi: Version  # the CUDA of the build that a plain `pip install` gets on Linux


#: Sources: RELEASE.md in pytorch/pytorch; the build matrices of pytorch/test-infra and pytorch/builder; PyPI.
TORCH: dict[Version, Release] = {
    (1, 13): Release(((11, 6), (11, 7)), (7, 10), (11, 7)),
    (2, 0): Release(((11, 7), (11, 8)), (8, 11), (11, 7)),
    (2, 1): Release(((11, 8), (12, 1)), (8, 11), (12, 1)),
    (2, 2): Release(((11, 8), (12, 1)), (8, 12), (12, 1)),
    (2, 3): Release(((11, 8), (12, 1)), (8, 12), (12, 1)),
    (2, 4): Release(((11, 8), (12, 1), (12, 4)), (8, 12), (12, 1)),
    (2, 5): Release(((11, 8), (12, 1), (12, 4)), (9, 13), (12, 4)),
    (2, 6): Release(((11, 8), (12, 4), (12, 6)), (9, 13), (12, 4)),
    (2, 7): Release(((11, 8), (12, 6), (12, 8)), (9, 13), (12, 6)),
    (2, 8): Release(((12, 6), (12, 8), (12, 9)), (9, 13), (12, 8)),
    (2, 9): Release(((12, 6), (12, 8), (13, 0)), (10, 14), (12, 8)),
    (2, 10): Release(((12, 6), (12, 8), (13, 0)), (10, 14), (12, 8)),
    (2, 11): Release(((12, 6), (12, 8), (13, 0)), (10, 14), (13, 0)),
    (2, 12): Release(((12, 6), (13, 0), (13, 2)), (10, 14), (13, 0)),
    (2, 13): Release(((12, 6), (13, 0), (13, 2)), (10, 14), (13, 0)),
    (2, 14): Release(((12, 6), (13, 0), (13, 2)), (10, 14), (13, 0)),
    # Only PyPI's builds are listed. There is none for CUDA 12: github.com/pytorch/pytorch/issues/190385.
    (2, 15): Release(((13, 2),), (11, 15), (13, 2)),
    (2, 16): Release(((13, 2),), (11, 15), (13, 2)),
}

#: From this release on there is no torch.jit.script, trace or load, which much research code calls.
WITHOUT_TORCHSCRIPT: Version = (2, 16)

#: Where Windows got a Python later than Linux: its newest minor version. Source: the history of test-infra's matrix.
NEWEST_PYTHON_ON_WINDOWS: dict[Version, int] = {(2, 5): 12}

#: The CUDA versions of the releases before those, which a project may still pin.
OLDER_TORCH: dict[Version, tuple[Version, ...]] = {
    (0, 4): ((9, 2),), (1, 0): ((10, 0),), (1, 1): ((10, 0),), (1, 2): ((10, 0),), (1, 3): ((10, 1),),
    (1, 4): ((10, 1),), (1, 5): ((10, 2),), (1, 6): ((10, 2),), (1, 7): ((10, 2), (11, 0)),
    (1, 8): ((10, 2), (11, 1)), (1, 9): ((10, 2), (11, 1)), (1, 10): ((10, 2), (11, 3)),
    (1, 11): ((10, 2), (11, 5)), (1, 12): ((10, 2), (11, 6)),
}  # fmt: skip


def has_code_for(sm: int, torch: Version, cuda: Version) -> bool:
    """Whether that wheel of torch has machine code that runs on such a GPU."""
    return any(machine_code_runs(target, sm) for target in torch_targets(torch, cuda))


def torch_targets(torch: Version, cuda: Version) -> tuple[int, ...]:
    """The machine code in a torch wheel for Linux. Some for Windows have older GPUs too.

    Sources: the manywheel scripts of pytorch/builder and pytorch/pytorch.
    """
    if cuda < (11, 0):
        return (37, 50, 60, 70, 75)
    if cuda < (11, 8):
        return (37, 50, 60, 70, 75, 80, 86)
    if cuda < (12, 8):
        return (50, 60, 70, 75, 80, 86, 90)
    volta = (70,) if cuda < (13, 0) and (2, 8) <= torch <= (2, 10) else ()
    return (*volta, 75, 80, 86, 90, 100, 120)


def oldest_glibc(torch: Version, cuda: Version) -> Version:
    """Source: the wheels' manylinux tags."""
    return (2, 28) if torch >= (2, 7) or cuda >= (12, 6) else (2, 17)


def tag(cuda: Version) -> str:
    return f"cu{cuda[0]}{cuda[1]}" if cuda else "cpu"
