"""`run` and `explain`, on tensors and errors that come from a GPU."""

from ..reports import Report
from ..step import ENVDOCTOR, SCRIPTS, StepRun
from .common import need_toolkit

SCRIPT = SCRIPTS / "look_up.py"
CALLER = SCRIPTS / "call_extension.py"
LAUNCH_FAILED = "extension-launch-failed"
VALID_ID, INVALID_ID = 3, 1000


def bad_input(run: StepRun) -> None:
    """`run` passes a valid id on a GPU and stops an invalid one; `explain` knows the error that it prevents."""
    valid = _watch(run, "valid id", SCRIPT, VALID_ID)
    run.expect("valid id: exit code and verdict", (valid.code, valid.json["verdict"]), (0, "pass"))

    invalid = _watch(run, "invalid id", SCRIPT, INVALID_ID)
    layers = [finding["layer"] for finding in invalid.json["findings"] if finding["severity"] == "error"]
    run.expect("invalid id: exit code and the errors' layers", (invalid.code, layers), (1, ["data"]))

    log = run.scratch / "job.log"
    log.write_text(run.run(run.python, SCRIPT, INVALID_ID).output, encoding="utf-8")
    causes = run.envdoctor("explain", "explain", "--no-check", log).json["causes"]
    run.expect("explain: the layer of the likeliest cause", [cause["layer"] for cause in causes[:1]], ["data"])


def failed_launch(run: StepRun) -> None:
    """`run` names an unchecked launch of code for another GPU, whether the runtime is shared or linked in."""
    toolkit = need_toolkit(run)
    include = run.run(run.python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout.strip()
    right, wrong = run.machine.capability, run.machine.wrong_capability
    for capability, linking in ((right, "shared"), (wrong, "shared"), (wrong, "static")):
        sm = capability.replace(".", "")
        label, folder = f"sm_{sm}, {linking}", run.scratch / f"{sm}-{linking}"
        folder.mkdir()
        flags = ["-shared", "-Xcompiler=-fPIC", f"-I{include}", f"-gencode=arch=compute_{sm},code=sm_{sm}"]
        flags += [f"-cudart={linking}", f"-Xlinker=-rpath,{toolkit / 'lib64'}"]
        build = run.run(toolkit / "bin/nvcc", *flags, SCRIPTS / "careless.cu", "-o", folder / "careless.so")
        if not run.expect_success(f"{label}: the build", build):
            continue
        report = _watch(run, label, CALLER, folder)
        found = [finding["id"] for finding in report.json["findings"]]
        run.expect(f"{label}: findings", found, [] if capability == right else [LAUNCH_FAILED])
        if capability == wrong:
            ignored = run.run(*ENVDOCTOR, "run", *run.python_option, "--ignore", LAUNCH_FAILED, CALLER, folder)
            run.expect(f"{label}: what the script itself sees", ignored.stdout.strip(), "last error: 209")


def _watch(run: StepRun, label: str, *script: object) -> Report:
    path = run.scratch / f"{label}.json"
    done = run.run(*ENVDOCTOR, "run", *run.python_option, "--output", path, *script)
    return run.keep_report(label, done, path.read_text(encoding="utf-8") if path.exists() else "")
