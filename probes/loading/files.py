"""What `envdoctor data` asks of a worker: load one file, and apply the contracts to what it holds."""

from __future__ import annotations

import gc
import pickle

from ..contracts.walk import FileChecker
from ..worker.results import FileContents, FileProblem
from . import formats

#: Problems of one kind that are kept for one file. The rest are only counted.
MOST_KEPT = 5


def _unreadable(reason: str) -> FileContents:
    return FileContents(reason, [], {}, [])


def examine(path: str, training: bool, classes: int | None) -> FileContents:
    gc.disable()  # loading makes millions of small objects, and frees none
    try:
        value = formats.load(path)
    except (EOFError, pickle.UnpicklingError) as error:
        return _unreadable(f"it is cut short or damaged ({error})")
    except OSError as error:
        return _unreadable(error.strerror or str(error))
    except ValueError as error:
        return _unreadable(str(error))
    except Exception as error:  # a damaged file can break any assumption about its layout
        return _unreadable(f"it is damaged ({type(error).__name__}: {error})")
    finally:
        gc.enable()

    walk = FileChecker(training, classes)
    problems = walk.check(value, path)
    kinds: dict[tuple[str, str], FileProblem] = {}
    for problem in problems:
        new = FileProblem(problem.id, "error" if problem.severity == "error" else "warning", [], 0)
        kind = kinds.get((problem.id, problem.severity), new)
        messages = [*kind.messages, problem.message][:MOST_KEPT]
        kinds[problem.id, problem.severity] = kind._replace(messages=messages, total=kind.total + 1)
    return FileContents(None, list(kinds.values()), dict(walk.recognised), list(walk.unrecognised)[:20])
