"""The text of kernels/, joined into one translation unit for each way of building it."""

from __future__ import annotations

import os
import re

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "kernels")


def _join(*names: str) -> str:
    parts = []
    for name in names:
        with open(os.path.join(FOLDER, name), encoding="utf-8") as file:
            parts.append(f'#line 1 "{name}"\n{file.read()}\n')
    return "".join(parts)


def kernels() -> str:
    """Device code alone, for NVRTC and nvcc."""
    return _join("common.h", *sorted(name for name in os.listdir(FOLDER) if name.endswith(".cu")))


def launchable(cuda: bool) -> str:
    """The kernels with `envdoctor_launch`, which runs them on a GPU or on the CPU."""
    code = kernels()
    names = " ".join(f"X({name})" for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE))
    runner = _join("device.h") if cuda else _join("fibers.h", "host.h")
    return runner + code + f"#define EACH_KERNEL(X) {names}\n" + _join("launch.h")


def extension(cuda: bool) -> str:
    """A torch extension. Its headers come first, so that the kernels' macros cannot reach them."""
    return _join("extension.h") + launchable(cuda)
