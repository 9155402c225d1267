"""How the script of `run` ended. A script that died has not passed, whatever its inputs were."""

from collections.abc import Iterator

from ..evidence import InputEvidence
from ..registry import Detection, Kind, input_rule

FAILED = Kind(
    "script-failed", "error", "data", "The script raised an exception, exited with an error, or crashed (`run`)."
)
CHILD_FAILED = Kind(
    "script-child-failed",
    "error",
    "data",
    "A process that the script started died of an exception, or crashed (`run`). A warning for a thread.",
)
UNFINISHED = Kind(
    "script-unfinished",
    "warning",
    "data",
    "The script is still running, was interrupted, or was killed (`run`).",
    incomplete=True,
)
NOTHING_SEEN = Kind(
    "script-not-checked", "warning", "data", "The script used nothing that `run` can check.", incomplete=True
)
_DEATHS = {"raised": "raised an exception", "exited": "exited with an error", "crashed": "crashed"}
_EXPLAIN = "Give its output to `envdoctor explain`."


@input_rule
def ending(e: InputEvidence) -> Iterator[Detection]:
    script = e.script
    if not script:
        return
    answer = script.answer or _EXPLAIN
    for other in script.others:
        summary, seen = f"{other.who} died.", [other.detail, *other.trace]
        if other.is_thread:
            yield CHILD_FAILED(summary, seen, _EXPLAIN, severity="warning")
        else:
            yield CHILD_FAILED(summary, seen, answer)
    seen = [script.detail, *script.trace]
    if script.ending in _DEATHS:
        yield FAILED(f"The script {_DEATHS[script.ending]}.", seen, answer)
    elif script.ending == "unknown" and script.detail:
        yield UNFINISHED("The script was stopped from outside.", seen, answer)
    elif script.ending == "unknown":
        yield UNFINISHED("The script is still running, or envdoctor was killed.", (), _EXPLAIN)
    elif script.ending == "finished" and not script.checked and not e.invalid and not script.others:
        fix = "Run the script that calls the model, with torch.compile off: `run` checks modules, losses and indexing."
        yield NOTHING_SEEN("No input of the script was checked.", (), fix)
