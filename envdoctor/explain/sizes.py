"""Reads the sizes in an out-of-memory message, which may show that memory was not merely full."""

import re
from typing import NamedTuple

_SIZE = r"(?<![\d.])(\d+(?:\.\d+)?) ?([KMGTPE]i?B|bytes)"
_GIB_IN = {"b": 2**-30, "K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10, "P": 2**20, "E": 2**30}
#: No GPU has this many GiB, and no honest batch asks for them.
ABSURD_GIB = 1000
#: For a message that does not give the GPU's size.
USUAL_GPU_GIB = 16
#: Beside what torch reserves, a process holds its context and its libraries' kernels: up to this share of a small GPU,
#: and this much of a large one.
_CONTEXT_SHARE, _CONTEXT_GIB = 1 / 8, 2.5


def _gib(message: str, *patterns: str) -> float | None:
    """The size in the first pattern that matches, where SIZE stands for it."""
    for pattern in patterns:
        if found := re.search(pattern.replace("SIZE", _SIZE), message):
            return float(found[1]) * _GIB_IN[found[2][0]]
    return None


class Sizes(NamedTuple):
    """In GiB."""

    asked: float
    total: float | None
    allocated: float
    reserved: float  # by torch's allocator, of which `allocated` is in use
    of_others: float  # what is neither free nor this process's, or 0 where the message leaves that open

    @property
    def is_crowded(self) -> bool:
        """Whether the request would have fitted on a GPU of its own."""
        return bool(self.total and self.of_others > max(self.total / 5, self.asked))


def _sizes(message: str) -> Sizes:
    total = _gib(message, r"SIZE total capacity", r"total capac\w+ of SIZE")
    free = _gib(message, r"SIZE (?:is )?free")
    allocated = _gib(message, r"SIZE already allocated", r"SIZE is allocated by PyTorch") or 0
    unused = _gib(message, r"SIZE is reserved by PyTorch but unallocated", r"SIZE cached") or 0
    reserved = _gib(message, r"SIZE reserved in total") or allocated + unused
    lists_one_process = message.count("memory in use") == 1  # in a container, under the host's number for it
    ours = _gib(message, r"this process has SIZE", *([r"Process \d+ has SIZE"] if lists_one_process else []))
    ours = ours or reserved + min(_CONTEXT_GIB, (total or 0) * _CONTEXT_SHARE)
    of_others = total - free - ours if total and free is not None else 0
    asked = _gib(message, r"[Tt]ried to allocate (?:more than )?SIZE") or 0
    return Sizes(asked, total, allocated, reserved, of_others)


def causes_by_size(message: str, causes: tuple[str, ...], in_extension: bool) -> tuple[str, ...]:
    if "out-of-memory" not in causes and "host-out-of-memory" not in causes:
        return causes
    sizes = _sizes(message)
    if in_extension and "out-of-memory" in causes and sizes.asked > (sizes.total or USUAL_GPU_GIB):
        # An extension whose kernel never ran computes sizes from garbage.
        garbage = ("extension-missing-arch", "size-from-data")
        return garbage if sizes.asked >= ABSURD_GIB else garbage + causes
    if sizes.asked >= ABSURD_GIB:
        return ("size-from-data", "extension-missing-arch")
    return ("gpu-shared", "out-of-memory") if sizes.is_crowded else causes


def read(message: str) -> dict[str, str]:
    """For the templates: what filled the GPU, where one thing stands out."""
    sizes = _sizes(message)
    if not sizes.total or not sizes.asked:
        return {}
    unused = sizes.reserved - sizes.allocated
    if sizes.is_crowded:
        return {"held_by_others": f"{sizes.of_others:.0f} of its {sizes.total:.0f} GiB"}
    if unused > max(sizes.asked, sizes.total / 5):
        return {"fragmented": f"{unused:.1f} GiB", "is_fragmented": ""}
    if sizes.asked > sizes.total / 2:
        return {"one_large_tensor": f"{sizes.asked:.1f} GiB", "is_one_tensor": ""}
    return {}
