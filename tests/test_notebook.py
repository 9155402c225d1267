"""envdoctor from Python: reports that show and save themselves, `explain` and `check_data`."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

import envdoctor

from .support import command
from .test_data import graph, hetero, whole_data_set

ASSERT = "CUDA error: device-side assert triggered"


def test_a_report_prints_displays_and_saves_itself():
    report = replace(envdoctor.check_data(graph(last=3)), headline=f"In {Path.home()}/x, token=hunter2hunter2.")
    assert str(report).splitlines()[-1].startswith("FAIL  In ")
    assert report._repr_markdown_().startswith("### envdoctor data: FAIL")
    for name in ("a.json", "a.md", "a.txt"):
        report.save(Path(name))
        assert "edge_index[1, 2] is 3" in Path(name).read_text().replace("\\", "")
        assert "hunter2" not in Path(name).read_text()
    assert envdoctor.load("a.md").findings == report.findings
    report.save("private.json", redact=False)
    assert envdoctor.load("private.json") == report
    with pytest.raises(ValueError, match="ends in"):
        report.save("a.pdf")


def test_explain_takes_an_exception_a_text_a_file_or_nothing(monkeypatch):
    def causes(*error):
        return [cause.id for cause in envdoctor.explain(*error, check=False).causes]

    Path("job.log").write_text(f"RuntimeError: {ASSERT}\n")
    expected = causes(f"RuntimeError: {ASSERT}")
    assert expected and expected == causes(RuntimeError(ASSERT)) == causes("job.log") == causes(Path("job.log"))
    monkeypatch.setattr(sys, "last_value", None, raising=False)
    with pytest.raises(ValueError, match="no exception"):
        causes()
    try:
        raise RuntimeError(ASSERT)
    except RuntimeError as error:
        assert causes() == expected
        sys.last_value = error
    assert causes() == expected


@pytest.mark.parametrize("first", ["pass", "import envdoctor.explain.logs", "from envdoctor import *"])
def test_explain_is_a_function_whatever_was_imported(first):
    call = f"assert envdoctor.explain('RuntimeError: {ASSERT}', check=False).causes"
    code = f"import envdoctor, sys; {first}; {call}; import envdoctor.explain.logs; {call}; envdoctor.explain.logs.scan"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


def transformed(graphs):
    data_set = whole_data_set(graphs)
    data_set.transform = lambda data: data.update({"x": data.x[:3]})
    return data_set


@pytest.mark.parametrize(
    ("make", "place"),
    [
        (lambda last: graph(last=last), ""),
        (lambda last: hetero(last + 2), "('user', 'buys', 'item'): "),
        (lambda last: {"x": np.ones((3, 2))[:, :1], "edge_index": np.array([[0], [last]], ">i8")}, ""),
        (lambda last: {"x": torch.eye(3).to_sparse(), "edge_index": torch.tensor([[0], [last]])}, ""),
        (lambda last: Batch.from_data_list([graph(), graph(last=last), graph()]), "graph 1: "),
        (lambda last: whole_data_set([graph(9), graph(last=last)]), "graph 1: "),
        (lambda last: whole_data_set([graph(last=9), graph(), graph(last=last)])[1:], "item 1: "),
        (lambda last: transformed([graph(9), graph(9, last)]), "item 1: "),
        (lambda last: DataLoader([graph()] * 3 + [graph(last=last)], batch_size=2), "batch 1: graph 1: "),
    ],
)
def test_one_call_checks_what_is_in_memory(make, place):
    (finding,) = envdoctor.check_data(make(3)).findings
    assert finding.id == "data-edge-out-of-range" and finding.summary.startswith(f"{place}edge_index[1, ")
    assert envdoctor.check_data(make(2)).verdict == "pass"


@pytest.mark.parametrize(
    "make",
    [
        lambda images, labels: torch.utils.data.TensorDataset(images, labels),
        lambda images, labels: list(zip(images.numpy(), labels.tolist(), strict=True)),
        lambda images, labels: torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, labels), 2),
    ],
)
def test_pairs_of_an_input_and_its_class(make):
    images, labels = torch.ones(3, 1, 8, 8), torch.tensor([0, 1, 7])
    assert envdoctor.check_data(make(images, labels), num_classes=8).verdict == "pass"
    images[1, 0, 0, 0] = torch.nan
    said = " ".join(each.summary for each in envdoctor.check_data(make(images, labels), num_classes=7).findings)
    assert "is nan" in said and "is 7, but there are 7 classes" in said


@pytest.mark.parametrize(
    "value", [object(), [], graph().to("meta"), transformed([graph()] * 3)], ids=lambda value: type(value).__name__
)
def test_what_was_not_checked_in_memory_is_no_pass(value):
    assert envdoctor.check_data(value, max_items=2).verdict == "incomplete"


@pytest.mark.slow
def test_in_a_real_jupyter_kernel(tmp_path):
    from jupyter_client.manager import start_new_kernel

    variables = command.environment({"IPYTHONDIR": tmp_path / "ipython"})
    manager, client = start_new_kernel(startup_timeout=120, env=variables)

    def cell(code):
        outputs = []
        client.execute_interactive(code, output_hook=lambda message: outputs.append(message["content"]), timeout=300)
        return next((output for output in outputs if {"data", "ename"} & set(output)), {})

    try:
        cell("import envdoctor, torch; data = {'x': torch.ones(3, 1), 'edge_index': torch.tensor([[0], [3]])}")
        shown = cell("envdoctor.check_data(data)")["data"]
        assert shown["text/markdown"].startswith("### envdoctor data: FAIL") and "FAIL  The data" in shown["text/plain"]
        assert cell(f"raise RuntimeError('{ASSERT}')")["ename"] == "RuntimeError"
        shown = cell("report = envdoctor.explain(); report")["data"]
        assert ASSERT in shown["text/markdown"] and "This environment" in shown["text/markdown"]
        cell("report.save('report.md'); torch.save(data, 'data.pt')")
        assert envdoctor.load("report.md").command == "explain"
        assert cell("envdoctor.check_data('data.pt').verdict")["data"]["text/plain"] == "'fail'"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
