"""What the judge guarantees, over generated evidence and options."""

import random
from dataclasses import replace

import pytest

from envdoctor.judge import InputEvidence, judge, registry
from envdoctor.judge.evidence import InvalidInput, Script
from envdoctor.model.steps import Step
from envdoctor.model.units import parse_memory
from envdoctor.repair.planner import Planner

from .support import generated

WORST_LAST = ["pass", "warn", "incomplete", "fail"]
#: These keep a binary from loading, and cannot make it compute wrongly.
ONLY_STOP_LOADING = {"binary-truncated", "library-missing", "library-shadowed", "glibc-too-old", "numpy-mismatch"}


@pytest.fixture(scope="module")
def judged():
    return [(e, judge(e)) for e in generated.cases(1500)]


def with_options(e, **changes):
    return replace(e, options=replace(e.options, **changes))


def mentioned(findings):
    return {kind for finding in findings for kind in (finding.id, *finding.effects)}


def test_the_cases_reach_every_verdict_and_most_kinds_and_no_rule_raises(judged):
    seen = mentioned(finding for _, report in judged for finding in (*report.findings, *report.ignored))
    assert {report.verdict for _, report in judged} == set(WORST_LAST)
    assert len(seen) > 55 and "rule-failed" not in seen


def test_every_failed_probe_and_step_is_cited(judged):
    for e, report in judged:
        failures = {probe.label for probe in e.probes if probe.failed} | {step.name for step in e.steps if step.failed}
        assert {cited for finding in (*report.findings, *report.ignored) for cited in finding.cites} == failures
        assert "probe-unexplained" not in mentioned(report.findings), "each has a rule of its own"
        assert not failures or report.verdict != "pass" or report.ignored


def test_a_cause_absorbs_only_what_it_could_explain(judged):
    for e, report in judged:
        probes = {probe.label: probe for probe in e.probes}
        for finding in report.findings:
            for probe in (probes[cited] for cited in finding.cites if cited in probes):
                assert not finding.devices or probe.device in finding.devices, "a fault on another GPU"
                assert probe.device != "cpu" or finding.layer not in ("driver", "gpu"), "the CPU needs neither"
                assert finding.package in (None, "torch", probe.route.replace("_", "-")), "a fault in another library"
                if probe.mismatch and finding.id in ONLY_STOP_LOADING:
                    pytest.fail(f"{finding.id} cannot explain a wrong answer")
            for step in e.steps:
                if step.name in finding.cites and step.name.startswith("import") and "scipy" in step.detail:
                    assert finding.id not in ONLY_STOP_LOADING or step.status != "error" or len(finding.cites) > 1


def test_ignoring_a_cause_never_ignores_its_effects(judged):
    tried = 0
    for e, report in judged:
        for cause in (finding for finding in report.findings if finding.effects):
            without = judge(with_options(e, ignore=(*e.options.ignore, cause.id)))
            assert mentioned(without.findings) == mentioned(report.findings) - {cause.id}
            tried += 1
    assert tried > 500


def test_a_wrong_answer_on_a_gpu_fails_unless_that_itself_is_ignored(judged):
    for e, _ in judged:
        if any(probe.route == "nvrtc" and probe.mismatch for probe in e.probes):
            everything_else = tuple(set(registry.KINDS) - {"gpu-wrong-answer"})
            assert judge(with_options(e, ignore=everything_else)).verdict == "fail"


def unmet_requests(e):
    """Worked out here from the evidence alone."""
    facts, options, steps = e.facts, e.options, {step.name: step.status for step in e.steps}
    visible = [gpu for gpu in facts.gpus if gpu.device]
    if len(visible) < options.min_gpus:
        yield "--min-gpus"
    if options.min_free_memory and not visible:
        yield "--min-free-memory, with no GPU"
    for gpu in visible if options.min_free_memory else ():
        if gpu.memory_free is None or gpu.memory_free < parse_memory(options.min_free_memory, gpu.memory_total):
            yield "--min-free-memory"
    if facts.job and len(visible) < (facts.job.gpus or 0):
        yield "the allocation"
    for name in options.require:
        package = facts.package(name)
        if steps["scan packages"] != "passed" or not package or package.files_missing:
            yield f"{name} is not known to be there"
        elif options.depth != "quick" and steps[f"import {package.imported_as}"] != "passed":
            yield f"{name} was not imported"


