"""The formats and folder layouts that `data` reads. Each format's own library writes the files."""

import gzip
import os
import pickle
import sys
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import plyfile
import pytest
import torch
from safetensors.torch import save_file

from envdoctor.inputs import tally
from envdoctor.inputs.files import find
from envdoctor.probes.loading import files, formats, limits
from envdoctor.report import outputs

T = torch.tensor


def judged(*paths, classes=None):
    """As the command does, but in this process."""
    found = find(list(paths))
    results = tally.Tally(list(paths), several=True)
    for file in found:
        if file.kind == "to read":
            results.add_contents(file, files.examine(file.path, False, classes))
        else:
            results.add_unopened(file)
    return results.judged(interrupted=False)


def said(*paths, **options):
    findings = judged(*paths, **options).findings
    return "\n".join(f"{each.severity}: {line}" for each in findings for line in (each.summary, *each.evidence))


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        content = gzip.compress(content.encode()) if path.endswith(".gz") else content.encode()
    if isinstance(content, bytes):
        Path(path).write_bytes(content)
    elif path.endswith(".npy"):
        np.save(path, content)
    elif path.endswith(".npz"):
        np.savez_compressed(path, **content)
    elif path.endswith(".pt"):
        torch.save(content, path)
    else:
        Path(path).write_bytes(pickle.dumps(content) if path.endswith(".pkl") else bytes(content))


def cloud(points, width=4):
    return np.random.default_rng(points).uniform(-50, 50, (points, width)).astype("f4")


def test_safetensors():
    kinds = (
        torch.float64,
        torch.float32,
        torch.float16,
        torch.bfloat16,
        torch.int64,
        torch.int8,
        torch.uint16,
        torch.bool,
    )
    saved = {str(kind): torch.arange(6).view(2, 3).to(kind) for kind in kinds} | {
        "none": torch.ones(0, 2),
        "one": T(1.5),
    }
    save_file(saved, "a.safetensors", metadata={"format": "pt"})
    loaded = formats.load("a.safetensors")
    assert {name: value.tolist() for name, value in loaded.items()} == {
        name: value.tolist() for name, value in saved.items()
    }
    write("b.safetensors", Path("a.safetensors").read_bytes()[:-1])
    assert "cut short" in said("b.safetensors")


def write_ply(name, faces, **options):
    vertices = np.zeros(4, [("red", "u1"), ("x", "f4"), ("y", "f8"), ("z", "f4"), ("label", "u2")])
    vertices["x"], vertices["y"], vertices["label"] = [1, 2, 3, 4], -0.5, 40_000
    rows = np.array([(face, 7) for face in faces], [("vertex_indices", "O"), ("material", "i2")])
    elements = [plyfile.PlyElement.describe(vertices, "vertex"), plyfile.PlyElement.describe(rows, "face")]
    plyfile.PlyData(elements, comments=["made before end_header"], **options).write(name)


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
@pytest.mark.parametrize("faces", [[[0, 1, 2], [1, 2, 3]], [[0, 1, 2], [0, 1, 2, 3]], [[0, 1, 2, 3], [1, 2, 3]]])
def test_ply(options, faces):
    write_ply("a.ply", faces, **options)
    loaded = formats.load("a.ply")
    assert loaded["pos"].tolist() == [[x, -0.5, 0] for x in (1, 2, 3, 4)]
    assert (loaded["face"].flatten().tolist(), loaded["label"].tolist()) == ([*faces[0], *faces[1]], [40_000] * 4)
    assert judged("a.ply").verdict == "pass"
    write("cut.ply", Path("a.ply").read_bytes()[:-4])
    assert "cut short" in said("cut.ply")
    write_ply("bad.ply", [*faces, [0, 1, 4]], **options)
    assert "is 4, but there are 4 nodes" in said("bad.ply")


