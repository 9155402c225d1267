"""How the script of `run` ended. A script that died has not passed, whatever its inputs were."""

from collections.abc import Iterator

from ..evidence import InputEvidence
from ..registry import Detection, Kind, input_rule

FAILED = Kind("script-failed", "error", "data", "The script raised an exception, or exited with an error (`run`).")
UNFINISHED = Kind(
    "script-unfinished",
    "warning",
    "data",
    "The script is still running, was interrupted, or was killed with no chance to report (`run`).",
    incomplete=True,
)
NOTHING_SEEN = Kind(
    "script-not-checked", "warning", "data", "The script passed no input that has a contract (`run`).", incomplete=True
)
_EXPLAIN = "Give its output to `envdoctor explain`."


@input_rule
def ending(e: InputEvidence) -> Iterator[Detection]:
    if not e.script:
        return
    if e.script.ending == "raised":
        yield FAILED("The script raised an exception.", [e.script.detail, *e.script.trace], _EXPLAIN)
    elif e.script.ending == "exited":
        yield FAILED("The script exited with an error.", [e.script.detail], _EXPLAIN)
    elif e.script.ending == "unknown":
        yield UNFINISHED("The script is still running, or was stopped from outside.", [e.script.detail], _EXPLAIN)
    elif e.script.ending == "finished" and not e.script.checked and not e.invalid:
        fix = "`run` sees what enters a module or a watched call, outside compiled code and in this process."
        yield NOTHING_SEEN("No input of the script was checked.", (), fix)
