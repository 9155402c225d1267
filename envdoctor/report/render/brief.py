"""What one task of a job prints: a line when healthy, and each error with its fix when not."""

from dataclasses import replace

from ...model.facts import Job
from ...model.report import Finding, Report
from ...probes.plurals import count
from . import common

#: A write of up to this many bytes to a pipe is never interleaved with another's.
PIPE_BUF = 4096


def _finding(finding: Finding) -> list[str]:
    lines = [f"{finding.severity} {finding.id}: {finding.summary}", *(f"  {line}" for line in finding.evidence[:4])]
    return lines + [f"  fix: {line.strip()}" for line in finding.fix.splitlines()]


def _block(prefix: str, lines: list[str]) -> str:
    text = ""
    for line in lines:
        more = f"{prefix} {line}\n"
        if len((text + more).encode()) > PIPE_BUF - 200:
            return f"{text}{prefix} (cut short; --output saves the whole report)\n"
        text += more
    return text


def _shown(report: Report) -> list[Finding]:
    return (
        []
        if report.ok
        else [
            f
            for f in report.findings
            if f.severity == "error" or (f.severity == "warning" and report.verdict != "fail")
        ]
    )


def task(report: Report, job: Job) -> str:
    report = common.tamed(report)
    ids = ", ".join(dict.fromkeys(finding.id for finding in report.findings if finding.severity == "warning"))
    first = (
        f"{report.verdict.upper()} {report.headline}{f' [{ids}]' if ids and report.ok else ''} ({report.seconds:.1f} s)"
    )
    prefix = common.inert(f"envdoctor {job.node}" + (f" rank {job.rank}:" if job.size > 1 else ":"))
    return _block(prefix, [first, *(line for finding in _shown(report) for line in _finding(finding))])


def whole_job(report: Report, job: Job) -> str:
    """The one summary of a --distributed check. Each failing rank prints its own findings beside it."""
    report, ranks = common.tamed(report), report.ranks
    nodes, gpus = len({rank.node for rank in ranks if rank.node}), sum(rank.gpus_tested for rank in ranks)
    how = next((step.name for step in report.steps if step.name.startswith("all-reduce")), "all-reduce")
    result = "right" if all(rank.state == "ok" for rank in ranks) else "failed" if how != "all-reduce" else "not run"
    warned = sum(rank.verdict == "warn" for rank in ranks)
    verdict = "warn" if report.verdict == "pass" and warned else report.verdict
    first = (
        f"{verdict.upper()} {count(len(ranks), 'rank')} on {count(nodes, 'node')}, "
        f"{count(gpus, 'GPU') if gpus else 'no GPU'} tested, {how} {result}"
    )
    first += f", warnings on {count(warned, 'rank')}" if warned else ""
    first += f" ({report.seconds:.1f} s)"
    shared = [finding for finding in _shown(report) if finding.id.startswith("distributed-")]
    return _block(
        common.inert(f"envdoctor job {job.id}:"), [first, *(line for finding in shared for line in _finding(finding))]
    )


def lines(report: Report, job: Job) -> str:
    if not report.ranks:
        return task(report, job)
    own = replace(report, findings=tuple(f for f in report.findings if not f.id.startswith("distributed-")))
    failing = ("fail", "incomplete", *["warn"] * report.options.strict)
    speaker = next(rank.rank for rank in report.ranks if rank.state not in ("missing", "hung"))
    text = task(own, job) if report.ranks[job.rank].verdict in failing else ""
    return text + (whole_job(report, job) if job.rank == speaker else "")