def test_a_ply_with_windows_line_ends():
    write_ply("a.ply", [[0, 1, 2]], text=True)
    write("b.ply", Path("a.ply").read_bytes().replace(b"\n", b"\r\n"))
    assert formats.load("b.ply")["pos"].tolist() == formats.load("a.ply")["pos"].tolist()


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"dtype": ">f8"}])
def test_hdf5(options, monkeypatch):
    clouds = cloud(20, 3).reshape(2, 10, 3)
    with h5py.File("a.h5", "w") as file:
        group = file.create_group("train")
        group.create_dataset("data", data=clouds, **options)
        group["label"], group["names"], group["itself"] = [[0], [40]], ["a", "b"], group
        group["elsewhere"] = h5py.ExternalLink("other.h5", "/")
    assert formats.load("a.h5")["train"]["data"].tolist() == clouds.tolist()
    assert judged("a.h5", classes=41).verdict == "pass"
    assert "train: label[1, 0] is 40" in said("a.h5", classes=40)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert judged("a.h5").verdict == "incomplete" and "takes h5py" in said("a.h5")


@pytest.mark.parametrize(
    "save", [np.savez, np.savez_compressed, lambda file, **fields: torch.save({"x": T(fields["x"])}, file)]
)
def test_a_changed_byte_in_an_archive_is_an_error(save):
    with open("a.npz", "wb") as file:
        save(file, x=cloud(1000))
    content = bytearray(Path("a.npz").read_bytes())
    assert judged("a.npz").verdict == "pass"
    content[len(content) // 2] ^= 1
    Path("a.npz").write_bytes(content)
    assert judged("a.npz").verdict == "fail" and "checksum" in said("a.npz")


def test_a_torch_file_saved_with_no_checksums_is_sound():
    torch.serialization.set_crc32_options(False)
    try:
        write("a.pt", {"x": torch.ones(3, 1)})
    finally:
        torch.serialization.set_crc32_options(True)
    assert not any(entry.CRC for entry in zipfile.ZipFile("a.pt").infolist()) and judged("a.pt").verdict == "pass"


@pytest.mark.parametrize("name", ["a.pkl.gz", "a.pkl", "a.pt.gz", "edge_index.npy.gz"])
def test_a_gzipped_file(name, monkeypatch):
    edges, plain = T([[0], [3]]), name.removesuffix(".gz")
    write(f"plain/{plain}", edges if "npy" in name else {"x": cloud(3), "edge_index": edges})
    write("plain/x.npy", cloud(3))
    for source, target in ((plain, name), ("x.npy", "x.npy.gz")):
        write(target, gzip.compress(Path("plain", source).read_bytes()))
    assert "edge_index[1, 0] is 3, but the graph has 3 nodes" in said(name)
    write(f"cut/{name}", Path(name).read_bytes()[:-9])
    assert "cut short" in said(f"cut/{name}")
    monkeypatch.setattr(limits, "MOST_UNPACKED", 100)
    assert "unpacks to over" in said(name)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x80\x02cjoblib.numpy_pickle\nNumpyArrayWrapper\n)\x81}b\x0a\xff", "joblib's format"),
        (zlib.compress(pickle.dumps([])), "it is compressed"),
        (b"\x80\x02cdill._dill\n_create_type\n)R)\x81.", "as dill and cloudpickle do"),
    ],
)
def test_another_librarys_pickle_is_unsupported_and_not_damaged(content, words):
    write("a.pkl", content)
    assert judged("a.pkl").verdict == "incomplete" and words in said("a.pkl")


def test_edges_stored_as_pairs_are_still_checked():
    write("a.npz", {"x": cloud(3), "edge_index": np.array([[0, 1], [1, 2], [2, 3]])})
    assert "error: a.npz: edge_index[1, 2] is 3" in said("a.npz") and "warning: a.npz: edge_index has" in said("a.npz")


LIT = np.c_[cloud(99, 3), np.ones(99, "f4")]
KITTI = {f"velodyne/00000{n}.bin": cloud(101 + 2 * n) for n in range(4)} | {"labels/000000.label": np.zeros(101, "u4")}
WAYMO = {f"velodyne/{n}.bin": np.c_[cloud(101 + 2 * n, 5), np.full(101 + 2 * n, 1e15, "f4")] for n in range(4)}
NUSCENES = {"samples/LIDAR_TOP/a.pcd.bin": cloud(101, 5)}
SCENE = {"room/coord.npy": cloud(9, 3), "room/color.npy": cloud(9, 3), "room/segment20.npy": np.full((9, 1), -1)}
ARRAYS = {"x.npy": cloud(3), "edge_index.npy": np.array([[0], [2]]), "train_idx.npy": np.array([2])}


