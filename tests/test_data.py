"""envdoctor data, on files written by the real torch, NumPy and PyG."""

import os
import pickle
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.data.hypergraph_data import HyperGraphData

import envdoctor
from envdoctor.judge import KINDS
from envdoctor.probes.contracts import points
from envdoctor.probes.libraries.torchsparse import contracts as torchsparse
from envdoctor.probes.loading import files, formats

from .support import command
from .support.seeded import seeded
from .test_data_formats import judged

T = torch.tensor
NAN = float("nan")


def graph(nodes=3, last=0, **more):
    return Data(x=torch.ones(nodes, 4), edge_index=T([[0, 1, 2], [1, 2, last]]), **more)


def hetero(last=4):
    data = HeteroData()
    data["user"].x, data["item"].num_nodes = torch.ones(2, 3), 5
    data["user", "buys", "item"].edge_index = T([[0, 1], [3, last]])
    return data


class Bipartite(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return T([[len(self.x_s)], [len(self.x_t)]]) if key == "edge_index" else 0

    @property
    def num_nodes(self):
        return len(self.x_s)


def bipartite(last=4):
    return Bipartite(x_s=torch.ones(2, 3), x_t=torch.ones(5, 3), edge_index=T([[0, 1], [3, last]]))


def data_set(graphs):
    data, slices = InMemoryDataset.collate(graphs)
    return data.to_dict(), slices, type(data)


def whole_data_set(graphs):
    whole = InMemoryDataset()
    whole._data, whole.slices = InMemoryDataset.collate(graphs)
    return whole


class Unusual(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return T([[len(self.x)], [len(self.goods)]]) if key == "edge_index" else 0


def unusual(last=4):
    return Unusual(x=torch.ones(2, 3), goods=torch.ones(5, 3), edge_index=T([[0], [last]]))


def shuffled(batch):
    batch.edge_index = batch.edge_index.flip(1)
    return batch


def frames(*rows):
    return {
        "gt_boxes": T([[[1.0, 2, 3, 4, 2, 1, 0, 1], [0] * 8], [*rows, *[[0] * 8] * (2 - len(rows))]]),
        "num_class": 3,
    }


def sites(*rows, dtype=torch.int32):
    return {"coords": T(rows, dtype=dtype), "feats": torch.ones(len(rows), 1)}


def examined(value=None, name="file.pt", training=False, **options):
    if value is not None:
        torch.save(value, name, **options)
    return files.examine(name, training, None)


def problems(*args, **kwargs):
    answer = examined(*args, **kwargs)
    assert answer.recognised, answer
    assert all(problem.id in KINDS for problem in answer.problems)
    return [
        (problem.id.removeprefix("data-"), problem.severity, message)
        for problem in answer.problems
        for message in problem.messages
    ]


@pytest.fixture(autouse=True)
def _torchsparse_2_1(monkeypatch):
    monkeypatch.setattr(torchsparse, "installed_version", lambda: "2.1.0")


BATCH_FIRST = [(sample, 3 * n, 40 - n, n % 5) for sample in (0, 1) for n in range(20)]
BATCH_LAST = [(*row[1:], row[0]) for row in BATCH_FIRST]

# Each row: an invalid value, the finding, its words, and a valid look-alike.
CONTRACTS = [
    (graph(last=11), "edge-out-of-range", "edge_index[1, 2] is 11, but the graph has 3 nodes", graph(12, last=11, num_nodes=12)),
    (graph(last=-1), "edge-out-of-range", "is -1", Data(x=torch.ones(3, 1), edge_index=torch.empty(2, 0).long())),
    ([graph(), graph(last=3)], "edge-out-of-range", "graph 1: edge_index[1, 2] is 3", [graph(), graph(4, 3)]),
    (Batch.from_data_list([graph(), graph(last=4), graph(9)]), "edge-out-of-range", "graph 1: edge_index[1, 2] is 4, but the graph has 3 nodes", shuffled(Batch.from_data_list([graph(), graph(9)]))),
    (data_set([graph(9), graph(), graph(), graph(last=5)]), "edge-out-of-range", "graph 3: edge_index[1, 2] is 5", data_set([graph(9, 8), graph()])),
    (InMemoryDataset.collate([graph(4, num_nodes=4), graph(4, last=4, num_nodes=4)]), "edge-out-of-range", "graph 1: edge_index[1, 2] is 4, but the graph has 4", InMemoryDataset.collate([graph(4, last=3, num_nodes=4)] * 2)),
    (data_set([graph(last=3)]), "edge-out-of-range", "is 3", data_set([graph()])),
    ([*data_set([graph(), graph(last=3)])[:2], {"num_node_labels": 4}, Data], "edge-out-of-range", "graph 1: edge_index[1, 2] is 3", (*data_set([graph()] * 3)[:2], {"num_node_labels": 4}, Data)),
    (whole_data_set([graph(), graph(last=3)]), "edge-out-of-range", "graph 1: edge_index[1, 2] is 3", whole_data_set([graph()] * 3)),
    (graph(edge_label_index=T([[0], [3]])), "edge-out-of-range", "edge_label_index[1, 0] is 3", HyperGraphData(x=torch.ones(2, 1), edge_index=T([[0, 1], [0, 4]]))),
    (Data(pos=torch.ones(3, 3), face=T([[0], [1], [3]])), "edge-out-of-range", "face[2, 0] is 3", Data(pos=torch.ones(3, 3), face=T([[0], [1], [2]]))),
    ({np.str_("node_feat"): torch.ones(2, 1), np.str_("edge_index"): T([[0], [2]])}, "edge-out-of-range", "is 2", {"node_feat": torch.ones(3, 1), "edge_index": T([[0], [2]])}),
    (Batch.from_data_list([unusual(5), unusual()]), "edge-out-of-range", "graph 0: edge_index[1, 0] is 5, but the graph has 5 target", Batch.from_data_list([unusual()] * 3)),
    (hetero(5), "edge-out-of-range", "('user', 'buys', 'item'): edge_index[1, 1] is 5, but the graph has 5 target nodes", hetero()),
    (Batch.from_data_list([hetero(5), hetero()]), "edge-out-of-range", "graph 0: edge_index[1, 1] is 5", Batch.from_data_list([hetero()] * 2)),
    (data_set([hetero(), hetero(7)]), "edge-out-of-range", "graph 1: edge_index[1, 1] is 7", data_set([hetero()] * 2)),
    (bipartite(5), "edge-out-of-range", "5 target nodes", bipartite()),
    (Batch.from_data_list([bipartite(6), bipartite()]), "edge-out-of-range", "graph 0: edge_index[1, 1] is 6", Batch.from_data_list([bipartite()] * 3)),
    ({"train": Data(x=torch.ones(2, 1), edge_index=EdgeIndex([[0], [2]]))}, "edge-out-of-range", "train: edge_index[1, 0] is 2", {"train": graph()}),
    ({"x": torch.ones(3, 1), "edge_index": T([[0, 1], [1, 2], [2, 0]])}, "edge-shape", "transpose", graph()),
    ({"edge_index": T([[0.0], [1.0]])}, "index-type", "float32", {"edge_index": T([[0], [1]])}),
    (graph(batch=T([0, 0, 1])), "edge-crosses-graphs", "edge_index[:, 1] joins node 1 of graph 0 to node 2 of graph 1", graph(batch=T([0, 0, 0]))),
    ({"pos": torch.ones(3, 3), "batch": T([0, 1, 0])}, "batch-unsorted", "batch[2] is 0 after 1", {"x": torch.ones(3, 3), "batch": T([0, 1, 0]), "n_id": T([4, 5, 6])}),
    ({"pos": torch.ones(3, 3), "batch": T([0, 1])}, "batch-invalid", "3 items", {"pos": torch.ones(3, 3), "batch": T([0, 1, 1])}),
    ({"x": torch.ones(3, 3), "ptr": T([0, 2, 1, 3])}, "ptr-invalid", "ptr[2] is 1 after 2", {"x": torch.ones(3, 3), "ptr": T([0, 2, 2, 3])}),
    ({"src": torch.ones(2), "index": T([0, 4]), "dim_size": 4}, "index-out-of-range", "index[1] is 4", {"src": torch.ones(2), "index": T([0, 4])}),
    ({"points": T([[0, 1, 2], [0, NAN, 0], [1, 1, 1]])}, "not-finite", "points[1, 1] is nan", torch.ones(9, 3)),
    (Data(x=T([[1.0], [NAN], [NAN]])), "not-finite", "x[1, 0] is nan (2 of 3 rows", graph(y=T([NAN, 1.0, 2.0]))),
    (data_set([graph(), graph().update({"x": torch.full((3, 4), NAN)})]), "not-finite", "graph 1: x[0, 0] is nan", data_set([graph()] * 2)),
    ({"x": [1, NAN]}, "not-finite", "x[1] is nan", {"x": [1, 1e300]}),
    ({"x": T([[1, NAN]]).half()}, "not-finite", "x[0, 1] is nan", {"x": torch.ones(2, 2).half()}),
    (graph(edge_weight=T([1, float("inf"), 1])), "not-finite", "edge_weight[1] is inf", graph(edge_weight=torch.ones(3))),
    ({"x": T([[0, NAN]]).to_sparse()}, "not-finite", "stored values of x", {"x": torch.eye(2).to_sparse()}),
    *[({"x": x, "edge_index": T([[0], [99]])}, "edge-out-of-range", "has 3 nodes", {"x": x, "edge_index": T([[0], [2]])}) for x in (torch.eye(3).to_sparse(), torch.eye(3).to_sparse_csr(), scipy.sparse.eye(3, format="csr"), [[1.0], [2.0], [3.0]])],
    ({"num_nodes": 2, "edge_index": [[0, 1], [1, 2]]}, "edge-out-of-range", "edge_index[1, 1] is 2", {"num_nodes": 3, "edge_index": [[0, 1], [1, 2]]}),
    ({"node_features": np.ones((2, 1)), "edges": np.array([[0, 1], [1, 0], [1, 2]])}, "edge-out-of-range", "edges[2, 1] is 2", {"x": np.ones((2, 1)), "edges": np.array([0.5, 7.0])}),
    ({"adj_shape": T([1, 2]), "adj_indptr": T([0, 1]), "adj_indices": T([2]), "adj_data": T([1.0])}, "index-out-of-range", "adj_indices[0] is 2", {"shape": T([3, 1]), "indptr": T([0, 1]), "indices": T([2]), "data": T([1.0])}),
    ({"x": torch.ones(2, 3), "row": T([0]), "col": T([2])}, "edge-out-of-range", "col[0] is 2", {"pos": torch.ones(2, 3), "col": torch.ones(2, 3)}),
    ((Data(edge_index_dict={("a", "to", "a"): T([[0], [2]])}, num_nodes_dict={"a": 2}), None), "edge-out-of-range", "2 nodes", Data(edge_index_dict={("a", "to", "a"): T([[0], [2]])}, num_nodes_dict={"a": 3})),
    ({"_train": [graph(last=3)]}, "edge-out-of-range", "_train[0]: edge_index", {"_train": [graph()]}),
    *[({"label": label, "num_classes": 3}, "label-out-of-range", "is 99", {"label": 2, "x": 7, "y": 99, "num_classes": 3}) for label in (99, np.int64(99), [0, 99])],
    (graph(12, num_nodes=10), "num-nodes", "num_nodes is 10, but x has 12 rows", Data(x=torch.ones(7, 3, 1), num_nodes=3)),
    (graph(num_nodes=4), "num-nodes", "num_nodes is 4, but x has 3 rows", graph(num_nodes=3)),
    (Batch.from_data_list([graph(num_nodes=3), graph(4, num_nodes=3)]), "num-nodes", "graph 1: num_nodes is 3, but x has 4 rows", Batch.from_data_list([graph(num_nodes=3), graph(4, num_nodes=4)])),
    (data_set([graph(num_nodes=3), graph(4, num_nodes=3)]), "num-nodes", "graph 1: num_nodes is 3", data_set([graph(num_nodes=3)] * 2)),
    (graph(9, train_mask=torch.ones(8).bool()), "length-mismatch", "train_mask has 8 rows, but x has 9", graph(9, train_mask=torch.ones(3).bool())),
    (graph(9, y=torch.zeros(8).long(), train_mask=torch.ones(9).bool()), "length-mismatch", "y has 8 rows", graph(9, y=torch.zeros(8))),
    (data_set([graph(n, y=torch.zeros(min(n, 5))) for n in (4, 5, 6)]), "length-mismatch", "graph 2: y has 5 rows, but the graph has 6 nodes", data_set([graph(n, y=torch.zeros(4)) for n in (4, 4, 6)])),
    (graph(9, test_mask=torch.ones(8).bool()), "length-mismatch", "test_mask has 8", graph(9, test_mask=torch.ones(8).bool(), slow_node_mask=torch.arange(9) > 7)),
    (graph(train_idx=T([0, 3])), "split-out-of-range", "train_idx[1] is 3, but there are 3 nodes", Data(num_nodes=2, edge_index=T([[0, 1, 1], [1, 0, 1]]), y=torch.ones(3), train_idx=T([2]))),
    ({"coord": np.ones((5, 3)), "semantic_gt20": np.full(5, 20)}, "label-out-of-range", "there are 20 classes", {"coord": np.ones((5, 3)), "semantic_gt20": np.full(5, -1)}),
    ({"coord": np.ones((5, 3)), "offset": T([2, 4])}, "ptr-invalid", "from 0 to 5", {"coord": np.ones((5, 3)), "offset": T([2, 5])}),
    ({"gt_boxes_upright_depth": -np.ones((1, 6))}, "box-size", "[0, 3] is -1", {"dimensions": -np.ones((1, 3)), "location": -np.ones((1, 3)), "rotation_y": np.ones(1)}),
    ({"dimensions": np.array([[1.0, 0, 1]]), "location": np.ones((1, 3)), "rotation_y": np.ones(1)}, "box-size", "[0, 4] is 0", {"gt_boxes_upright_depth": np.ones((1, 6))}),
    ({"edge_index_dict": {("a", "to", "b"): np.array([[0], [2]])}, "num_nodes_dict": {"a": 5, "b": 2}}, "edge-out-of-range", "2 target nodes", {"edge_index_dict": {("a", "to", "b"): np.array([[2], [0]])}, "num_nodes_dict": {"a": 5, "b": 2}, "node_feat_dict": None}),
    ({"points": torch.ones(0, 4)}, "empty", "no point", {"points": torch.ones(1, 4)}),
    (data_set([Data(pos=torch.ones(n, 3)) for n in (2, 0, 2)]), "empty", "graph 1 has no point", data_set([Data(pos=torch.ones(2, 3))] * 2)),
    (sites((0, 1, 2, 3), dtype=torch.int64), "sites-type", "int64", sites((0, 1, 2, 3))),
    (sites((0, 1, -2, 3)), "sites-out-of-range", "coords[0, 2] is -2", sites((0, 0, 0, 0))),
    (sites((0, 1, 2, 3), (0, 2, 2, 3), (0, 1, 2, 3)), "sites-repeated", "coords[0] and coords[2]", sites((0, 1, 2, 3), (1, 1, 2, 3))),
    (sites(*BATCH_LAST), "batch-column", "torchsparse 2.1.0 reads the batch index from the first column", sites(*BATCH_FIRST)),
    (sites(*BATCH_LAST[:20]), "batch-column", "(1 sample)", sites(*[(*row[:3], 0) for row in BATCH_FIRST])),
    ({"indices": T([[0, 4, 0, 0]]).int(), "spatial_shape": [4, 4, 4], "batch_size": 1}, "sites-out-of-range", "indices[0, 1] is 4", {"voxel_coords": T([[0.0, 4, 0, 0]])}),
    (frames() | {"training": True}, "frame-without-boxes", "frame 1: gt_boxes is all zero", frames([5.0, 5, 0, 1, 1, 1, 0, 3]) | {"training": True}),
    (frames([5.0, 5, 0, 1, 0, 1, 0, 1]), "box-size", "gt_boxes[1, 0, 4] is 0", {"gt_boxes": T([[-5.0, 0, 0, 1, 1, 1, -3, NAN, NAN]])}),
    (frames([5.0, 5, 0, 1, 1, 1, 0, 4]), "label-out-of-range", "is 4, but classes run from 1 to 3", frames([5.0, 5, 0, 1, 1, 1, 0, 3])),
    ({"logits": torch.ones(2, 3), "target": T([0, 3])}, "label-out-of-range", "target[1] is 3, but there are 3 classes", {"logits": torch.ones(2, 3), "target": T([2, -100])}),
    ({"ids": T([[1, 9]]), "num_embeddings": 9}, "embedding-out-of-range", "ids[0, 1] is 9", {"ids": T([[1, 8]]), "num_embeddings": 9}),
]  # fmt: skip


def database(size):
    Path("car.bin").write_bytes(bytes(size))
    return examined({"Car": [{"path": "car.bin", "num_points_in_gt": 2}]}).problems


def unreadable(size):
    torch.save(graph(), "whole.pt")
    Path("part.pt").write_bytes(Path("whole.pt").read_bytes()[:size])
    return judged("whole.pt", "part.pt").findings


def scan(size):
    os.makedirs("velodyne", exist_ok=True)
    Path("velodyne/a.bin").write_bytes(np.ones(400, "f4").tobytes()[:size])
    return examined(name="velodyne/a.bin").problems


def infos(second):
    os.makedirs("points", exist_ok=True)
    Path("points/a.bin").touch()
    return examined({"data_list": [{"lidar_points": {"lidar_path": name}} for name in ("a.bin", second)]}).problems


def folder(images):
    os.mkdir(str(images))
    for number in range(images):
        Path(f"{images}/{number}.png").touch()
    torch.save(graph(), f"{images}/file.pt")
    return judged(str(images)).findings


class Graphs(torch.utils.data.Dataset):
    def __init__(self, stored):
        self.graphs = [graph()] * stored

    def __len__(self):
        return 3

    def __getitem__(self, number):
        return self.graphs[number]


# What one saved value cannot show. Each row: the finding, a check, and an invalid and a valid argument for it.
OTHER_CONTRACTS = [
    ("data-points-shape", lambda cloud: points.three_columns("points", cloud), torch.ones(9, 4), torch.ones(9, 3)),
    ("data-sites-vanished", lambda left: points.vanished(torch.ones(5, 4), torch.ones(left, 4)), 0, 1),
    ("data-database-file", database, 30, 32),
    ("data-unreadable", unreadable, 100, None),
    ("data-scan-layout", scan, 1596, 1600),
    ("data-file-missing", infos, "b.bin", "a.bin"),
    ("data-mostly-unread", folder, 2, 1),
    ("data-item-raised", lambda stored: envdoctor.check_data(Graphs(stored)).findings, 2, 3),
    ("data-split-overlap", lambda test: examined(graph(train_idx=T([0, 1]), test_idx=T([test]))).problems, 1, 2),
    ("data-split-overlap", lambda test: examined(graph(train_mask=T([0, 1, 1]).bool(), test_mask=T([1, test, 0]).bool())).problems, 1, 0),
]  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "check", "invalid", "valid"), OTHER_CONTRACTS, ids=[row[0] for row in OTHER_CONTRACTS]
)
def test_the_other_contracts(kind, check, invalid, valid):
    assert [problem.id for problem in check(invalid)] == [kind]
    assert list(check(valid)) == []


