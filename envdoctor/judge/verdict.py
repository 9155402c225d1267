"""The one judge. Whatever the evidence and the options:

- every failed probe or step is cited by a finding;
- an ignored finding explains nothing, so what follows from it is reported on its own;
- a rule that raises costs only its own findings, and the verdict is then no better than `incomplete`.
"""

from dataclasses import replace
from typing import get_args

from ..model.needs import Advice
from ..model.packages import canonical
from ..model.report import Finding, Layer, Report, Verdict
from . import causes, headline, relevance, safeguards
from .evidence import Evidence, InputEvidence
from .registry import CHECK_RULES, INPUT_RULES, Detection

_LAYERS: tuple[Layer, ...] = get_args(Layer)


def judge(e: Evidence | InputEvidence) -> Report:
    if isinstance(e, Evidence):
        detections = safeguards.apply(CHECK_RULES, e)
        needed = relevance.needed(e)
    else:
        detections = safeguards.apply(INPUT_RULES, e)
        needed = None

    def matters(detection: Detection) -> bool:
        return needed is None or detection.package is None or canonical(detection.package) in needed

    kept: list[Detection] = []
    ignored: list[Detection] = []
    for detection in detections:
        if detection.severity == "error" and not matters(detection):
            detection = replace(detection, severity="warning")
        (ignored if _is_ignored(e, detection) else kept).append(detection)

    gaps = [detection.kind.id for detection in kept if detection.kind.incomplete and matters(detection)]
    findings, bugs = _with_fixes(e, causes.merge_devices(causes.join(kept)))
    if bugs:
        gaps.append(safeguards.RULE_FAILED.id)
        findings += _with_fixes(e, causes.merge_devices(bugs))[0]
    findings.sort(key=lambda finding: (causes.SEVERITIES.index(finding.severity), _LAYERS.index(finding.layer)))
    report = Report(
        verdict=_verdict(findings, gaps),
        options=e.options,
        findings=tuple(findings),
        ignored=tuple(_with_fixes(e, causes.merge_devices(ignored))[0]),
        probes=e.probes,
        steps=e.steps,
    )
    if isinstance(e, Evidence):
        text = headline.of_check(e, report, gaps)
        return replace(report, headline=text, facts=e.facts, ranks=e.ranks, gpus_tested=len(e.tested))
    return replace(
        report, headline=headline.of_inputs(e, report), command="run" if e.script else "data", inputs=e.files
    )


def _verdict(findings: list[Finding], gaps: list[str]) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "fail"
    if gaps:
        return "incomplete"
    return "warn" if "warning" in severities else "pass"


def _is_ignored(e: Evidence | InputEvidence, detection: Detection) -> bool:
    name = detection.package or ""
    package = e.facts.package(name) if isinstance(e, Evidence) else None
    names = package.names if package else {canonical(name)}
    for pattern in e.options.ignore:
        kind, _, only = pattern.partition(":")
        if kind == detection.kind.id and (not only or canonical(only) in names):
            return True
    return False


def _with_fixes(e: Evidence | InputEvidence, findings: list[Finding]) -> tuple[list[Finding], list[Detection]]:
    """The findings, and a detection for each fix that could not be worded."""
    planner = None
    every_need = [need for finding in findings for need in finding.needs]
    if isinstance(e, Evidence) and every_need:
        from ..repair.planner import Planner  # a healthy environment does without it

        planner = Planner(e.facts, e.cards, e.options, every_need)
    done, bugs = [], []
    for finding in findings:
        try:
            advice = [need.text for need in finding.needs if isinstance(need, Advice)]
            done.append(replace(finding, fix=planner.fix(finding.needs) if planner else "\n".join(advice)))
        except Exception as error:
            done.append(finding)
            bugs.append(safeguards.bug(f"Wording the fix for {finding.id}", error))
    return done, bugs
