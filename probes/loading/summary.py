"""What is kept of the problems in one file, or in one value in memory."""

from __future__ import annotations

from typing import Iterable

from ..contracts.problem import Problem
from ..contracts.walk import Checker
from ..worker.results import FileContents, FileProblem

#: Problems of one kind that are kept. The rest are only counted.
MOST_KEPT = 5
_MOST_NAMES = 20
_LONGEST_TEXT = 1000


class Summary:
    def __init__(self) -> None:
        self._kinds: dict[tuple[str, str], FileProblem] = {}

    def add(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            new = FileProblem(problem.id, "error" if problem.severity == "error" else "warning", [], 0)
            kind = self._kinds.get((problem.id, problem.severity), new)
            messages = [*kind.messages, problem.message[:_LONGEST_TEXT]][:MOST_KEPT]
            self._kinds[problem.id, problem.severity] = kind._replace(messages=messages, total=kind.total + 1)

    def has_errors(self) -> bool:
        return any(kind.severity == "error" for kind in self._kinds.values())

    def contents(self, checker: Checker) -> FileContents:
        names = [name[:_LONGEST_TEXT] for name in list(checker.unrecognised)[:_MOST_NAMES]]
        return FileContents("read", "", list(self._kinds.values()), dict(checker.recognised), names)
