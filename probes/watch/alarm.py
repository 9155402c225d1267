"""Reports an invalid input, and stops the script on an error."""

from __future__ import annotations

import itertools
import os
import threading
from typing import Any, Callable, Iterable, NamedTuple, NoReturn, Sequence

import torch

from ..contracts.interface import DataOptions
from ..contracts.problem import Problem, is_dense
from . import events, items, journal

#: A script may catch an error in every step. Past this many, its inputs are no longer saved.
_MOST_SAVED = 20
_saved, _explained = itertools.count(), itertools.count()
_warned: set[str] = set()
stopped = False
#: By the id and the text of the exception, which itself would keep its frames' tensors alive.
_last_explained: dict[tuple[int, str], str] = {}
#: In a notebook, SystemExit would be taken for a wish to leave the kernel.
stops_by_exit = True


class InvalidInputError(RuntimeError):
    """Stops a thread or a child process. A pool passes it on, and would wait for ever if its worker just exited."""


class Fault(NamedTuple):
    """Problems, with where they were met and the input that has them."""

    problems: Sequence[Problem]
    evidence: Sequence[str]
    value: Any = None


class _ThreadState(threading.local):
    #: Our own check is running, or a call that has had one, so the operations inside it need none.
    is_checked = False
    is_in_module = False
    #: What seemed wrong with the input of a module that is still running. It counts if an operation in it fails.
    suspected: Fault | None = None


thread = _ThreadState()


def reset() -> None:
    global stopped, _explained
    stopped, _explained = False, itertools.count()
    _warned.clear()


def _ends_script() -> bool:
    return stops_by_exit and journal.is_main_process() and journal.is_main_thread()


def stop() -> NoReturn:
    """Unwinds the script, so that its files are closed. `except Exception` does not catch SystemExit."""
    raise SystemExit(1) if _ends_script() else InvalidInputError("envdoctor stopped the script here")


def _with_input(event: events.Found, value: Any) -> events.Found:
    """Saves the input, if it can."""
    if value is None:
        return event
    name = f"{os.getpid()}-{next(_saved)}.pt"
    try:
        if isinstance(value, dict):
            value = {key: _own_copy(each) for key, each in value.items()}
        torch.save(value, os.path.join(journal.folder, name))
    except Exception:  # it holds something that cannot be pickled, or the disk is full
        return event
    return event._replace(saved=name, is_seen_by_data=_is_seen_by_data(value))


def _own_copy(value: Any) -> Any:
    """torch would save all that a slice was cut from, which may be the whole data set."""
    if not is_dense(value) or 0 in value.stride():  # a copy of an expanded tensor would be the larger
        return value
    return value.detach().to("cpu", copy=True)


def _is_seen_by_data(value: Any) -> bool:
    """An index, for one, is invalid only beside the operation that it was given to."""
    from ..contracts.walk import Checker

    try:
        return any(Checker(DataOptions(False, None)).check(value))
    except Exception:
        return False


def _event(problem: Problem, fault: Fault) -> events.Found:
    message, lines = items.named(problem.message, fault.value)
    evidence = [*fault.evidence, *lines]
    return events.Found(problem.id, problem.severity, message, problem.advice, evidence, journal.who())


def errors(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error" and problem.id not in journal.ignored]


def has_new(problems: Iterable[Problem]) -> bool:
    """Whether `report` would say anything of these. If not, there is no need to work out where they are."""
    return any(problem.id not in _warned or errors([problem]) for problem in problems)


def report(fault: Fault, binary: str | None = None) -> None:
    """Tell of each kind of warning once. At an error, save the input and stop."""
    global stopped
    if fatal := errors(fault.problems):
        stopped = True
        journal.write_counts()
        event = _with_input(_event(fatal[0], fault), fault.value)
        journal.write(event._replace(binary=binary, ends_script=_ends_script()))
        stop()
    for problem in fault.problems:
        if problem.id not in _warned:
            _warned.add(problem.id)
            journal.write(_event(problem, fault)._replace(binary=binary))


def or_suspected(fault: Fault) -> Fault:
    """An operation's fault, or else the suspected fault of its module's input, which is nearer to the cause."""
    suspected = thread.suspected
    if suspected is None:
        return fault
    return suspected._replace(evidence=[*suspected.evidence, f"the operation that fails: {fault.problems[0].message}"])


def explanation_of(error: BaseException) -> str:
    """Empty if it has had none."""
    return _last_explained.get((id(error), str(error)), "")


def explain_exception(error: BaseException, find: Callable[[], Fault | None]) -> None:
    """torch has refused an input. The script may catch that, so the doctor waits to see whether it dies of it."""
    global _last_explained
    fault = find()
    first_line = str(error).strip().partition("\n")[0]
    if fault and first_line:
        _last_explained = {(id(error), str(error)): fault.problems[0].message}
        for problem in errors(fault.problems)[:1]:
            value = fault.value if next(_explained) < _MOST_SAVED else None
            journal.write(_with_input(_event(problem, fault), value)._replace(raised=first_line))