def test_what_was_asked_for_is_verified_or_the_verdict_is_no_pass(judged):
    """Ignoring every cause that there might be changes nothing, short of ignoring the request's own finding."""
    own = {"too-few-gpus", "memory-below-minimum", "memory-unknown", "package-missing", "request-unverified"}
    own |= {"extension-import-failed", "torch-import-failed", "step-timed-out"}
    unmet = [e for e, _ in judged if any(unmet_requests(e))]
    assert len(unmet) > 300
    for e in unmet:
        for ignore in ((), tuple(set(registry.KINDS) - own)):
            report = judge(with_options(e, ignore=ignore))
            assert report.verdict != "pass", list(unmet_requests(e))
            assert not report.ok or set(unmet_requests(e)) == {"the allocation"}, list(unmet_requests(e))


@pytest.mark.slow
@pytest.mark.parametrize("question", [{"targets": ("h100",)}, {"target_driver": "550"}, {"targets": ("k80", "5090"), "target_driver": "535"}])  # fmt: skip
def test_a_target_only_adds_questions(judged, question):
    for e, report in judged:
        asked = judge(with_options(e, **question))
        assert WORST_LAST.index(asked.verdict) >= WORST_LAST.index(report.verdict)
        assert mentioned(asked.findings) >= mentioned(report.findings)


def test_a_rule_that_raises_costs_only_its_own_findings(judged, monkeypatch):
    def broken(e):
        raise KeyError("a typo")

    rules, choose = list(registry.CHECK_RULES), random.Random(0).choice
    for e, _ in judged[:600]:
        e, victim = with_options(e, ignore=(), require=()), choose(rules)
        others = [detection for rule in rules if rule is not victim for detection in rule(e)]
        monkeypatch.setattr(
            "envdoctor.judge.verdict.CHECK_RULES", [broken if rule is victim else rule for rule in rules]
        )
        report = judge(e)
        assert mentioned(report.findings) >= {"rule-failed", *(detection.kind.id for detection in others)}
        assert report.verdict == ("fail" if any(each.severity == "error" for each in others) else "incomplete")


def test_a_fix_that_cannot_be_worded_costs_only_that_fix(judged, monkeypatch):
    e, before = next((e, report) for e, report in judged if report.verdict == "warn")
    monkeypatch.setattr(Planner, "_meet", lambda planner, need: 1 / 0)
    report = judge(e)
    assert (report.verdict, mentioned(report.findings)) == ("incomplete", {"rule-failed", *mentioned(before.findings)})


def test_data_and_run_have_the_same_guarantees():
    rng = random.Random(0)
    for _ in range(300):
        kinds = rng.choices(["data-empty", "data-box-size", "data-of-no-known-kind"], [5, 5, 1], k=rng.randrange(3))
        e = InputEvidence(
            invalid=tuple(InvalidInput(kind, rng.choice(["error", "warning"]), "x") for kind in kinds),
            steps=(Step("read a file", rng.choice(["passed", "passed", "crashed", "timeout"]), detail="a.pt"),),
            script=rng.choice([None, *(Script(ending, checked=1) for ending in ("finished", "raised", "unknown"))]),
            interrupted=rng.random() < 0.1,
        )
        report = judge(e)
        clean = not kinds and not e.steps[0].failed and not e.interrupted
        assert (report.verdict == "pass") == (clean and (not e.script or e.script.ending == "finished"))
        assert any("read a file" in finding.cites for finding in report.findings) == e.steps[0].failed
        assert ("rule-failed" in mentioned(report.findings)) == ("data-of-no-known-kind" in kinds)
