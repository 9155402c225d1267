"""Accounts for every file that `data` met, and sums up for the judge."""

import bisect
import os
import sys
from collections import Counter

from ..model import steps
from ..model.errors import UsageError
from ..model.report import Input, InputState, Report, Severity
from ..model.steps import Step
from ..platforms import processes
from ..probes.loading import suffixes
from ..probes.plurals import count
from ..probes.worker.results import FileContents, FileProblem
from ..workers.outcome import Outcome
from .files import File

MOST_EVIDENCE = 5
#: Files that the report lists by name. It counts the rest by suffix, so that it stays small enough to open.
MOST_LISTED = 10_000
#: A folder is mostly unread when more than these shares of its data files, or of their bytes, went unchecked.
_MOST_UNREAD_FILES, _MOST_UNREAD_BYTES = 0.5, 0.9
_UNREAD: tuple[InputState, ...] = ("unsupported", "not recognised")
_FORMATS = f"These are read: {' '.join(suffixes.ALL)}"


class Tally:
    """Of each kind of problem only the first few are kept."""

    def __init__(self, named: list[str], several: bool) -> None:
        self._named, self._several = dict.fromkeys(named), several
        self._listed: list[Input] = []
        self._unlisted: Counter[tuple[InputState, str]] = Counter()
        self._data_files: list[tuple[File, InputState]] = []
        self._failures: list[Step] = []
        self._unchecked: list[str] = []
        self._problems: dict[tuple[Severity, str], FileProblem] = {}

    def add_unopened(self, file: File) -> None:
        if file.kind == "unlisted folder":
            self._unchecked.append(f"{file.path}: the folder cannot be listed")
        self._note(file, "not data" if file.kind == "not data" else "unsupported")

    def add(self, file: File, outcome: Outcome[FileContents]) -> None:
        if outcome.passed:
            self.add_contents(file, outcome.value)
        elif any(mark in outcome.detail for mark in processes.OUT_OF_CPU_TIME):  # see probes/loading/limits.py
            reason = "it takes more time than a file of its size may take"
            self.add_contents(file, FileContents("refused", reason, [], {}, []))
        else:
            self._failures.append(Step(steps.READ_FILE, outcome.status, detail=f"{file.path}: {outcome.detail}"))
            self._note(file, "unsupported")

    def add_contents(self, file: File, contents: FileContents) -> None:
        is_named = file.path in self._named
        if contents.state == "unknown format":
            reason = f"its format is not one that is read. {_FORMATS}"
            contents = contents._replace(reason=reason if is_named else "")
        if contents.state != "read" and contents.reason and is_named and not self._several:
            raise UsageError(f"{file.path}: {contents.reason}")
        state = _state(contents)
        problems = contents.problems
        if state == "damaged":
            problems = problems or [FileProblem("data-unreadable", "error", [contents.reason], 1)]
        elif contents.reason:
            self._unchecked.append(f"{file.path}: {contents.reason}")
        elif state == "not recognised" and is_named:
            self._unchecked.append(f"{file.path}: nothing in it has a known name or shape")
        for problem in problems:
            self._add_problem(file.path, problem)
        recognised = tuple(_amount(number, kind) for kind, number in contents.recognised.items())
        self._note(file, state, recognised, tuple(contents.unrecognised))

    def _note(
        self, file: File, state: InputState, recognised: tuple[str, ...] = (), unrecognised: tuple[str, ...] = ()
    ) -> None:
        if state != "not data":
            self._data_files.append((file, state))
        if len(self._listed) < MOST_LISTED:
            self._listed.append(Input(file.path, recognised, unrecognised, state))
        else:
            self._unlisted[state, _pattern(file.path)] += 1

    def _add_problem(self, file: str, problem: FileProblem) -> None:
        earlier = self._problems.get((problem.severity, problem.id), problem._replace(messages=[], total=0))
        new = [f"{file}: {message}" if self._several else message for message in problem.messages]
        messages = [*earlier.messages, *new][: 1 + MOST_EVIDENCE]
        self._problems[problem.severity, problem.id] = problem._replace(
            messages=messages, total=earlier.total + problem.total
        )

    def _data_files_in(self, folder: str) -> list[tuple[File, InputState]]:
        """They must have been sorted."""
        inside = os.path.join(folder, "")
        start, end = (
            bisect.bisect_left(self._data_files, path, key=lambda met: met[0].path)
            for path in (inside, inside + chr(sys.maxunicode))
        )
        return self._data_files[start:end]

    def _mostly_unread(self, folder: str) -> str | None:
        """Says what went unchecked, if that is most of the folder."""
        met = self._data_files_in(folder)
        if not met:
            return f"{folder} has no data file. {_FORMATS}"
        unread = [(file, state) for file, state in met if state in _UNREAD]
        unread_bytes, all_bytes = (sum(file.size for file, _ in files) for files in (unread, met))
        if len(unread) <= _MOST_UNREAD_FILES * len(met) and unread_bytes <= _MOST_UNREAD_BYTES * all_bytes:
            return None
        kinds = Counter((_pattern(file.path), state) for file, state in unread).most_common(MOST_EVIDENCE)
        listed = ", ".join(f"{number:,} {pattern} {state}" for (pattern, state), number in kinds)
        share = f", with {unread_bytes / all_bytes:.0%} of the bytes," if all_bytes else ""
        return f"{folder}: {len(unread):,} of {count(len(met), 'data file')}{share} went unchecked ({listed})"

    def judged(self, interrupted: bool) -> Report:
        from ..judge import InputEvidence, judge
        from ..judge.evidence import InvalidInput

        invalid = []
        for problem in self._problems.values():
            first, *evidence = _with_the_rest(problem.messages, problem.total)
            invalid.append(InvalidInput(problem.id, problem.severity, first, tuple(evidence)))
        self._data_files.sort()
        folders = [] if interrupted else filter(os.path.isdir, self._named)
        counted = (Input(pattern, state=state, files=files) for (state, pattern), files in self._unlisted.items())
        evidence_of_data = InputEvidence(
            invalid=tuple(invalid),
            files=(*self._listed, *counted),
            unchecked=tuple(_with_the_rest(self._unchecked[:MOST_EVIDENCE], len(self._unchecked))),
            mostly_unread=tuple(filter(None, map(self._mostly_unread, folders)))[:MOST_EVIDENCE],
            steps=tuple(self._failures),
            interrupted=interrupted,
        )
        return judge(evidence_of_data)


def _state(contents: FileContents) -> InputState:
    if contents.state == "read":
        return "checked" if contents.recognised else "not recognised"
    return "damaged" if contents.state == "damaged" else "unsupported"


def _with_the_rest(lines: list[str], total: int) -> list[str]:
    return [*lines, f"and {total - len(lines):,} more"] if total > len(lines) else lines


def _pattern(path: str) -> str:
    return "*" + os.path.splitext(path)[1].lower()


def _amount(number: int, kind: str) -> str:
    """'3 sets of boxes'."""
    noun = kind.partition(" of ")[0].partition(" (")[0]
    return count(number, noun) + kind[len(noun) :]