def infos(label=1, size=1.0):
    instances = [{"bbox_3d": [0, 0, 0, 1, size, 1], "bbox_label_3d": label}, {"bbox_3d": [-1] * 6, "bbox_label_3d": -1}]
    frame = {"lidar_points": {"lidar_path": "a.bin"}, "instances": instances}
    return {"metainfo": {"categories": {"bed": 0, "sofa": 1}}, "data_list": [frame, {"lidar_points": {}}]}


MMDET3D = {"infos.pkl": infos(), "points/a.bin": cloud(9, 6), "semantic_mask/a.bin": np.zeros(9, "i8")}
OGB = {
    "raw/num-node-list.csv.gz": "3\n2\n", "raw/num-edge-list.csv.gz": "1\n2\n", "raw/edge.csv.gz": "0,2\n0,1\n1,0\n",
    "raw/node-feat.csv.gz": "1,.5\n" * 5, "raw/edge-feat.csv.gz": "1\n" * 3, "raw/graph-label.csv.gz": "1,\n,0\n",
    "split/scaffold/train.csv.gz": "1\n",
}  # fmt: skip
OGB_TYPED = {
    "raw/num-node-dict.csv.gz": "author,paper\n2,3\n", "raw/relations/author___writes___paper/edge.csv.gz": "1,2\n",
    "raw/relations/author___writes___paper/num-edge-list.csv.gz": "1\n", "raw/node-feat/paper/node-feat.csv.gz": "1\n" * 3,
    "split/time/paper/train.csv.gz": "2\n",
}  # fmt: skip
GRAPHS = {
    "edge_index": np.array([[0, 0], [2, 1]]),
    "num_nodes_list": [3, 2],
    "num_edges_list": [1, 1],
    "node_feat": cloud(5),
}
OGB_BINARY = {
    "raw/data.npz": GRAPHS,
    "raw/node-label.npz": {"node_label": np.full(5, np.nan)},
    "split/a/train.pt": {"edge": T([[0, 4]])},
}
OGB_TYPED_BINARY = {
    "raw/num_nodes_dict.npz": {"a": [2], "b": [3]}, "raw/num_edges_dict.npz": {"a___to___b": [1]},
    "raw/edge_index_dict.npz": {"a___to___b": [[1], [2]]}, "split/a/split_dict.pt": {"train": {"a": T([1])}},
}  # fmt: skip

