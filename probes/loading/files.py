"""What `envdoctor data` asks of a worker: load one file, and apply the contracts to what it holds."""

from __future__ import annotations

import gc
import pickle
from collections import Counter
from typing import Any

from ..contracts.walk import FileChecker
from . import formats

#: Problems of one kind that are kept for one file. The rest are only counted.
MOST_KEPT = 5


def examine(path: str, training: bool, classes: int | None) -> dict[str, Any]:
    gc.disable()  # loading makes millions of small objects, and frees none
    try:
        value = formats.load(path)
    except (EOFError, pickle.UnpicklingError) as error:
        return {"unreadable": f"it is cut short or damaged ({error})"}
    except OSError as error:
        return {"unreadable": error.strerror}
    except ValueError as error:
        return {"unreadable": str(error)}
    except Exception as error:  # a damaged file can break any assumption about its layout
        return {"unreadable": f"it is damaged ({type(error).__name__}: {error})"}
    finally:
        gc.enable()

    walk = FileChecker(training, classes)
    problems = walk.check(value, path)
    kept = []
    counts: Counter[str] = Counter()
    for problem in problems:
        counts[f"{problem.severity} {problem.id}"] += 1
        if counts[f"{problem.severity} {problem.id}"] <= MOST_KEPT:
            kept.append(problem)
    return {
        "problems": kept,
        "counts": counts,
        "recognised": walk.recognised,
        "unrecognised": list(walk.unrecognised)[:20],
    }
