"""The report for a terminal: facts, then probes, then findings, and the verdict last, where the eye ends up."""

from collections.abc import Iterable, Iterator

from ...model.needs import ONLY_BY_HAND
from ...model.options import Options
from ...model.report import Finding, Report
from ...model.units import listing
from ..inert import tamed
from . import common, grid, plan
from .page import Page


def _facts(page: Page, report: Report) -> Iterator[str]:
    rows = list(common.fact_rows(report, report.facts)) if report.facts else []
    width = max((len(label) for label, _ in rows), default=0) + 2
    for label, text in rows:
        yield from page.wrap(text, label.ljust(width), style="bold")


def _asides(page: Page, report: Report) -> Iterator[str]:
    if asides := common.asides(report):
        yield from page.wrap(common.ASIDES)
    for aside in asides:
        yield from page.wrap(aside, "  - ", style="dim")


def _log_error(page: Page, report: Report) -> Iterator[str]:
    if report.error:
        where = f", in {report.error.library}" if report.error.library else ""
        yield page.paint(f"{common.LOG_HEADINGS[report.error.level]} (line {report.error.line}{where})", "bold")
        yield from page.wrap(report.error.text, "  ")
        if report.error.before:
            yield from page.wrap(f"{common.JUST_BEFORE} {report.error.before}", "  ")
        if report.error.later:
            yield from page.wrap(f"{common.FURTHER_DOWN} {report.error.later}", "  ", style="dim")
        yield from page.fix(report.error.fix, "  Next:")


def _fix_can_mend(finding: Finding) -> bool:
    """Not if its own advice says so already."""
    installs = any(not isinstance(need, ONLY_BY_HAND) for need in finding.needs)
    return finding.severity == "error" and installs and "envdoctor fix" not in finding.fix


def _on_to_fix(options: Options) -> str:
    """`fix` takes only some of the options of `check`."""
    given = {
        "PROJECT": options.project,
        "--python": options.python_given,
        "--target": options.targets,
        "--target-driver": options.target_driver,
        "--require": options.require,
    }
    same = listing([name for name, value in given.items() if value])
    command = f"`envdoctor fix` with the same {same}" if same else "`envdoctor fix`"
    return f"For one plan of these repairs, run {command}. Add --apply to carry it out."


def _from_a_cause_to_fix(report: Report) -> str | None:
    """Where the check has confirmed the first cause. `explain` chose --require itself, so that is spelt out."""
    fixes = [cause.fix for cause in report.causes[:1] if cause.state == "confirmed"]
    if not any(_fix_can_mend(finding) and finding.fix in fixes for finding in report.findings):
        return None
    command = " ".join(["envdoctor fix", *(f"--require {name}" for name in report.options.require), "--apply"])
    same = ", with the same --python," if report.options.python_given else ""
    return f"`{command}`{same} does this for you, and tries it on a copy first."


def _section(page: Page, section: plan.Section) -> Iterator[str]:
    yield page.paint(section.title, "bold")
    for number, step in enumerate(section.steps, 1):
        yield from page.wrap(step.summary, f"{number}. ", style="bold")
        if step.reason:
            yield from page.wrap(step.reason, "   Why: ", "   ", "dim")
        yield from page.commands_and_prose(step.fix.splitlines(), "   ")
    for text in section.lines:
        first, *rest = text.splitlines() or [""]
        yield from page.wrap(first, "- ")
        yield from page.commands_and_prose(rest, "  ")


def _verdict(page: Page, report: Report) -> Iterator[str]:
    label = "" if report.command == "explain" else f"{report.verdict.upper()}  "
    # A no-break space keeps the unit on the same line as its number.
    sentence = f"{report.headline} ({report.seconds:.1f}\u00a0s)"
    for line in page.wrap(sentence, label, style=report.verdict if label else None):
        yield line.replace("\u00a0s)", " s)")


def findings(report: Report, width: int, colour: bool) -> str:
    page = Page(width, colour)
    return "".join(f"{line}\n" for each in tamed(report).findings for line in page.item(each.severity, each))


def render(report: Report, width: int = 80, colour: bool = False) -> str:
    report, page = tamed(report), Page(width, colour)
    hides_probes = report.plan or (report.error and not any(probe.failed for probe in report.probes))
    blocks: list[Iterable[str]] = [_facts(page, report), () if hides_probes else grid.lines(page, report)]
    blocks.append(line for remark in common.remarks(report) for line in page.wrap(remark, rest="  "))
    blocks += [page.item(finding.severity, finding) for finding in common.findings_once(report)]
    if report.command == "check" and any(map(_fix_can_mend, report.findings)):
        blocks.append(page.wrap(_on_to_fix(report.options)))
    blocks += [_asides(page, report), _log_error(page, report)]
    blocks += [page.item(cause.state, cause, "Next") for cause in report.causes]
    if report.command == "explain" and (offer := _from_a_cause_to_fix(report)):
        blocks.append(page.wrap(offer))
    blocks += [_section(page, section) for section in plan.sections(report.plan)]
    blocks.append(_verdict(page, report))
    paragraphs = ["\n".join(block) for block in blocks]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
