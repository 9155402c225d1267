"""Reads the sizes in an out-of-memory message, which may show that memory was not merely full."""

import re

_SIZE = r"(?<![\d.])(\d+(?:\.\d+)?) ?([KMGTPE]i?B|bytes)"
_GIB_IN = {"b": 2**-30, "K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10, "P": 2**20, "E": 2**30}
#: No GPU has this many GiB, and no honest batch asks for them.
ABSURD_GIB = 1000
#: For a message that does not give the GPU's size.
USUAL_GPU_GIB = 16


def _gib(message: str, *patterns: str) -> float | None:
    """The size in the first pattern that matches, where SIZE stands for it."""
    for pattern in patterns:
        if found := re.search(pattern.replace("SIZE", _SIZE), message):
            return float(found[1]) * _GIB_IN[found[2][0]]
    return None


def causes_by_size(message: str, causes: tuple[str, ...], in_extension: bool) -> tuple[str, ...]:
    if "out-of-memory" not in causes and "host-out-of-memory" not in causes:
        return causes
    asked = _gib(message, r"[Tt]ried to allocate (?:more than )?SIZE") or 0
    total = _gib(message, r"SIZE total capacity", r"total capac\w+ of SIZE")
    ours = _gib(message, r"SIZE already allocated", r"SIZE is allocated by PyTorch") or 0
    free = _gib(message, r"SIZE (?:is )?free")
    if in_extension and "out-of-memory" in causes and asked > (total or USUAL_GPU_GIB):
        # An extension whose kernel never ran computes sizes from garbage.
        garbage = ("extension-missing-arch", "size-from-data")
        return garbage if asked >= ABSURD_GIB else garbage + causes
    if asked >= ABSURD_GIB:
        return ("size-from-data", "extension-missing-arch")
    if total and free is not None and ours + free + asked < total / 2:
        return ("gpu-shared", "out-of-memory")
    return causes
