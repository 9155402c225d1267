"""envdoctor compare."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import envdoctor
from envdoctor.model import codec
from envdoctor.model.job import Job
from envdoctor.model.report import Probe, Rank
from envdoctor.report.compare import compare
from envdoctor.report.redaction import redacted
from envdoctor.report.render import comparison, markdown

from .support import command
from .support.reports import SAVED


@pytest.fixture
def node():
    saved = envdoctor.load(SAVED)

    def make(number, driver="550.54", wrong=None, rank=0):
        facts = replace(
            saved.facts,
            job=Job("slurm", "7", f"gpu{number}", rank),
            driver=replace(saved.facts.driver, version=driver),
            gpus=tuple(replace(gpu, memory_free=number << 20) for gpu in saved.facts.gpus),
            environment={"CUDA_VISIBLE_DEVICES": str(rank), "PYTHONPATH": f"/local/{number}"},
        )
        probes = (Probe("fps", "nvrtc", wrong, "mismatch"),) if wrong else ()
        return replace(
            saved, verdict="fail" if wrong else "pass", findings=(), probes=probes, facts=facts, seconds=number
        )

    return make


def save(name, report):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(markdown.render(report) if name.endswith(".md") else codec.dumps(report))


def test_two_reports_show_only_what_differs_the_likeliest_first(node):
    works, fails = node(1), node(1, driver="535.10", wrong="cuda:0")
    save("works.json", works)
    save(
        "issue.md",
        replace(
            fails,
            facts=replace(
                fails.facts,
                torch=replace(fails.facts.torch, version="2.1.0"),
                system=replace(fails.facts.system, kernel="4.18"),
            ),
        ),
    )
    lines = command.run("compare", "works.json", "issue.md").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["works.json", "verdict", "fps", "torch", "driver", "kernel"]
    assert "agree" in command.run("compare", "works.json", "works.json").stdout


def test_a_long_value_leaves_the_other_in_its_column(node):
    save("a.json", node(1, driver="long " * 12))
    save("b.json", node(1, driver="535"))
    heads, _, last = comparison.lines(compare(["a.json", "b.json"]))
    assert last.index("535") == heads.index("b.json")


def test_the_odd_nodes_out(node):
    for number in range(1, 65):
        for rank in (0, 1):
            odd = {
                17: {"driver": "535", "wrong": "cuda:3" if rank else None},
                9: {"wrong": "cuda:0"},
                40: {"driver": "560"},
            }
            save(f"job/gpu{number}-{rank}.json", node(number, rank=rank, **odd.get(number, {})))
    Path("job/half.json").write_text('{"schema": 1, "ver')
    done = command.run("compare", "job")
    assert done.returncode == 0
    assert done.stdout.splitlines()[:4] == [
        "61 nodes agree (pass).",
        "gpu9 (fail): fps wrong on cuda:0 (nvrtc)",
        "gpu17 (fail): fps wrong on cuda:3 (nvrtc), driver 535 (not 550.54)",
        "gpu40 (pass): driver 560 (not 550.54)",
    ]
    assert "Not read: job/half.json" in done.stdout
    assert command.run("compare", "job", "--bad-nodes").stdout == "gpu9,gpu17\n"
    assert json.loads(command.run("compare", "job", "--format", "json").stdout)["bad_nodes"] == ["gpu9", "gpu17"]


def test_after_an_all_reduce_only_the_guilty_node_is_excluded(node):
    ranks = tuple(
        Rank(n, state, f"gpu{n}", verdict)
        for n, (state, verdict) in enumerate([("ok", "pass"), ("ok", "fail"), ("wrong", "pass")])
    )
    for rank in range(3):
        for suffix in ("json", "md"):
            save(f"{rank}.{suffix}", replace(node(rank, rank=rank), verdict="fail", ranks=ranks))
    assert command.run("compare", ".", "--bad-nodes").stdout == "gpu1,gpu2\n"


def test_reports_with_no_node_go_by_file_name_and_a_failing_majority_is_not_the_norm(node):
    for name in "abc":
        report = node(1, wrong=None if name == "b" else "cuda:0")
        save(f"{name}.json", replace(report, facts=replace(report.facts, job=None)))
    lines = command.run("compare", ".").stdout.splitlines()
    assert lines == ["b.json is the reference (pass).", "a.json and c.json (fail): fps wrong on cuda:0 (nvrtc)"]
    assert command.run("compare", "a.json").returncode == command.run("compare", "a.json", "none.json").returncode == 2


def test_a_failed_report_with_no_node_name_is_named_by_its_file(node):
    for number in (1, 2, 3):
        save(f"job/task-{number}.md", redacted(node(number, wrong="cuda:0" if number == 2 else None)))
    assert command.run("compare", "job", "--bad-nodes").stdout == "task-2.md\n"
    assert compare(["job/task-1.md", "job/task-2.md"]).bad_nodes == ("task-2.md",)
    assert compare(["job/task-1.md", "job/task-3.md"]).bad_nodes == ()


def test_only_real_nodes_are_offered_to_sbatch(node):
    save("a/report.md", redacted(node(1)))
    save("b;c/report.md", redacted(node(2, wrong="cuda:0")))
    save("d/report.json", node(3, wrong="cuda:0"))
    result = compare([str(Path.cwd())])
    assert result.bad_nodes == ("gpu3", "b_c/report.md")
    assert comparison.lines(result)[-1].endswith("sbatch --exclude=gpu3")
