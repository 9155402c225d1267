"""The report for a GitHub issue: the verdict and findings first, the details folded, and the JSON last."""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...model import codec
from ...model.facts import Facts
from ...model.report import FIELDS_WITH_COMMANDS, Cause, Finding, Report
from ...model.secrets import shorten
from ...model.units import size
from ..inert import tamed
from ..store import PACKED
from . import common, grid, plan
from .page import Page

#: GitHub takes 65,536 characters. The rest is left for the reporter's own words.
LIMIT = 60_000
_GRID_WIDTH = 120


def prose(text: str) -> str:
    """Escaped so that no markup, HTML, link, emoji, mention or issue reference in it takes effect."""
    text = re.sub(r"([\\`*_\[\]|~$!#])", r"\\\1", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    return re.sub(r"(@|\\#|:(?=//|[a-z+]+[\w\\]*:)|www(?=\.))", "\\1&#8203;", text)


def fenced(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}" if text else ""


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>" if body else ""


def _item(label: str, item: Finding | Cause) -> Iterator[str]:
    yield f"**{label}** {prose(item.id)} ({item.layer}): {prose(item.summary)}"
    lines = [f"- {line}" for line in item.evidence]
    if isinstance(item, Cause) and item.upstream:
        lines.append(f"Known: {item.upstream}")
    if item.fix:
        lines += ["Next:" if isinstance(item, Cause) else "Fix:", item.fix]
    yield fenced(lines)


def _table(rows: Iterable[tuple[str, str]]) -> list[str]:
    rows = list(rows)
    width = max((len(label) for label, _ in rows), default=0) + 2
    return [label.ljust(width) + text for label, text in rows]


def _details(facts: Facts) -> Iterator[tuple[str, str]]:
    """Whatever else torch.utils.collect_env and the libraries' issue templates ask for."""
    system, torch, tools = facts.system, facts.torch, facts.toolkit
    yield "Kernel", str(system.kernel)
    yield "CPU", f"{system.cpu or 'unknown'}, {system.cpus} usable"
    yield "RAM", f"{size(system.memory_available or 0)} of {size(system.memory_total or 0)} available"
    if torch:
        for label, value in (
            ("torch debug build", torch.debug),
            ("torch commit", torch.git),
            ("ROCm", torch.hip),
            ("C++11 ABI", torch.cxx11_abi),
            ("cuDNN", torch.cudnn),
            ("NCCL", torch.nccl),
        ):
            yield label, "none or unknown" if value is None else str(value)
    for toolkit in tools.others:
        yield "Other toolkit", f"nvcc {toolkit.version} in {toolkit.home}"
    yield from (("NVRTC", path) for path in tools.nvrtc)
    yield from facts.environment.items()
    yield from ((f"unknown: {name}", reason) for name, reason in facts.unknown.items())


def _packages(facts: Facts) -> Iterator[tuple[str, str]]:
    for package in facts.packages:
        targets = " ".join(package.targets)
        origin = package.source and f"from {package.source}"
        yield f"{package.name}=={package.version or '?'}", "  ".join(filter(None, [package.installer, origin, targets]))


def _blocks(report: Report) -> Iterator[str]:
    verdict = "" if report.command == "explain" else f": {report.verdict.upper()}"  # a log has causes, and no verdict
    yield f"### envdoctor {report.command}{verdict}\n\n{prose(report.headline)}"
    if report.error:
        where = f", in {prose(report.error.library)}" if report.error.library else ""
        heading = common.LOG_HEADINGS[report.error.level]
        yield f"{heading}, on line {report.error.line}{where}:\n{fenced([report.error.text])}"
        if report.error.before:
            yield f"{common.JUST_BEFORE}\n{fenced([report.error.before])}"
        if report.error.later:
            yield f"{common.FURTHER_DOWN}\n{fenced([report.error.later])}"
        yield fenced(["Next:", report.error.fix] if report.error.fix else [])
    for cause in report.causes:
        yield from _item(cause.state, cause)
    for finding in common.findings_once(report):
        yield from _item(finding.severity, finding)
    if asides := common.asides(report):
        yield f"{common.ASIDES}\n{fenced(asides)}"
    for section in plan.sections(report.plan):
        yield f"**{section.title}**"
        for number, step in enumerate(section.steps, 1):
            yield f"Step {number}: {prose(step.summary)}. {prose(step.reason)}"
            yield fenced([step.fix])
        yield fenced(section.lines)
    facts = report.facts
    yield fenced([*_table(common.fact_rows(report, facts) if facts else ()), *common.remarks(report)])
    yield _folded("Probes", fenced(grid.lines(Page(_GRID_WIDTH, colour=False), report)))
    if facts:
        made_by = "envdoctor", f"{report.envdoctor}, at {report.created}"
        yield _folded("Packages", fenced(_table(_packages(facts))))
        yield _folded("System and build", fenced(_table([made_by, *_details(facts)])))
    failed = [
        f"{step.name}: {step.status}: {step.detail}\n{step.trace}".strip() for step in report.steps if step.failed
    ]
    yield _folded("Failed steps", fenced(failed))


def _length(text: str) -> int:
    """As a browser counts it, where an emoji is two."""
    return len(text.encode("utf-16-le")) // 2


def _shortened(report: Report, limit: int) -> Report:
    """With no text longer than `limit`. A fix is whole or absent, since a part of a command does something else."""

    def cut(field: str, text: str) -> str:
        if len(text) <= limit:
            return text
        return "Left out for its length." if field in FIELDS_WITH_COMMANDS else shorten(text, limit - 4) + " ..."

    return codec.map_text(report, cut)


def _ever_shorter(report: Report) -> Iterator[Report]:
    """The report, and then with less and less of the detail that matters least."""
    yield report
    report = _shortened(report, 300)
    yield report
    failed = tuple(probe for probe in report.probes if probe.failed)
    report = replace(report, probes=failed[:50], inputs=(), ranks=())
    yield report
    yield replace(report, findings=report.findings[:10], ignored=(), steps=(), probes=(), facts=None)


def _attachment(report: Report, room: int) -> str:
    """Plain JSON if it fits, else compressed, else shortened."""
    for candidate in _ever_shorter(report):
        text = codec.dumps(candidate, compact=True).replace("`", "\\u0060").replace("<", "\\u003c")
        language = "json"
        if len(text) > room:
            text = PACKED + base64.b64encode(zlib.compress(text.encode(), 9)).decode()
            language = "text"
        if len(text) <= room:
            title = "Report" if candidate is report else "Shortened report"
            return _folded(f"{title} for <code>envdoctor show</code>", fenced([text], language))
    return ""


def render(report: Report) -> str:
    blocks, room = [], LIMIT // 2
    for block in filter(None, _blocks(_shortened(tamed(report), 4000))):
        room -= _length(block)
        if room < 0:
            blocks.append("The rest is in the attached report.")
            break
        blocks.append(block)
    body = "\n\n".join(blocks)
    return f"{body}\n\n{_attachment(report, LIMIT - 200 - _length(body))}\n"
