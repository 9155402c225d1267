"""Which compiled code runs on which GPU. A GPU is given by its sm number: 86 for capability 8.6."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

#: Jetson chips need machine code of their own, which runs nowhere else.
TEGRA = {53, 62, 72, 87, 88, 101, 110}


def machine_code_runs(built: int, sm: int) -> bool:
    if built in TEGRA or sm in TEGRA:
        return built == sm
    return built // 10 == sm // 10 and built <= sm


class Target(NamedTuple):
    is_ptx: bool
    sm: int
    suffix: str  # 'a' for one GPU alone, 'f' for its family


def parse(target: str) -> Target:
    found = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", target)
    if not found:
        raise ValueError(f"not a GPU target: {target}")
    return Target(found[1] == "compute", int(found[2]), found[3])


def runs(target: str, sm: int) -> bool:
    """Whether code for a target such as sm_80 or compute_90a can run on this GPU, given a driver that reads it."""
    ptx, built, suffix = parse(target)
    if {built, sm} <= {101, 110}:  # Thor, which CUDA 13 renumbered
        return True
    if suffix == "a":
        return built == sm
    if ptx and not suffix:
        return built <= sm
    return machine_code_runs(built, sm)


def may_run(target: str, sm: int) -> bool:
    """Whether a Jetson runs desktop code depends on the CUDA version. A real launch decides that."""
    return runs(target, sm) or (sm in TEGRA and parse(target).sm // 10 == sm // 10)


def only_ptx_runs(targets: Iterable[str], sm: int) -> bool:
    usable = [target for target in targets if may_run(target, sm)]
    return bool(usable) and all(parse(target).is_ptx for target in usable)
