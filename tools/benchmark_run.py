"""What `envdoctor run` costs a training loop, and how often it reads from the device.

    python tools/benchmark_run.py [--rounds N] [MODEL]...

A plain and a watched process take turns at an epoch, on one thread, so that a busy machine slows both alike.
Start-up is left out.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

sys.path[:0] = [str(Path(__file__).parents[1])]

Losses = Iterator[Any]
#: Each of these waits for the device.
READS = ("item", "tolist", "nonzero", "cpu", "__bool__", "__int__")
#: Whether glibc hands memory back after each step is a matter of chance, and moves a step's time by a tenth.
STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(1 << 24)}


def gnn(nodes: int = 20, graphs: int = 240) -> tuple[Any, Callable[[], Losses]]:
    """A GCN of three layers, on batches of 8 graphs."""
    import torch
    from torch_geometric import nn
    from torch_geometric.loader import DataLoader

    from tools.benchmark_data import make_graphs

    model = torch.nn.ModuleList([nn.GCN(16, 32, num_layers=3), torch.nn.Linear(32, 3)])
    loader = DataLoader(make_graphs(graphs, nodes), batch_size=8, shuffle=True)

    def losses() -> Losses:
        for batch in loader:
            pooled = nn.global_mean_pool(model[0](batch.x, batch.edge_index), batch.batch)
            yield torch.nn.functional.cross_entropy(model[1](pooled), batch.y)

    return model, losses


def large_gnn() -> tuple[Any, Callable[[], Losses]]:
    return gnn(nodes=200, graphs=64)


def typed_gnn() -> tuple[Any, Callable[[], Losses]]:
    """Two layers of attention over three types of edge, on batches of 8 graphs of 40 nodes."""
    import torch
    from torch_geometric import nn
    from torch_geometric.data import HeteroData
    from torch_geometric.loader import DataLoader

    kinds = [("user", "buys", "item"), ("item", "suits", "user"), ("user", "knows", "user")]
    graphs = [HeteroData(user={"x": torch.rand(20, 16)}, item={"x": torch.rand(20, 16)}) for _ in range(64)]
    for graph in graphs:
        for kind in kinds:
            graph[kind].edge_index = torch.randint(20, (2, 80))
    model = torch.nn.ModuleList(
        nn.HeteroConv({kind: nn.GATConv(16, 16, add_self_loops=False) for kind in kinds}) for _ in range(2)
    )

    def losses() -> Losses:
        for batch in DataLoader(graphs, batch_size=8):
            features = batch.x_dict
            for layer in model:
                features = layer(features, batch.edge_index_dict)
            yield features["user"].square().mean()

    return model, losses


def _classifier(model: Any, inputs: Any, batch_size: int) -> tuple[Any, Callable[[], Losses]]:
    import torch

    data = torch.utils.data.TensorDataset(inputs, torch.randint(10, (len(inputs),)))
    loader = torch.utils.data.DataLoader(data, batch_size, shuffle=True)
    return model, lambda: (torch.nn.functional.cross_entropy(model(x), y) for x, y in loader)


def resnet() -> tuple[Any, Callable[[], Losses]]:
    """ResNet-20, on batches of 8 images of 32 by 32."""
    import torch
    from torch import nn

    class Block(nn.Module):
        def __init__(self, before: int, after: int) -> None:
            super().__init__()
            stride = after // before
            self.first = nn.Sequential(nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU())
            self.second = nn.Sequential(nn.Conv2d(after, after, 3, 1, 1), nn.BatchNorm2d(after))
            self.shortcut = nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return (self.second(self.first(x)) + self.shortcut(x)).relu()

    widths = [16, 16, 16, 16, 32, 32, 32, 64, 64, 64]
    blocks = map(Block, widths, widths[1:])
    model = nn.Sequential(nn.Conv2d(3, 16, 3, 1, 1), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
    return _classifier(model, torch.rand(24, 3, 32, 32), 8)


def transformer() -> tuple[Any, Callable[[], Losses]]:
    """Two layers of width 64, on batches of 8 sequences of 32 tokens."""
    import torch
    from torch import nn

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 256, batch_first=True), 2)
    model = nn.Sequential(nn.Embedding(1000, 64), encoder, nn.Flatten(), nn.Linear(32 * 64, 10))
    return _classifier(model, torch.randint(1000, (80, 32)), 8)


def mlp() -> tuple[Any, Callable[[], Losses]]:
    """Two layers of width 64, on batches of 32."""
    import torch
    from torch import nn

    return _classifier(nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10)), torch.rand(3200, 64), 32)


MODELS: dict[str, Callable[[], tuple[Any, Callable[[], Losses]]]] = {
    model.__name__: model for model in (gnn, large_gnn, typed_gnn, mlp, resnet, transformer)
}


def _count_reads() -> list[str]:
    """Has every tensor pass for a GPU's, so that it is checked as one. Returns a list that grows by each read."""
    import torch

    reads = []

    def is_watcher_of_gpu() -> bool:
        """What a loader has just made is still on the CPU."""
        caller = sys._getframe(2)
        in_loader = any(frame.f_code.co_name == "__next__" for frame, _ in traceback.walk_stack(caller))
        return caller.f_globals["__name__"].startswith("_envdoctor_watch") and not in_loader

    def counting(original: Any) -> Any:
        def read(*args: Any) -> Any:
            if is_watcher_of_gpu():
                reads.append(original.__name__)
            return original(*args)

        return read

    for name in READS:
        setattr(torch.Tensor, name, counting(getattr(torch.Tensor, name)))
    torch.cuda.graphs._cuda_isCurrentStreamCapturing = lambda: False
    torch.cuda.is_initialized = lambda: True  # or a long run would leave some operators to torch
    torch.equal = counting(torch.equal)
    torch.Tensor.is_cuda = property(lambda _: is_watcher_of_gpu())
    return reads