# Each row: a sound folder, a file that spoils it, that file's content, and the words of the finding.
LAYOUTS = [
    (KITTI, "velodyne/000001.bin", cloud(9) * np.float32([1, 1, 1, np.nan]), "error: d/velodyne/000001.bin: points[0, 3] is nan"),
    (KITTI, "velodyne/000001.bin", b"", "error: d/velodyne/000001.bin: the scan is an empty file"),
    (KITTI, "velodyne/000001.bin", cloud(101).tobytes()[:-8], "error: d/velodyne/000001.bin: the scan is cut short"),
    (KITTI, "velodyne/000001.bin", np.random.default_rng(0).random((99, 4)), "warning: d/velodyne/000001.bin: read as float32"),
    (KITTI, "labels/000000.label", np.zeros(100, "u4"), "100 labels, but the scan has 101 points"),
    ({"000000.bin": b"\x80\x02\x00\x40" * 4}, "000000.bin", cloud(9).tobytes()[:-1], "error: d/000000.bin: the scan is cut short"),
    ({"a.bin": LIT}, "a.bin", np.r_[LIT, np.full((1, 4), np.inf, "f4")], "warning: d/a.bin: points[99, 0] is inf"),
    ({"points/a.npy": cloud(9)}, "points/a.npy", cloud(9) * np.nan, "error: d/points/a.npy: points[0, 0] is nan"),
    (WAYMO, "velodyne/0.bin", cloud(100), "whole points of 6"),
    (NUSCENES, "samples/LIDAR_TOP/a.pcd.bin", cloud(101), "whole points of 5"),
    (SCENE, "room/segment20.npy", np.full(9, 20), "there are 20 classes"),
    (SCENE, "room/color.npy", cloud(8, 3), "color has 8 rows, but coord has 9"),
    (ARRAYS, "edge_index.npy", np.array([[0], [3]]), "edge_index[1, 0] is 3, but the graph has 3 nodes"),
    ({"data.npy": cloud(3, 3)}, "data.npy", cloud(3, 3) * np.nan, "warning: d/data.npy: points[0, 0] is nan"),
    ({"raw/data.npz": {"x": cloud(3)}, "split/a/train.pt": {"x": torch.ones(1)}}, "split/a/train.pt", {"x": T([np.nan])}, "x[0] is nan"),
    (ARRAYS, "train_idx.npy", np.array([3]), "train_idx[0] is 3"),
    ({"a.csv": "\ufeffSource,Target,kind\r\n0,1,a\r\n"}, "a.csv", "src,dst\n1,2\n2,-1\n", "line 3: dst is -1"),
    (MMDET3D, "infos.pkl", infos(label=2), "frame 0: instances[0] has the label 2, but there are 2 classes"),
    (MMDET3D, "infos.pkl", infos(size=0.0), "frame 0: bbox_3d[0, 4] is 0"),
    (MMDET3D, "semantic_mask/a.bin", np.zeros(8, "i8"), "8 labels, but the scan has 9 points"),
    (OGB, "raw/edge.csv.gz", "0,2\n0,1\n1,2\n", "graph 1: edge_index[1, 1] is 2, but the graph has 2 nodes"),
    (OGB, "raw/edge.csv.gz", "0,2\n", "the edge list has 1 row, but the counts give 3 edges"),
    (OGB, "raw/edge.csv.gz", gzip.compress(b"0,2\n0,1\n1,0\n")[:-9], "cut short"),
    (OGB, "raw/node-feat.csv.gz", "1,1\n" * 4 + "1,\n", "row 4, column 1 is ''"),
    (OGB, "raw/graph-label.csv.gz", "1\n", "has 1 row, but the counts give 2 graphs"),
    (OGB, "split/scaffold/train.csv.gz", "2\n", "train[0] is 2, but there are 2 graphs"),
    (OGB_TYPED, "raw/relations/author___writes___paper/edge.csv.gz", "2,1\n", "has 2 source nodes"),
    (OGB_TYPED, "raw/node-feat/paper/node-feat.csv.gz", "1\n" * 2, "the counts give 3 nodes"),
    (OGB_TYPED, "split/time/paper/train.csv.gz", "3\n", "there are 3 nodes"),
    (OGB_BINARY, "raw/data.npz", GRAPHS | {"edge_index": np.array([[0, 0], [2, 2]])}, "graph 1: edge_index[1, 0] is 2"),
    (OGB_BINARY, "raw/node-label.npz", {"node_label": np.zeros(4)}, "the counts give 5 nodes"),
    (OGB_BINARY, "split/a/train.pt", {"edge": T([[0, 5]])}, "train.edge[0, 1] is 5"),
    (OGB_TYPED_BINARY, "raw/edge_index_dict.npz", {"a___to___b": [[2], [2]]}, "has 2 source nodes"),
    (OGB_TYPED_BINARY, "split/a/split_dict.pt", {"train": {"a": T([2])}}, "train.a[0] is 2"),
]  # fmt: skip


