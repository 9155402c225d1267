"""What each task of a job prints."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envdoctor.model.job import Job
from envdoctor.model.report import Finding, Rank, Report
from envdoctor.report.render import brief

from .support.seeded import seeded


def printed(states, rank, findings=(), verdict="pass", name="n1", headline="Broken."):
    ranks = tuple(Rank(number, state, name, verdict) for number, state in enumerate(states))
    report = Report(verdict="fail", headline=headline, findings=tuple(findings), ranks=ranks)
    return brief.lines(report, Job("torchrun", name, name, rank, len(states)))


def test_one_rank_prints_the_summary_whoever_hung():
    for states in itertools.product(["ok", "hung", "missing", "waiting"], repeat=3):
        running = [rank for rank, state in enumerate(states) if state != "missing"]
        summaries = [rank for rank in running if "3 ranks on" in printed(states, rank)]
        assert len(summaries) == min(1, len(running)), states


@pytest.mark.parametrize(("states", "words"), [(["hung", "hung"], "rank 1: FAIL Broken."), (["ok", "hung"], None)])
def test_where_every_rank_hung_none_counts_on_another_to_speak(states, words):
    text = printed(states, 1)
    assert words in text if words else text == ""


long_text = st.builds(str.__mul__, st.sampled_from(["x", "word ", "é", "日本語 ", "😀"]), st.integers(1, 3000))


@seeded
@given(long_text, long_text, long_text, st.integers(0, 8), st.integers(0, 8))
def test_all_that_a_task_prints_fits_one_atomic_write(name, summary, word, own, shared):
    fix = f"  pip uninstall x\n  pip install {word} END"
    ids = ["gpu-hang"] * own + ["distributed-rank-failed"] * shared
    findings = [Finding(kind, "error", "gpu", summary, (summary,) * 5, fix) for kind in ids]
    text = printed(["ok", "ok"], 0, findings, "fail", name, summary)
    assert len(text.encode()) <= brief.PIPE_BUF
    assert text.count(" FAIL ") == 2 and "2 ranks on" in text
    assert text.count("pip uninstall") == text.count("pip install") == text.count("END\n"), "a fix is whole or absent"


def test_evidence_gives_way_to_the_fix():
    findings = [Finding("gpu-hang", "error", "gpu", "Hung.", ("word " * 200,) * 4, f"  reset {n}") for n in range(3)]
    text = printed(["ok"], 0, findings, "fail")
    assert text.count("fix: reset") == 3 and "cut short" in text
    assert "cut short" not in printed(["ok"], 0, findings[:1], "fail")
