"""`envdoctor data`: has a worker examine each file, and sums up for the judge."""

import os
from collections.abc import Iterator

from ..model import steps
from ..model.errors import UsageError
from ..model.report import Input, Report, Severity
from ..model.steps import Step
from ..probes.plurals import count
from ..probes.worker import calls
from ..probes.worker.results import FileContents, FileProblem
from ..workers.outcome import Outcome
from ..workers.session import DISK_SECONDS
from ..workers.supervisor import Supervisor
from .files import SUFFIXES, find

MOST_EVIDENCE = 5
#: On top of the deadline for a step, a file gets a second for this many bytes.
_BYTES_A_SECOND = 5 << 20


def _read(
    supervisor: Supervisor, python: str, files: list[str], training: bool, classes: int | None
) -> Iterator[tuple[str, Outcome[FileContents]]]:
    parent = supervisor.start(python)
    # The current folder may be the downloaded data itself, so nothing is imported from it.
    imported = parent.call(DISK_SECONDS, calls.import_torch, as_script=False, variables={})
    if imported.status != "skipped" and not imported.passed:
        raise UsageError(
            f"reading tensors takes torch, and {python} cannot import it ({imported.detail}). Use --python"
        )
    worker = parent.fork()
    for file in files:
        seconds = DISK_SECONDS + (os.path.getsize(file) if os.path.exists(file) else 0) / _BYTES_A_SECOND
        yield file, worker.call(seconds, calls.examine_file, file, training, classes)
        if supervisor.cancelled:
            return
        if worker.death:
            worker.close()
            worker = parent.fork()


def examine(supervisor: Supervisor, python: str, paths: list[str], training: bool, classes: int | None) -> Report:
    files = find(paths)
    results = _Results(paths, several=len(files) > 1)
    with supervisor.naming_shortages():
        for file, outcome in _read(supervisor, python, files, training, classes) if files else ():
            results.add(file, outcome)
    return results.judged(supervisor.cancelled)


class _Results:
    """Sums up the files. Of each kind of problem only the first few are kept."""

    def __init__(self, named: list[str], several: bool) -> None:
        self.named, self.several = set(named), several
        self.files: list[Input] = []
        self.failures: list[Step] = []
        self.unchecked: list[str] = []
        self.problems: dict[tuple[Severity, str], FileProblem] = {}

    def add(self, file: str, outcome: Outcome[FileContents]) -> None:
        if not outcome.passed:
            self.failures.append(Step(steps.READ_FILE, outcome.status, detail=f"{file}: {outcome.detail}"))
            self.files.append(Input(file))
            return
        contents = outcome.value
        if contents.unreadable:
            if not self.several and file in self.named:
                raise UsageError(f"{file}: {contents.unreadable}")
            self._add_problem(file, FileProblem("data-unreadable", "error", [contents.unreadable], 1))
        elif not contents.recognised and file in self.named:
            self.unchecked.append(f"{file}: nothing in it has a known name or shape")
        for problem in contents.problems:
            self._add_problem(file, problem)
        recognised = [_amount(number, kind) for kind, number in contents.recognised.items()]
        self.files.append(Input(file, tuple(recognised), tuple(contents.unrecognised)))

    def _add_problem(self, file: str, problem: FileProblem) -> None:
        earlier = self.problems.get((problem.severity, problem.id), problem._replace(messages=[], total=0))
        new = [f"{file}: {message}" if self.several else message for message in problem.messages]
        messages = [*earlier.messages, *new][: 1 + MOST_EVIDENCE]
        self.problems[problem.severity, problem.id] = problem._replace(
            messages=messages, total=earlier.total + problem.total
        )

    def judged(self, interrupted: bool) -> Report:
        from ..judge import InputEvidence, judge
        from ..judge.evidence import InvalidInput

        invalid = []
        for problem in self.problems.values():
            first, *evidence = problem.messages
            if problem.total > len(problem.messages):
                evidence.append(f"and {problem.total - len(problem.messages):,} more")
            invalid.append(InvalidInput(problem.id, problem.severity, first, tuple(evidence)))
        unchecked = self.unchecked[:MOST_EVIDENCE]
        if not (unchecked or invalid or self.failures or any(file.recognised for file in self.files)):
            files = count(len(self.files), "file")
            unchecked = [f"nothing has a known name or shape, in {files} of the kinds {' '.join(SUFFIXES)}"]
        evidence_of_data = InputEvidence(
            invalid=tuple(invalid),
            files=tuple(self.files),
            unchecked=tuple(unchecked),
            steps=tuple(self.failures),
            interrupted=interrupted,
        )
        return judge(evidence_of_data)


def _amount(number: int, kind: str) -> str:
    """'3 sets of boxes'."""
    noun = next((noun for noun in ("set", "edge list") if kind.startswith(noun)), kind)
    return count(number, noun) + kind[len(noun) :]
