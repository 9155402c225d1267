"""Which wheels are published for Linux on x86-64. Used to write fixes, never to call an install broken."""

from typing import NamedTuple

Version = tuple[int, ...]


class Release(NamedTuple):
    cuda: tuple[Version, ...]
    python: tuple[int, int]  # the oldest and newest minor version of Python 3


#: Sources: RELEASE.md in pytorch/pytorch; the build matrices of pytorch/test-infra and pytorch/builder.
TORCH: dict[Version, Release] = {
    (1, 13): Release(((11, 6), (11, 7)), (7, 10)),
    (2, 0): Release(((11, 7), (11, 8)), (8, 11)),
    (2, 1): Release(((11, 8), (12, 1)), (8, 11)),
    (2, 2): Release(((11, 8), (12, 1)), (8, 12)),
    (2, 3): Release(((11, 8), (12, 1)), (8, 12)),
    (2, 4): Release(((11, 8), (12, 1), (12, 4)), (8, 12)),
    (2, 5): Release(((11, 8), (12, 1), (12, 4)), (9, 13)),
    (2, 6): Release(((11, 8), (12, 4), (12, 6)), (9, 13)),
    (2, 7): Release(((11, 8), (12, 6), (12, 8)), (9, 13)),
    (2, 8): Release(((12, 6), (12, 8), (12, 9)), (9, 13)),
    (2, 9): Release(((12, 6), (12, 8), (13, 0)), (10, 14)),
    (2, 10): Release(((12, 6), (12, 8), (13, 0)), (10, 14)),
    (2, 11): Release(((12, 6), (12, 8), (13, 0)), (10, 14)),
    (2, 12): Release(((12, 6), (13, 0), (13, 2)), (10, 14)),
    (2, 13): Release(((12, 6), (13, 0), (13, 2)), (10, 15)),
    (2, 14): Release(((12, 6), (13, 0), (13, 2)), (10, 15)),
}

#: CUDA versions that spconv has a `spconv-cuNNN` distribution for. Source: the README of traveller59/spconv.
SPCONV = ((10, 2), (11, 3), (11, 4), (11, 6), (11, 7), (11, 8), (12, 0), (12, 1), (12, 4), (12, 6))

#: The first torch that works with NumPy 2. Source: pytorch/pytorch issue 107302.
NUMPY_2_SINCE = (2, 3)
#: The first spconv built since NumPy 2 came out. Source: open-mmlab/OpenPCDet issue 1642.
SPCONV_NUMPY_2_SINCE = (2, 3, 7)


def torch_targets(torch: Version, cuda: Version) -> tuple[int, ...]:
    """The machine code in a torch wheel. Sources: the manywheel scripts of pytorch/builder and pytorch/pytorch."""
    if cuda < (11, 8):
        return (37, 50, 60, 70, 75, 80, 86)
    if cuda < (12, 8):
        return (50, 60, 70, 75, 80, 86, 90)
    volta = (70,) if cuda < (13, 0) and (2, 8) <= torch <= (2, 10) else ()
    return (*volta, 75, 80, 86, 90, 100, 120)


def torchvision_for(torch: Version) -> str | None:
    """The torchvision released with a torch. Source: the README of pytorch/vision."""
    if torch[:2] not in TORCH:
        return None
    patch = torch[2] if len(torch) > 2 else 0
    return f"0.14.{patch}" if torch[0] == 1 else f"0.{torch[1] + 15}.{patch + (torch[1] == 0)}"


def tag(cuda: Version) -> str:
    return f"cu{cuda[0]}{cuda[1]}" if cuda else "cpu"
