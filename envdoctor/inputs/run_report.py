"""Makes the one report of a watched script from its journal. Standard output belongs to the script."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import cast

from ..judge import KINDS, InputEvidence, judge
from ..judge.evidence import Casualty, InvalidInput, Script
from ..model.errors import ResourceError, UsageError
from ..model.options import Options
from ..model.report import Report, Severity
from ..platforms.foreground import describe_signal, is_crash, signal_of
from ..probes.watch import events, places
from ..probes.watch.events import Death, Found
from ..report import stamp
from ..report.delivery import WIDTH, Delivery, in_colour, write
from ..report.inert import inert
from ..report.render import text
from ..wording import quote
from . import run_audit
from .run_journal import Journal

_FRAME = re.compile(r'File "(.*)", line (\d+) in ')
_MOST_FRAMES = 12
_MOST_CASUALTIES = 2  # when one rank dies, all the others do


class Reporter:
    def __init__(self, journal: Journal, delivery: Delivery, python: str) -> None:
        self._journal, self._delivery, self._python = journal, delivery, python
        self._started = time.monotonic()

    def _judged(self, script: Script, invalid: Iterable[InvalidInput] = ()) -> Report:
        evidence = InputEvidence(options=Options(ignore=self._journal.ignore), invalid=tuple(invalid), script=script)
        return stamp.stamped(judge(evidence), self._started)

    def save_draft(self) -> None:
        """What --output holds until the end, and keeps if we are killed. An older report must not stand for it."""
        self._delivery.save_draft(self._judged(Script("unknown")))

    def warn(self, warnings: list[Found]) -> None:
        for found in warnings:
            report = self._delivery.safe(self._judged(Script("finished"), [_invalid(found)]), keep_node=False)
            if report.findings:
                write("envdoctor: " + text.findings(report, WIDTH, in_colour(2)), 2)

    def report(self, code: int) -> Report:
        """`code` is the script's exit code."""
        journal = self._journal
        script, log = self._ending(code)
        counts = journal.counts.values()
        script = script._replace(
            checked=sum(each.checked for each in counts),
            skipped=sum(each.skipped for each in counts),
            steps=max((each.steps for each in counts), default=0),
            extension_calls=sum(each.extension_calls for each in counts),
            processes=len(counts),
        )
        error = journal.error
        invalid = [_invalid(found) for found in journal.warnings.values() if not error or found.id != error.id]
        if script.ending == "exited" and (refused := journal.last_refused()):
            invalid.append(_invalid(refused._replace(severity="warning"), ["the script caught torch's error for this"]))

        check, answer = run_audit.examine(self._python, log) if log or error else (None, None)
        if error and error.id == events.LAUNCH_FAILED:
            invalid.insert(0, _invalid(run_audit.with_reason(error, check)))
        elif error:
            invalid.insert(0, _invalid(error, journal.keep_input(error)))
        if not answer:
            return replace(self._judged(script, invalid), facts=check.facts if check else None)
        report = self._judged(script._replace(answer=answer.headline if answer.error else ""), invalid)
        return replace(report, facts=answer.facts, causes=answer.causes)

    def _ending(self, code: int) -> tuple[Script, str]:
        """With the text that `explain` should read, if something died."""
        journal = self._journal
        if journal.error:
            return Script("stopped"), ""
        crashes = [
            Death("process", who, stack.partition("\n")[0], _frames(stack), stack)
            for who, stack in journal.crashed_children()
        ]
        others = [*crashes, *(death for death in journal.deaths if death.of != "script")]
        own = next((death for death in reversed(journal.deaths) if death.of == "script"), None)
        # A child's death comes before its parent's, which often only says that the child died.
        log = "".join(death.log for death in others if death.of == "process")
        script = Script("finished", others=tuple(map(_casualty, others[:_MOST_CASUALTIES])))
        name = signal_of(code)
        if code == 0:
            return script, log
        if own and (name is None or name == "SIGINT"):
            detail = f"{own.who}: {own.summary}" if own.who else own.summary
            script = script._replace(detail=quote(detail, 600), trace=_trace(own))
            if name:
                return script._replace(ending="unknown"), ""
            return script._replace(ending="raised"), log + own.log
        if name is None:
            return script._replace(ending="exited", detail=f"exit code {code}"), log or f"exit code {code}\n"
        stack = journal.main_stack()
        detail = describe_signal(code)
        ending = script._replace(ending="crashed" if is_crash(name) else "unknown", detail=detail, trace=_frames(stack))
        return ending, f"{log}{detail}\n{stack}"

    def words(self, report: Report, with_warnings: bool) -> str:
        """One line, if there is nothing to act on. `run` has printed the warnings already, when they happened."""
        shown = [
            finding
            for finding in report.findings
            if finding.severity == "error" or with_warnings or finding.id not in self._journal.warnings
        ]
        if report.facts or any(not KINDS[finding.id].incomplete for finding in shown):
            return "\n" + self._delivery.render(replace(report, findings=tuple(shown)), "text", 2)
        return f"envdoctor: {report.verdict.upper()}. {report.headline}\n"

    def deliver(self, report: Report) -> None:
        """A report that cannot be saved does not change the script's exit code."""
        printed = None if self._delivery.form else self.words(report, with_warnings=False)
        try:
            self._delivery.deliver(report, printed, descriptor=2)
        except (UsageError, ResourceError) as error:
            write(f"envdoctor: {inert(str(error))}\n", 2)


def _invalid(found: Found, more: Iterable[str] = ()) -> InvalidInput:
    message = f"{found.who}: {found.message}" if found.who else found.message
    evidence = tuple(quote(line, 600) for line in (*found.evidence, *more))
    return InvalidInput(found.id, cast(Severity, found.severity), message, evidence, found.advice)


def _trace(death: Death) -> tuple[str, ...]:
    return tuple(map(quote, death.stack))


def _casualty(death: Death) -> Casualty:
    return Casualty(death.who, death.of == "thread", quote(death.summary, 600), _trace(death))


def _frames(stack: str) -> tuple[str, ...]:
    """faulthandler puts the innermost first. These are as in a traceback."""
    frames = [
        (path, int(number)) for path, number in _FRAME.findall(stack) if "probes/watch" not in path.replace("\\", "/")
    ]
    frames = [frame for frame in frames if not frame[0].startswith("<frozen ")]  # they would crowd out the last one
    users = [frame for frame in frames[_MOST_FRAMES:] if places.is_users_file(frame[0])]
    return tuple(quote(places.line(*frame)) for frame in reversed(frames[:_MOST_FRAMES] + users[:3]))
