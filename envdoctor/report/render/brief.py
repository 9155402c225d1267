"""What one task of a job prints: a line when healthy, and each error with its fix when not."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...model.job import Job
from ...model.report import Finding, Report
from ...model.secrets import shorten
from ...model.steps import ALL_REDUCES
from ...probes.plurals import count
from ..inert import inert, tamed

#: A write of up to this many bytes to a pipe is never interleaved with another's.
PIPE_BUF = 4096
_LONGEST_PREFIX, _LONGEST_SENTENCE = 200, 800  # in bytes
_MOST_EVIDENCE = 4
_CUT_SHORT = "(cut short; --output saves the whole report)"


class Part(NamedTuple):
    """Lines that are printed together or not at all."""

    lines: list[str]
    is_detail: bool = False  # the first to go where room is short


def _size(text: str) -> int:
    return len(text.encode())


def _within(text: str, most_bytes: int) -> str:
    if _size(text) <= most_bytes:
        return text
    characters = len(text.encode()[: most_bytes - 4].decode(errors="ignore"))
    return shorten(text, characters) + " ..."


def _parts(finding: Finding) -> Iterator[Part]:
    yield Part([_within(f"{finding.severity} {finding.id}: {finding.summary}", _LONGEST_SENTENCE)])
    for line in finding.evidence[:_MOST_EVIDENCE]:
        yield Part([_within(f"  {line}", _LONGEST_SENTENCE)], is_detail=True)
    yield Part([f"  fix: {line.strip()}" for line in finding.fix.splitlines()])


def _block(prefix: str, first: str, findings: list[Finding], room: int) -> str:
    """At most `room` bytes. Evidence is left out first, and then the last findings."""
    prefix = _within(inert(prefix), _LONGEST_PREFIX)

    def text_of(lines: list[str]) -> str:
        return "".join(f"{prefix} {line}\n" for line in lines)

    parts = [Part([_within(first, _LONGEST_SENTENCE)])]
    for finding in findings:
        parts += _parts(finding)
    texts = [text_of(part.lines) for part in parts]
    excess = sum(map(_size, texts)) - room
    if excess <= 0:
        return "".join(texts)

    notice = text_of([_CUT_SHORT])
    excess += _size(notice)
    for index in sorted(range(len(parts)), key=lambda index: (parts[index].is_detail, index), reverse=True):
        if excess > 0:
            excess -= _size(texts[index])
            texts[index] = ""
    return "".join(texts) + notice


def _shown(report: Report) -> list[Finding]:
    """Warnings are shown only where they are what kept the check from passing."""
    if report.ok:
        return []
    severities = ("error",) if report.verdict == "fail" else ("error", "warning")
    return [finding for finding in report.findings if finding.severity in severities]


def _is_of_the_job(finding: Finding) -> bool:
    return finding.id.startswith("distributed-")


def task(report: Report, job: Job, room: int = PIPE_BUF) -> str:
    report = tamed(report)
    first = f"{report.verdict.upper()} {report.headline}"
    warnings = dict.fromkeys(finding.id for finding in report.findings if finding.severity == "warning")
    if warnings and report.ok:
        first += f" [{', '.join(warnings)}]"
    first += f" ({report.seconds:.1f} s)"
    prefix = f"envdoctor {job.node} rank {job.rank}:" if job.size > 1 else f"envdoctor {job.node}:"
    return _block(prefix, first, _shown(report), room)


def _all_reduce(report: Report) -> str:
    how = next((step.name for step in report.steps if step.name in ALL_REDUCES), "all-reduce")
    if all(rank.state == "ok" for rank in report.ranks):
        return f"{how} right"
    return f"{how} not run" if how == "all-reduce" else f"{how} failed"


def whole_job(report: Report, job: Job, room: int = PIPE_BUF) -> str:
    """The one summary of a --distributed check. Each failing rank prints its own findings beside it."""
    report = tamed(report)
    nodes = len({rank.node for rank in report.ranks if rank.node})
    gpus = sum(rank.gpus_tested for rank in report.ranks)
    warned = sum(rank.verdict == "warn" for rank in report.ranks)
    verdict = "warn" if report.verdict == "pass" and warned else report.verdict
    first = (
        f"{verdict.upper()} {count(len(report.ranks), 'rank')} on {count(nodes, 'node')}, "
        f"{count(gpus, 'GPU') if gpus else 'no GPU'} tested, {_all_reduce(report)}"
    )
    if warned:
        first += f", warnings on {count(warned, 'rank')}"
    first += f" ({report.seconds:.1f} s)"
    if report.facts and report.facts.job:
        job = report.facts.job  # whose id is redacted if the report is
    return _block(f"envdoctor job {job.id}:", first, list(filter(_is_of_the_job, _shown(report))), room)


def _own_report(report: Report, job: Job) -> Report | None:
    """What this rank has to say for itself, apart from the job's summary."""
    failing = {"fail", "incomplete", "warn"} if report.options.strict else {"fail", "incomplete"}
    if not any(rank.rank == job.rank and rank.verdict in failing for rank in report.ranks):
        return None
    return replace(report, findings=tuple(finding for finding in report.findings if not _is_of_the_job(finding)))


def lines(report: Report, job: Job) -> str:
    """All that this task prints, in at most PIPE_BUF bytes. The first rank that answered prints the job's summary."""
    if not report.ranks:
        return task(report, job)
    answered = [rank.rank for rank in report.ranks if rank.state not in ("missing", "hung")]
    arrived = [rank.rank for rank in report.ranks if rank.state != "missing"]
    own = _own_report(report, job)
    if job.rank != min(answered or arrived or [job.rank]):
        if own:
            return task(own, job)
        # Where every rank hung, the one that is to print the summary may be gone for good.
        return "" if answered else task(replace(report, findings=()), job)
    if not own:
        return whole_job(report, job)
    summary = whole_job(report, job, max(PIPE_BUF // 2, PIPE_BUF - _size(task(own, job))))
    return task(own, job, PIPE_BUF - _size(summary)) + summary