@pytest.mark.parametrize(("invalid", "kind", "words", "valid"), CONTRACTS, ids=[row[1] for row in CONTRACTS])
def test_each_contract(invalid, kind, words, valid):
    ((found, severity, message),) = problems(invalid)
    assert (found, severity) == (kind, "error")
    assert words in message
    assert problems(valid) == []


@pytest.mark.parametrize(
    "value",
    [
        frames(),
        graph(y=T([0, -1, 1])),
        graph(edge_attr=torch.ones(6, 1)),
        graph(edge_weight=torch.ones(6)),
        graph(9, y=torch.zeros(8).long()),
        graph(9, y=torch.arange(4)),
        graph(9, y=torch.zeros(8, 1)),
        {"points": torch.ones(9, 3), "labels": torch.arange(8)},
        graph(last=11, num_nodes=12),
        {"edge_index": T([[0], [1]]).int()},
        # Guesses from a shape.
        (torch.ones(3, 4), T([[0, 3], [1, 2]])),
        T([[0, 1, 2, 3], [0, NAN, 0, 0]]),
        torch.ones(500, 4).int(),
    ],
)
def test_legal_but_suspect_is_a_warning(value):
    assert [severity for _, severity, _ in problems(value)] == ["warning"]


@pytest.mark.parametrize("y", [T(1), T([2]), torch.ones(1, 19), torch.ones(19), T([0, 1] * 20), torch.arange(3)])
def test_targets_for_a_whole_graph_or_its_edges_are_quiet(y):
    assert problems(graph(9, y=y)) == []


