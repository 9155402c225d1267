"""The references, the judge, and the kernels as the C++ compiler builds them."""

import math
import shutil
from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from envdoctor.probes import sources
from envdoctor.probes.cuda import compilers
from envdoctor.probes.cuda.architectures import runs
from envdoctor.probes.ops import OPS, fps, random_walk, scatter
from envdoctor.probes.ops.compare import POISONED, Mismatch, check_answer
from envdoctor.probes.routes.host import HostRoute
from envdoctor.probes.routes.library import LibraryRoute
from envdoctor.probes.worker.protocol import Skip

from .support.seeded import seeded

CORE = ["random_walk", "scatter_max", "scatter_min", "fps"]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return HostRoute(compilers.host(str(tmp_path_factory.mktemp("host")), "c++").path)


def expected(case):
    return {name: values.tolist() for name, values in case.expected.items()}


def mismatch(op, case, actual, exact=True):
    try:
        check_answer(OPS[op], case, actual, exact)
    except Mismatch as error:
        return error.record
    return None


def test_the_tiny_cases_have_the_answers_worked_by_hand():
    assert [expected(OPS[op].cases[0]) for op in CORE] == [
        {"walks": [0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2]},
        {"values": [7, -2, 0, 4], "arg": [1, 3, 5, 4]},
        {"values": [3, -5, 0, 4], "arg": [0, 2, 5, 4]},
        {"picked": [0, 3, 6, 1, 8, 11, 14, 9]},
    ]


def test_a_walk_stays_at_a_dead_end_and_takes_every_branch():
    assert random_walk.reference([[1], []], [0, 1], 2, 0) == [0, 1, 1, 1, 1, 1]
    steps = random_walk.reference([[1, 2, 3], [], [], []], [0] * 3000, 1, 7)[1::2]
    assert all(900 < steps.count(node) < 1100 for node in (1, 2, 3))


@pytest.mark.parametrize("op", CORE)
def test_the_references_agree_with_torch_and_with_the_kernels(host, op):
    for case in [*OPS[op].cases, OPS[op].variant(3)]:
        assert (
            LibraryRoute(None, ".libraries.torch.probe").run(op, case, nullcontext())
            == expected(case)
            == host.run(op, case, nullcontext())
        )


def test_portable_clouds_keep_clear_of_what_libraries_do_differently():
    for case in filter(lambda case: case.portable, [*OPS["fps"].cases, OPS["fps"].variant(1)]):
        ptr = case.inputs["ptr"]
        for cloud in torch.tensor(case.inputs["points"]).view(-1, 3).tensor_split(ptr[1:-1].tolist()):
            assert len(cloud) >= 8 and cloud.square().sum(1).min() > 1e-3 and torch.cdist(cloud, cloud).max() ** 2 < 5e4


@seeded
@given(st.data(), st.integers(1, 12), st.integers(0, 6), st.integers(0, 2**32))
def test_any_walk(host, data, nodes, length, seed):
    node = st.integers(0, nodes - 1)
    neighbours = data.draw(st.lists(st.lists(node, max_size=4), min_size=nodes, max_size=nodes))
    case = random_walk.make_case("any", neighbours, data.draw(st.lists(node, max_size=200)), length, seed)
    assert host.run("random_walk", case, nullcontext()) == expected(case)


@seeded
@given(st.sampled_from(CORE[1:3]), st.lists(st.tuples(st.integers(-5, 5), st.integers(0, 9)), max_size=300))
def test_any_scatter(host, op, pairs):
    case = OPS[op].make_case("any", [value for value, _ in pairs], [segment for _, segment in pairs], 11)
    assert host.run(op, case, nullcontext()) == expected(case)