@pytest.mark.parametrize(("sound", "name", "spoiled", "words"), LAYOUTS, ids=[row[1] for row in LAYOUTS])
def test_each_layout(sound, name, spoiled, words):
    for path, content in sound.items():
        write(f"d/{path}", content)
    assert (said("d"), {file.state for file in judged("d").inputs}) == ("", {"checked"})
    write(f"d/{name}", spoiled)
    assert words in said("d")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("src;dst\r0;1\r1;{}\r", 3),
        ("# Src\tDst\n0\t1\n1\t{}", 3),
        ('"src", "dst"\n"0", "1"\n"1", "{}"\n', 3),
        ('name,src,dst\n"a,-1,-1,b",0,1\nc,1,{}\n', 3),
        (",src,dst\n0,0.0,1.0\n1,1.0,{}.0\n", 3),
        ("Roads,\n\nsrc,dst\n0,1\n,\n1,{}\n\n,\n", 6),
    ],
)
def test_an_edge_list_as_people_save_it(text, line):
    write("a.csv", text.format(2))
    assert judged("a.csv").verdict == "pass"
    write("a.csv", text.format(-2))
    assert f"line {line}: dst is -2" in said("a.csv")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("src,dst\n0,1\n1,\n", "line 3 has no dst"),
        ("src,dst\n0,1\n".encode("utf-16"), "save it as UTF-8"),
        ("source,target\n1,-1\n2,0.5\n", "nothing in it has a known name"),
        ("source,target\nann,bob\n", "nothing in it has a known name"),
    ],
)
def test_an_edge_list_that_is_not_all_ids(content, words):
    write("d/a.csv", content)
    assert words in said("d/a.csv", "d")


def test_an_output_never_replaces_a_text_file_that_is_read():
    write("d/edges.csv", "src,dst\n0,1\n")
    with pytest.raises(ValueError, match="would overwrite an input"):
        outputs.choose("d/edges.csv", "text", None, ["d"])


def test_every_file_is_accounted_for():
    for path, content in {
        "d/README.md": "", "d/a.png": "", "d/weights.bin": cloud(99), "d/cut.pt": None, "d/tokens.bin": np.arange(120, dtype="u2"), "d/a.parquet": "PAR1",
        "d/citations.pt": {"x": torch.ones(1)}, "d/.git/a.npy": cloud(3), "elsewhere/a.pt": {"x": torch.ones(1)}, "d/env/pyvenv.cfg": "", "d/env/a.pth": "import a",
    }.items():  # fmt: skip
        write(path, content)
    os.truncate("d/cut.pt", 99)
    Path("d/no_suffix").write_bytes(Path("elsewhere/a.pt").read_bytes())
    os.symlink("../elsewhere", "d/linked")
    os.symlink(".", "d/loop")
    os.symlink("gone", "d/broken.npy")
    os.mkfifo("d/pipe.pt")
    assert {file.path[2:]: file.state for file in judged("d").inputs} == {
        "README.md": "not data", "a.png": "unsupported", "weights.bin": "not recognised", "cut.pt": "damaged", "tokens.bin": "not recognised",
        "a.parquet": "unsupported", "linked/a.pt": "checked", "no_suffix": "checked", "broken.npy": "damaged",
        "pipe.pt": "unsupported", "citations.pt": "checked",
    }  # fmt: skip


def test_a_folder_that_is_mostly_unread_is_no_pass(monkeypatch):
    monkeypatch.setattr(tally, "MOST_LISTED", 5)
    write("few/a.pt", {"x": torch.ones(1)})
    for number in range(30):
        write(f"few/b{number}.pkl", {"words": "no tensor"})
    report = judged("few")
    assert (report.verdict, len(report.inputs)) == ("incomplete", 6)
    assert "31 files: 30 not recognised and 1 checked." in report.headline
    for name in ("a.pt", "b.pt"):
        write(f"small/{name}", {"x": torch.ones(1)})
    assert judged("small").verdict == "pass" and judged("small", "few").verdict == "incomplete"
    write("small/all.parquet", bytes(1 << 20))
    os.mkdir("empty")
    assert judged("small").verdict == judged("empty").verdict == "incomplete"


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_a_transposed_array_is_read_as_numpy_reads_it(protocol, axes):
    array = np.arange(24.0).reshape(2, 3, 4).transpose(axes)
    Path("a.pkl").write_bytes(pickle.dumps({"pos": array}, protocol))
    assert formats.load("a.pkl", limits.Budget())["pos"].tolist() == array.tolist()