def test_a_weak_guess_gives_no_error():
    assert problems((torch.ones(4, 4), T([[0, 3], [1, 2]]), torch.ones(2, 6))) == []
    assert examined((torch.ones(2, 10), torch.full((2, 128), 99))).problems == []
    assert examined(T([3.0, 1.0]), "batch_loss.pt").problems == []
    assert problems({"x": torch.ones(2, 9, 4), "edge_index": T([[0], [8]])})[0][1] == "warning"


def test_every_pickle_in_a_file_is_read():
    Path("file.pt").write_bytes(pickle.dumps(graph()) + pickle.dumps(graph(last=3)))
    assert problems()[0][2].startswith("graph 1")


def test_the_side_of_the_batch_column_follows_the_installed_version(monkeypatch):
    monkeypatch.setattr(torchsparse, "installed_version", lambda: "1.4.0")
    assert problems(sites(*BATCH_LAST, (-1, 0, 0, 1))) == []
    assert problems(sites(*BATCH_FIRST))[0][0] == "batch-column"


def test_a_saved_sparse_tensor_loads_without_its_library(monkeypatch):
    module = types.ModuleType("torchsparse_stand_in")
    module.SparseTensor = type("SparseTensor", (), {"__module__": module.__name__})
    tensor = module.SparseTensor()
    vars(tensor).update(sites(*BATCH_LAST), stride=(1, 1, 1), spatial_range=None)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        torch.save({"lidar": tensor}, "file.pt")
    monkeypatch.setattr(torchsparse, "installed_version", lambda: None)
    assert problems()[0][0] == "batch-column"


