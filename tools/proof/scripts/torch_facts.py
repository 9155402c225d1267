"""Prints what torch's context costs, and what torch raises on a GPU with no memory free, one fact a line."""

from collections.abc import Callable

import libcuda
import torch
from libcuda import MIB, record


def outcome(action: Callable[[], object]) -> str:
    try:
        action()
        torch.cuda.synchronize()
    except Exception as error:
        return f"{type(error).__module__}.{type(error).__name__}: {error}"
    return "no error"


def main() -> None:
    record("torch", {"version": str(torch.__version__), "cuda": torch.version.cuda})
    libcuda.open_context()
    before = libcuda.free_memory()
    device = torch.device("cuda:0")
    torch.cuda.set_device(0)
    square = torch.ones(8, 8, device=device)
    torch.cuda.synchronize()
    record("cost of torch's first tensor, beyond the context", before - libcuda.free_memory())

    actions: dict[str, Callable[[], object]] = {
        "a tensor that fits the cached block": lambda: torch.ones(8, device=device),
        "a tensor of 4 MiB": lambda: torch.empty(4 * MIB, dtype=torch.uint8, device=device),
        "a copy to the host": square.cpu,
        "the first use of an elementwise kernel": square.sin_,
        "the first sort": square.sort,
        "the first matrix product": lambda: square @ square,
        "the first side stream": torch.cuda.Stream,
    }
    blocks = libcuda.take_memory()
    record("free memory that torch is left with", libcuda.free_memory())
    for name, action in actions.items():
        record(f"torch with no memory: {name}", outcome(action))
    libcuda.release(blocks)
    for name, action in actions.items():
        record(f"torch with memory again: {name}", outcome(action))


if __name__ == "__main__":
    main()
