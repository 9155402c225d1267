"""`run` and `explain`, on tensors and errors that come from a GPU."""

from ..reports import Report
from ..step import ENVDOCTOR, SCRIPTS, StepRun

SCRIPT = SCRIPTS / "look_up.py"
VALID_ID, INVALID_ID = 3, 1000


def bad_input(run: StepRun) -> None:
    """`run` passes a valid id on a GPU and stops an invalid one; `explain` knows the error that it prevents."""
    valid = _watch(run, "valid id", VALID_ID)
    run.expect("valid id: exit code and verdict", (valid.code, valid.json["verdict"]), (0, "pass"))

    invalid = _watch(run, "invalid id", INVALID_ID)
    layers = [finding["layer"] for finding in invalid.json["findings"] if finding["severity"] == "error"]
    run.expect("invalid id: exit code and the errors' layers", (invalid.code, layers), (1, ["data"]))

    log = run.scratch / "job.log"
    log.write_text(run.run(run.python, SCRIPT, INVALID_ID).output, encoding="utf-8")
    causes = run.envdoctor("explain", "explain", "--no-check", log).json["causes"]
    run.expect("explain: the layer of the likeliest cause", [cause["layer"] for cause in causes[:1]], ["data"])


def _watch(run: StepRun, label: str, wanted: int) -> Report:
    path = run.scratch / f"{wanted}.json"
    done = run.run(*ENVDOCTOR, "run", *run.python_option, "--output", path, SCRIPT, wanted)
    return run.keep_report(label, done, path.read_text(encoding="utf-8") if path.exists() else "")