def plain_pickle(protocol):
    return lambda value, name: Path(name).write_bytes(pickle.dumps(value, protocol))


def legacy(value, name):
    torch.save(value, name, _use_new_zipfile_serialization=False)


@pytest.mark.parametrize("save", [torch.save, legacy, plain_pickle(2), plain_pickle(5)])
def test_every_container_loads_what_was_saved_even_from_a_gpu(save, monkeypatch):
    grid = torch.arange(24.0).view(4, 6)
    tensors = [
        grid,
        grid.t()[1:, ::2],
        grid.half(),
        grid.bfloat16(),
        grid > 3,
        torch.nn.Parameter(grid),
        T(3),
        torch.ones(0, 3),
    ]
    arrays = [np.arange(6, dtype=kind).reshape(2, 3, order=order) for kind in ("f4", ">i8", "u2") for order in "CF"]
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:3")
    save({"tensors": tensors, "arrays": arrays, "scalar": np.int64(7), "data": graph()}, "file")
    assert b"cuda:3" in Path("file").read_bytes()
    loaded = formats.load("file")
    assert all(
        torch.equal(ours, theirs) and ours.dtype == theirs.dtype
        for ours, theirs in zip(loaded["tensors"], tensors, strict=True)
    )
    assert [array.tolist() for array in loaded["arrays"]] == [array.tolist() for array in arrays]
    assert (loaded["scalar"], loaded["data"]._store._mapping["edge_index"].tolist()) == (7, graph().edge_index.tolist())