@seeded
@given(
    st.lists(st.lists(st.tuples(*[st.integers(-9, 9)] * 3), min_size=1, max_size=140), min_size=1, max_size=7),
    st.sampled_from([1, 4, 32]),
)
def test_any_clouds(host, clouds, every):
    case = fps.make_case("any", clouds, every, [len(cloud) // 2 for cloud in clouds])
    assert host.run("fps", case, nullcontext()) == expected(case)


@pytest.mark.parametrize(
    ("file", "right", "wrong", "caught_by"),
    [
        ("common.h", "i += (i64)gridDim.x * blockDim.x", "i += (count)", CORE[:3]),
        ("random_walk.cu", "% degree]", "% degree * 0]", ["random_walk"]),
        ("random_walk.cu", "if (degree > 0) node", "if (degree == 0) node = 0; else node", ["random_walk"]),
        ("random_walk.cu", "path[0] = node;", "path[0] = node; if (!walker) path[-1] = 0;", ["random_walk"]),
        ("scatter.cu", "challenger > holder", "challenger > holder && challenger > 0", ["scatter_max"]),
        ("scatter.cu", "challenger < holder", "challenger < holder && challenger < 0", ["scatter_min"]),
        ("scatter.cu", "atomicMin((u64*)(arg + index[i]), (u64)i)", "arg[index[i]] = i", CORE[1:3]),
        ("scatter.cu", "values[segment] = 0.0f", "values[segment] = 0.0f / 0.0f", CORE[1:3]),
        (
            "fps.cu",
            "far_point[thread + half] < far_point[thread]",
            "far_point[thread + half] > far_point[thread]",
            ["fps"],
        ),
        ("fps.cu", "                __syncthreads();\n", "", ["fps"]),
        ("fps.cu", "cloud += gridDim.x", "cloud += clouds", ["fps"]),
        ("fps.cu", "first + start[cloud]", "first", ["fps"]),
    ],
)
def test_each_probe_can_fail(tmp_path, monkeypatch, file, right, wrong, caught_by):
    folder = shutil.copytree(sources.FOLDER, tmp_path / "kernels")
    text = (folder / file).read_text()
    assert right in text
    (folder / file).write_text(text.replace(right, wrong))
    monkeypatch.setattr(sources, "FOLDER", str(folder))
    route = HostRoute(compilers.host(str(tmp_path), "c++").path)

    def fails(op):
        try:
            return any(mismatch(op, case, route.run(op, case, nullcontext())) for case in OPS[op].cases)
        except Mismatch:
            return True

    assert list(filter(fails, CORE)) == caught_by


@pytest.mark.parametrize(
    ("values", "kind", "differing"),
    [
        ([POISONED[2]] * 4, "never written", 4),
        ([0.0] * 4, "never written", 3),
        ([7, -2, POISONED[2], 4], "partly written", 1),
        ([7, -2, 0, math.nan], "wrong values", 1),
        ([7, -2, 0], "wrong size", 1),
    ],
)
@pytest.mark.parametrize("exact", [True, False])
def test_the_judge_names_the_kind(values, kind, differing, exact):
    record = mismatch("scatter_max", OPS["scatter_max"].cases[0], {"values": values, "arg": [1, 3, 5, 4]}, exact)
    assert (record.kind, record.differing) == (kind, differing)


def test_a_library_may_draw_and_break_ties_freely_but_no_more():
    fork = random_walk.make_case("fork", [[1, 2], [], []], [0], 2)
    tie = OPS["scatter_max"].make_case("tie", [5, 5, 1, 5], [0, 0, 0, 1], 2)
    square = fps.make_case("square", [[(1, 1, 1), (1, 3, 1), (3, 1, 1), (1, 1, 2)]], 2)
    for op, case, legal, illegal in (
        (
            "random_walk",
            fork,
            [{"walks": [0, 1, 1]}, {"walks": [0, 2, 2]}],
            [{"walks": [0, 1, 2]}, {"walks": [1, 1, 1]}, {"walks": [0, 0, 0]}],
        ),
        (
            "scatter_max",
            tie,
            [{"values": [5, 5], "arg": [1, 3]}],
            [{"values": [5, 5], "arg": [arg, 3]} for arg in (2, 3, -1)],
        ),
        (
            "fps",
            square,
            [{"picked": [0, 1]}, {"picked": [0, 2]}],
            [{"picked": [0, 3]}, {"picked": [1, 2]}, {"picked": [0, 99]}],
        ),
    ):
        assert not any(mismatch(op, case, answer, exact=False) for answer in legal)
        assert all(mismatch(op, case, answer, exact=False) for answer in illegal)
    assert mismatch("scatter_max", tie, {"values": [5, 5], "arg": [1, 3]}, exact=True)
    assert scatter.reference([5, 5], [0, 0], 1, scatter.MAX) == ([5], [0])


@pytest.mark.parametrize(
    ("target", "yes", "no"),
    [
        ("sm_80", [80, 86, 89], [75, 87, 90]),
        ("sm_86", [86, 89], [80]),
        ("sm_87", [87], [89]),
        ("sm_100", [100, 103], [120, 110]),
        ("compute_75", [75, 90, 120], [70]),
        ("sm_90a", [90], [100]),
        ("compute_100a", [100], [103, 120]),
        ("compute_100f", [100, 103], [120]),
        ("sm_101", [101, 110], [103]),
    ],
)
def test_which_code_runs_where(target, yes, no):
    assert [sm for sm in yes + no if runs(target, sm)] == yes


def test_choosing_a_target():
    assert compilers.choose_target(89, [75, 80, 86, 87]) == "sm_86"
    assert compilers.choose_target(90, [75, 80, 86]) == "compute_86"
    with pytest.raises(Skip):
        compilers.choose_target(70, [75, 80])
