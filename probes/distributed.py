"""One rank's side of --distributed: the store where ranks meet, and a known-answer all-reduce.

The two run in different workers, so that a rank whose all-reduce hangs can still say so.
"""

from __future__ import annotations

import json
import time
from datetime import timedelta
from typing import Any, Sequence

import torch
import torch.distributed as dist

from .platforms import WINDOWS
from .worker.protocol import Skip

#: Values for each rank in the all-reduce.
WIDTH = 256

_store: Any = None
_server: Any = None


def connect(host: str, port: int, serve: bool, prefix: str, seconds: float) -> None:
    global _store, _server
    if not dist.is_available():
        raise Skip("this torch is built without torch.distributed")
    # torch's builds for Windows ask for libuv by default, and many lack it.
    settings = {"use_libuv": False} if WINDOWS and "use_libuv" in (dist.TCPStore.__init__.__doc__ or "") else {}
    # With no world size, the server does not wait for everyone, so those who came can name those who did not.
    _server = dist.TCPStore(host, port, None, serve, timedelta(seconds=seconds), **settings)
    _store = dist.PrefixStore(prefix, _server)


def post(round_name: str, rank: int, message: str) -> None:
    _store.set(f"{round_name}/{rank}", message)
    _store.add(f"{round_name}/{rank}/posted", 1)
    _store.add(f"{round_name}/count", 1)


def collect(round_name: str, ranks: Sequence[int], seconds: float) -> dict[str, str]:
    """What those ranks have posted, once all have or the time is up. Every rank gets the same answer."""
    deadline = time.monotonic() + seconds
    while _store.add(f"{round_name}/count", 0) < len(ranks) and not _store.add(f"{round_name}/closing", 0):
        if time.monotonic() > deadline:
            break
        time.sleep(0.02)
    if _store.add(f"{round_name}/closing", 1) == 1:  # the first to stop waiting writes down who came
        present = [rank for rank in ranks if _store.add(f"{round_name}/{rank}/posted", 0)]
        _store.set(round_name, json.dumps({rank: _store.get(f"{round_name}/{rank}").decode() for rank in present}))
    return dict(json.loads(_store.get(round_name)))


def contribution(rank: int, size: int) -> Any:
    """Zero outside the rank's own row, but for a column that every rank adds 1 to."""
    values = torch.zeros(size, WIDTH + 1, dtype=torch.float32)
    values[rank, :WIDTH] = torch.arange(WIDTH) + rank + 1
    values[:, WIDTH] = 1
    return values


def all_reduce(rank: int, size: int, ordinal: int | None, seconds: float) -> list[int]:
    """Returns the ranks whose row came back wrong. `connect` comes first."""
    torch.set_num_threads(1)
    device = "cpu" if ordinal is None else f"cuda:{ordinal}"
    if ordinal is not None:
        torch.cuda.set_device(ordinal)
    backend, timeout = "gloo" if ordinal is None else "nccl", timedelta(seconds=seconds)
    values = contribution(rank, size).to(device)
    post("started", rank, "")
    dist.init_process_group(
        backend, store=dist.PrefixStore("group", _store), rank=rank, world_size=size, timeout=timeout
    )
    dist.all_reduce(values)
    expected = torch.arange(WIDTH + 1.0) + torch.arange(1.0, size + 1)[:, None]
    expected[:, WIDTH] = size
    return [int(row) for row in (values.cpu() != expected).any(dim=1).nonzero()]