def test_numpy_files():
    fields = {"x": np.ones((3, 2), "f4"), "edge_index": np.array([[0, 3], [1, 2]], ">i8"), "names": np.array(["a"])}
    np.savez("a.npz", **fields)
    np.savez_compressed("b.npz", **fields)
    np.save("c.npy", np.array(fields, dtype=object))
    np.save("edge_index.npy", np.asfortranarray([[0, -3], [1, 2]]))
    for name in ("a.npz", "b.npz", "c.npy", "edge_index.npy"):
        assert "edge_index[0, 1] is" in problems(name=name)[0][2]


def object_array(value, name):
    with open(name, "wb") as file:
        np.save(file, np.array(value, dtype=object))


class Payload:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        legacy,
        plain_pickle(2),
        object_array,
    ],
)
def test_loading_runs_no_code(save):
    direct = Payload(os.mkdir, ("ran",))
    legacy(direct, "inner")
    nested = Payload(torch.storage._load_from_bytes, (Path("inner").read_bytes(),))
    indirect = Payload(torch._tensor._rebuild_from_type_v2, (os.mkdir, torch.Tensor, ("ran",), {}))
    save(
        {"a": direct, "b": nested, "c": indirect, "d": Payload(eval, ("open('ran', 'w')",)), "graph": graph(last=3)},
        "file.pt",
    )
    assert problems()[0][0] == "edge-out-of-range"
    assert not os.path.exists("ran")


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_refused():
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save("file.pt")
    assert "TorchScript" in examined().reason


