"""No file makes `data` hang, crash or take memory without bound."""

import contextlib
import gzip
import os
import pickle
import random
import resource
import sys
import time
import zipfile
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import save_file

import envdoctor
from envdoctor.probes.loading import files, limits, saved

from .support import command
from .test_data import graph, legacy
from .test_data_formats import cloud, write, write_ply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limits")
#: Stores None at place 100,000,000 of the unpickler's table, which Python then allocates.
HUGE_MEMO = bytes.fromhex("80024e7200e1f5052e")


def nested(levels, copies=1, kind=list):
    value = torch.arange(2)
    for _ in range(levels):
        value = kind([value] * copies)
    return value


def within_limits(path):
    with limits.enforced(1 << 30) as budget:
        return files.examine(path, False, None, budget)


def test_nesting_is_read_up_to_the_limit_and_sharing_costs_nothing():
    write("deep.pt", [graph(), nested(limits.MOST_LEVELS - 5, copies=2)])
    write("shared.pt", ({}, {"a": nested(limits.MOST_LEVELS - 5, copies=2)}))
    write("deeper.pt", nested(limits.MOST_LEVELS + 1))
    assert [within_limits(name).state for name in ("deep.pt", "shared.pt")] == ["read", "read"]
    assert within_limits("deeper.pt")[:2] == ("refused", "it is nested over 100 levels deep")


def test_a_small_file_gets_little_memory_and_the_limits_are_then_lifted():
    Path("memo.pkl").write_bytes(HUGE_MEMO)
    before = resource.getrlimit(resource.RLIMIT_DATA)
    assert "more memory" in within_limits("memo.pkl").reason
    assert resource.getrlimit(resource.RLIMIT_DATA) == before


@pytest.mark.parametrize(("rows", "state"), [(1000, "read"), (10**9, "refused")])
def test_values_that_are_not_stored(rows, state):
    write("a.pt", {"pos": torch.ones(1, 1).expand(rows, 3)})
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("pos", (rows, 3), "f4")
    assert within_limits("a.pt").state == within_limits("a.h5").state == state


def test_the_parts_of_a_file_share_the_limit_on_unpacking(monkeypatch):
    monkeypatch.setattr(saved, "_BLOCK", 1 << 12)
    zeros = np.zeros(1 << 14, "u1")
    zeros[-1] = 7
    write("a.npz", {"y": zeros, "num_classes": 7})
    assert files.examine("a.npz", False, None).problems[0].messages[0].startswith(f"y[{len(zeros) - 1}] is 7")
    monkeypatch.setattr(limits, "MOST_UNPACKED", 1000)
    write("b.npz", {"x": np.zeros(100), "y": np.zeros(100)})
    assert "unpacks to over" in within_limits("b.npz").reason


@pytest.mark.slow
def test_the_command_refuses_each_such_file_under_a_cap_on_memory_and_time():
    os.mkdir("d")
    Path("d/memo.pkl").write_bytes(HUGE_MEMO)
    write("d/expanded.pt", {"pos": torch.ones(1, 1).expand(10**9, 3)})
    write("d/no_values.pt", {"gt_boxes": torch.ones(10**10, 0, 7)})
    # A dict whose key is a tuple of a tuple twice, 60 times over. Hashing that would not end.
    Path("d/hash.pkl").write_bytes(b"\x80\x02})" + b"2\x86" * 60 + b"Ns.")
    Path("d/deep.pkl").write_bytes(b"\x80\x02)" + b"\x85" * 100_000 + b".")
    with (
        zipfile.ZipFile("d/zeros.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("x.npy", "w") as member,
    ):
        np.save(member, np.zeros((1 << 26, 4), "f4"))
    write("d/last.pt", graph(last=3))

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    process = psutil.Popen(
        [*command.ENVDOCTOR, "data", "d", "-o", "report.json"], env=command.environment(), preexec_fn=cap
    )
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max([peak, *(child.memory_info().rss for child in process.children(recursive=True))])
        time.sleep(0.05)
    states = {Path(file.path).stem: file.state for file in envdoctor.load("report.json").inputs}
    refused = dict.fromkeys(["memo", "expanded", "no_values", "hash", "deep"], "unsupported")
    assert (process.returncode, states) == (1, refused | {"zeros": "checked", "last": "checked"})
    assert peak < 1 << 30


def sound_files():
    fields = {"x": torch.ones(3, 2), "edge_index": torch.tensor([[0], [2]]), "y": torch.zeros(3).long()}
    write("zip.pt", graph())
    legacy(fields, "legacy.pt")
    Path("plain.pkl").write_bytes(pickle.dumps({name: value.numpy() for name, value in fields.items()}))
    write("pos.npy", cloud(3))
    write("a.npz", fields)
    save_file(fields, "a.safetensors")
    write_ply("text.ply", [[0, 1, 2], [0, 1, 2, 3]], text=True)
    write_ply("binary.ply", [[0, 1, 2]])
    write("000000.bin", cloud(9))
    write("plain.pkl.gz", gzip.compress(Path("plain.pkl").read_bytes(), mtime=0))
    write("edges.csv.gz", "src,dst\n0,1\n")
    return sorted(Path().iterdir())


def test_a_file_with_bytes_changed_always_gets_an_answer():
    chance, states = random.Random(0), set()
    for path in sound_files():
        sound = path.read_bytes()
        assert within_limits(str(path)).recognised
        for _ in range(60):
            start = chance.randrange(len(sound))
            path.write_bytes(
                sound[:start] + chance.randbytes(chance.randrange(3)) + sound[start + chance.randrange(3) :]
            )
            answer = within_limits(str(path))
            assert answer.state in ("read", "unknown format") or answer.reason or answer.problems
            states.add(answer.state)
    assert {"read", "damaged"} <= states
