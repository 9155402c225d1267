"""Prints, for each of torch's probes, the GPU kernels that it ran, the memory that it took and its largest error.

The kernels' names show whether the library that the manifest names did the work.
"""

import torch
from libcuda import record

from envdoctor.probes.libraries.torch.probe import PROBES
from envdoctor.probes.routes.library import LibraryRoute
from envdoctor.probes.worker.protocol import Skip

SEEDS = range(5)


def describe(route: LibraryRoute, op: str) -> dict[str, object]:
    free_before = torch.cuda.mem_get_info()[0]
    kernels: set[str] = set()
    errors = []
    for seed in SEEDS:
        case, profile = route.op(op).variant(seed), torch.profiler.profile()
        outputs = route.run(op, case, profile)
        kernels |= {event.name[:80] for event in profile.events() if event.device_type.name == "CUDA"}
        for name, expected in case.expected.items():
            errors.append((torch.tensor(outputs[name]) - torch.tensor(expected)).abs().max().item())
    return {
        "kernels": sorted(kernels),
        "memory taken": free_before - torch.cuda.mem_get_info()[0],
        "largest error": max(errors),
        "tolerance": case.absolute,
    }


def main() -> None:
    route = LibraryRoute(0, ".libraries.torch.probe")
    for op, probe in PROBES.items():
        if probe.function.__module__.endswith(".training"):
            try:
                record(f"torch's probe {op}", describe(route, op))
            except Skip as reason:
                record(f"torch's probe {op}", f"skipped: {reason}")


if __name__ == "__main__":
    main()