@pytest.mark.parametrize("save", [torch.save, legacy, plain_pickle(4)])
def test_a_file_cut_short_is_never_taken_for_whole(save):
    save(graph(300), "whole")
    content = Path("whole").read_bytes()
    for length in range(0, len(content) - 1, 397):
        Path("file.pt").write_bytes(content[:length])
        assert examined().reason


@settings(seeded, max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(1, 5), st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=4)),
        min_size=2,
        max_size=5,
    )
)
def test_a_data_set_is_faulted_exactly_where_pyg_faults_a_graph(tmp_path_factory, specs):
    graphs = [Data(x=torch.ones(nodes, 1), edge_index=T(edges).t()) for nodes, edges in specs]
    bad = [f"graph {number}" for number, data in enumerate(graphs) if data.edge_index.max() >= data.num_nodes]
    found = problems(data_set(graphs), str(tmp_path_factory.getbasetemp() / "set.pt"))
    assert [message.partition(":")[0] for _, _, message in found][:3] == bad[:3]


def test_the_pyg_failure_from_one_command_that_runs_nothing_in_the_current_folder():
    """Each graph holds one node, and its edges use the numbers of the whole data set."""
    os.makedirs("set/processed")
    InMemoryDataset.save(
        [Data(x=torch.ones(1, 8), edge_index=T([[n], [n + 1]])) for n in range(9)], "set/processed/data.pt"
    )
    torch.save("None", "set/processed/pre_transform.pt")
    for name in ("tqdm", "numpy", "torch", "h5py"):
        Path(f"{name}.py").write_text("open('ran', 'w')")
    result = command.report("data", "set")
    assert (result.code, result.ids, Path("ran").exists()) == (1, ["data-edge-out-of-range"], False)
    assert result.json["findings"][0]["summary"] == "graph 0: edge_index[1, 0] is 1, but the graph has 1 node."
    assert "9 of 9 graphs" in result.text and result.json["inputs"][0]["recognised"] == [
        "9 sets of features",
        "9 edge lists",
    ]


