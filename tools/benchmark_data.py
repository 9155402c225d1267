"""Data for timing `envdoctor data` and `check_data`.

python tools/benchmark_data.py write KIND SIZE FOLDER
python tools/benchmark_data.py load FOLDER     the yardstick: imports torch and loads each file, as training would
python tools/benchmark_data.py memory          times check_data beside one pass over the same items
"""

import copy
import gc
import pickle
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

RNG = np.random.default_rng(0)


def make_graphs(number: int, nodes: int) -> list[Any]:
    from torch_geometric.data import Data

    random.seed(0)
    torch.manual_seed(0)
    sizes = (random.randint(nodes // 2, nodes * 3 // 2) for _ in range(number))
    return [
        Data(
            x=torch.rand(n, 16), edge_index=torch.randint(n, (2, 8 * n)), pos=torch.rand(n, 3), y=torch.tensor([n % 3])
        )
        for n in sizes
    ]


def _floats(*shape: int) -> Any:
    return RNG.uniform(0.5, 50, shape).astype("f4")


def graphs(number: int, folder: Path) -> None:
    torch.save(make_graphs(number, 30), folder / "graphs.pt")


def graph_files(number: int, folder: Path) -> None:
    for index, graph in enumerate(make_graphs(number, 30)):
        torch.save(graph, folder / f"data_{index}.pt")


def collated(megabytes: int, folder: Path) -> None:
    from torch_geometric.data import InMemoryDataset

    InMemoryDataset.save(make_graphs(49, 100) * megabytes, str(folder / "data.pt"))


def scans(number: int, folder: Path) -> None:
    """As KITTI's."""
    (folder / "velodyne").mkdir()
    for index in range(number):
        _floats(120_000 + index, 4).tofile(folder / f"velodyne/{index:06d}.bin")


def scenes(number: int, folder: Path) -> None:
    """As Pointcept keeps ScanNet."""
    for index in range(number):
        scene = folder / f"scene{index}"
        scene.mkdir()
        np.save(scene / "coord.npy", _floats(150_000, 3))
        np.save(scene / "color.npy", _floats(150_000, 3).astype("u1"))
        np.save(scene / "segment20.npy", RNG.integers(-1, 20, 150_000, "i2"))


def pcdet_infos(number: int, folder: Path) -> None:
    """As OpenPCDet's for KITTI: a few small arrays for each frame."""
    frames = [
        {
            "point_cloud": {"num_features": 4, "lidar_idx": f"{index:06d}"},
            "calib": {name: _floats(4, 4) for name in ("P2", "R0_rect", "Tr_velo_to_cam")},
            "annos": {
                "name": np.array(["Car"] * 8),
                **{name: _floats(8) for name in ("truncated", "occluded", "alpha", "rotation_y")},
                **{name: _floats(8, 3) for name in ("dimensions", "location")},
                "gt_boxes_lidar": _floats(8, 7),
            },
        }
        for index in range(number)
    ]
    (folder / "infos.pkl").write_bytes(pickle.dumps(frames))


def mmdet3d_infos(number: int, folder: Path) -> None:
    """As MMDetection3D's for nuScenes: plain lists and dicts."""
    frames = [
        {
            "lidar_points": {"lidar_path": f"{index}.pcd.bin", "lidar2ego": _floats(4, 4).tolist()},
            "images": {f"CAM_{n}": {"img_path": f"{n}.jpg", "cam2img": _floats(3, 3).tolist()} for n in range(6)},
            "instances": [{"bbox_3d": box, "bbox_label_3d": 3, "velocity": box[:2]} for box in _floats(35, 7).tolist()],
        }
        for index in range(number)
    ]
    (folder / "infos.pkl").write_bytes(pickle.dumps({"metainfo": {}, "data_list": frames}))


def tokens(number: int, folder: Path) -> None:
    samples = [{"input_ids": ids, "label": ids[0] % 2} for ids in RNG.integers(0, 30_000, (number, 128)).tolist()]
    (folder / "train.pkl").write_bytes(pickle.dumps(samples))


def edge_table(edges: int, folder: Path) -> None:
    rows = RNG.integers(0, edges // 10, (edges, 2)).tolist()
    (folder / "edges.csv").write_text("src,dst,weight\n" + "".join(f"{a},{b},0.5\n" for a, b in rows))


def ogb(nodes: int, folder: Path) -> None:
    """As ogbn-arxiv."""
    (folder / "raw").mkdir()
    tables = {
        "num-node-list": [nodes],
        "num-edge-list": [7 * nodes],
        "edge": RNG.integers(0, nodes, (7 * nodes, 2)),
        "node-label": RNG.integers(0, 40, nodes),
    }
    for name, values in tables.items():
        np.savetxt(folder / f"raw/{name}.csv.gz", values, "%d", ",")
    np.savetxt(folder / "raw/node-feat.csv.gz", _floats(nodes, 32), "%.6f", ",")


READERS: dict[str, Callable[[Path], object]] = {
    ".pt": lambda path: torch.load(path, weights_only=False),
    ".pkl": lambda path: pickle.loads(path.read_bytes()),
    ".npy": np.load,
    ".bin": lambda path: np.fromfile(path, "f4"),
    ".csv": lambda path: np.loadtxt(path, delimiter=",", skiprows=1),
    ".gz": lambda path: np.loadtxt(path, delimiter=","),
}


def load(folder: Path) -> None:
    for path in folder.rglob("*.*"):
        READERS[path.suffix](path)


def _seconds(work: Callable[[Any], object], value: Any) -> float:
    started = time.process_time()
    work(value)
    return time.process_time() - started


def memory() -> None:
    from torch_geometric.data import InMemoryDataset
    from torch_geometric.loader import DataLoader

    import envdoctor

    def go_through(items: Any) -> None:
        for _ in items:
            pass

    torch.set_num_threads(1)
    gc.disable()  # or one collection, over all that torch has made, lands in some row
    many, data_set = make_graphs(10_000, 30), InMemoryDataset()
    data_set._data, data_set.slices = InMemoryDataset.collate(many)
    for label in ("one graph, the first call", "one graph, again"):
        print(f"check_data, {label}\n    {_seconds(envdoctor.check_data, many[0]):.3f} s")
    for label, value in {
        "an InMemoryDataset of 10,000 graphs": data_set,
        "the same, shuffled, and so item by item": data_set.shuffle(),
        "a DataLoader of them, 32 a batch": DataLoader(many, 32),
        "10,000 images with their classes": torch.utils.data.TensorDataset(
            torch.rand(10_000, 3, 32, 32), torch.randint(10, (10_000,))
        ),
    }.items():
        plain = _seconds(go_through, copy.copy(value))  # a data set of PyG's keeps the items that it has made
        ours = _seconds(envdoctor.check_data, value)
        print(f"check_data, {label} | going through it\n    {ours:.2f} s | {plain:.2f} s  = {ours / plain:.2f}x")


if __name__ == "__main__":
    action, *arguments = sys.argv[1:]
    if action == "write":
        kind, size, folder = arguments
        Path(folder).mkdir()
        globals()[kind](int(size), Path(folder))
    elif action == "load":
        load(Path(arguments[0]))
    else:
        memory()