def train(mode: str) -> None:
    """For each model that a line of input names, trains an epoch, and prints the CPU seconds and reads of a step."""
    import torch

    @functools.cache
    def prepared(name: str) -> tuple[Any, Callable[[], Losses]]:
        torch.manual_seed(0)
        model, losses = MODELS[name]()
        return torch.optim.Adam(model.parameters()), losses

    torch.set_num_threads(1)
    torch.autograd.set_detect_anomaly(mode == "anomaly")
    reads = _count_reads() if mode == "reads" else []
    for line in sys.stdin:
        optimizer, losses = prepared(line.strip())
        reads.clear()
        started, steps = time.process_time(), 0
        for loss in losses():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            steps += 1
        print(json.dumps([(time.process_time() - started) / steps, len(reads) / steps]), flush=True)


class Epoch(NamedTuple):
    """For one step."""

    seconds: float
    reads: float


def _start(mode: str) -> subprocess.Popen[str]:
    watcher = ["-m", "envdoctor", "run"] if mode in ("watched", "reads") else []
    command = [sys.executable, *watcher, __file__, "--train", mode]
    environment = {**os.environ, **STEADY_HEAP}
    return subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, stderr=subprocess.DEVNULL, text=True)


def _epoch(process: subprocess.Popen[str], name: str) -> Epoch:
    print(name, file=process.stdin, flush=True)
    return Epoch(*json.loads(process.stdout.readline()))


def _compare(plain: subprocess.Popen[str], other: subprocess.Popen[str], name: str, rounds: int) -> str:
    pairs = [(_epoch(plain, name).seconds, _epoch(other, name).seconds) for _ in range(rounds)]
    ratio = statistics.median(second / first for first, second in pairs)
    return f"{ratio - 1:+.1%} on {statistics.median(first for first, _ in pairs) * 1000:.2f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--train", help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    options = parser.parse_args()
    if options.train:
        train(options.train)
        return
    with _start("plain") as plain, _start("watched") as watched, _start("anomaly") as anomaly, _start("reads") as reads:
        for name in options.names or MODELS:
            print(
                f"{name}: run {_compare(plain, watched, name, options.rounds)} a step;",
                f"detect_anomaly {_compare(plain, anomaly, name, 5)};",
                f"{_epoch(reads, name).reads:.1f} reads a step on a GPU",
                flush=True,
            )


if __name__ == "__main__":
    main()