@pytest.mark.slow
def test_an_openpcdet_folder_from_one_command():
    os.makedirs("kitti/gt_database")
    infos = []
    for number, (listed, written) in enumerate([(30, 30), (12, 12), (0, 0), (20, 9), (8, None)]):
        path = f"gt_database/000001_Car_{number}.bin"
        infos.append(
            {
                "name": np.str_("Car"),
                "path": path,
                "gt_idx": number,
                "box3d_lidar": np.ones(7),
                "num_points_in_gt": np.int64(listed),
            }
        )
        if written is not None:
            np.ones((written, 4), np.float32).tofile(f"kitti/{path}")
    plain_pickle(4)({"Car": infos}, "kitti/kitti_dbinfos_train.pkl")
    plain_pickle(4)({"gt_boxes": frames()["gt_boxes"].numpy()}, "kitti/batch.pkl")
    result = command.report("data", "--training", "kitti")
    assert sorted(result.ids) == ["data-database-file", "data-frame-without-boxes"]
    assert (
        "Car_4.bin is missing" in result.text
        and "Car_3.bin is cut short: 144 bytes" in result.text
        and "Car_2" not in str(result.json["findings"])
    )
    plain_pickle(4)({"Car": infos[:3]}, "kitti/kitti_dbinfos_train.pkl")
    assert command.report("data", "kitti/gt_database").verdict == "pass"


@pytest.mark.slow
def test_recognising_nothing_is_no_pass_and_one_bad_file_stops_nothing():
    torch.save({"weight": torch.ones(3, 5)}, "model.pt")
    torch.save(graph(), "graph.pt")
    Path("cut.pt").write_bytes(Path("graph.pt").read_bytes()[:500])
    assert command.report("data", "model.pt").ids == ["data-not-recognised"]
    result = command.report("data", ".")
    assert (result.ids, [each["recognised"] for each in result.json["inputs"]]) == (
        ["data-unreadable"],
        [[], ["1 set of features", "1 edge list"], []],
    )
    assert command.run("data", "cut.pt").returncode == command.run("data", "none.pt").returncode == 2


@pytest.mark.slow
def test_nothing_in_the_current_folder_runs_when_a_search_path_has_it():
    torch.save(graph(), "graph.pt")
    Path("tqdm.py").write_text("open('ran', 'w')")
    assert command.report("data", ".", env={"PYTHONPATH": ":/nowhere"}).verdict == "pass"
    Path("typer.py").write_text("open('ran', 'w')")
    assert command.run("data", ".", command=[sys.executable, "-m", "envdoctor"]).returncode == 0
    assert not Path("ran").exists()
