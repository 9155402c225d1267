"""Runs the installed command as a user would."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import envdoctor

ENVDOCTOR = [str(Path(sys.executable).with_name("envdoctor"))]
ROOT = Path(__file__).parents[2]
_FOREIGN = ("CUDA_", "SLURM", "TORCH", "NVIDIA_", "PYTHONPATH", "NO_COLOR")
#: These depend on the machine that the tests run on.
AMBIENT = {
    "shm-too-small",
    "memory-host-limit",
    "python-headers-missing",
    "toolkit-missing",
    "cuda-home-invalid",
    "nvcc-torch-mismatch",
    "python-not-on-path",
}


def environment(extra=None):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**clean, "PATH": path, "COLUMNS": "100", **{name: str(value) for name, value in (extra or {}).items()}}


def run(*arguments, env=None, command=ENVDOCTOR, **options):
    options = {"capture_output": True, "text": True, "timeout": 600, **options}
    return subprocess.run([*map(str, command), *map(str, arguments)], env=environment(env), check=False, **options)


@functools.cache
def validator():
    import jsonschema  # not at the top: the tests for a real GPU run where only pytest is installed

    return jsonschema.Draft202012Validator(
        json.loads(Path(envdoctor.__file__).with_name("report.schema.json").read_text())
    )


class Result:
    """A JSON report that has been checked against the schema and against its exit code."""

    def __init__(self, done, validate=True):
        assert done.stdout.startswith("{"), done.stderr
        self.code, self.text, self.json = done.returncode, done.stdout, json.loads(done.stdout)
        if validate:
            validator().validate(self.json)
        self.verdict, self.facts = self.json["verdict"], self.json["facts"]
        if self.json["command"] != "explain":
            assert (
                self.code
                == {"pass": 0, "warn": self.json["options"]["strict"], "fail": 1, "incomplete": 3}[self.verdict]
            )

    @property
    def ids(self):
        """The errors and warnings, in order."""
        return [f["id"] for f in self.json["findings"] if f["severity"] != "info" and f["id"] not in AMBIENT]

    @property
    def errors(self):
        return [(f["id"], f["package"]) for f in self.json["findings"] if f["severity"] == "error"]

    def finding(self, kind):
        found = [finding for finding in self.json["findings"] if finding["id"] == kind]
        assert len(found) == 1, self.json["findings"]
        return {**found[0], "evidence": "\n".join(found[0]["evidence"])}

    def probes(self, **wanted):
        return [probe for probe in self.json["probes"] if all(probe[key] == value for key, value in wanted.items())]

    def statuses(self, **wanted):
        return {probe["status"] for probe in self.probes(**wanted)}

    def step(self, name):
        return next(step for step in self.json["steps"] if step["name"] == name)


def report(*arguments, **options):
    return Result(run(*arguments, "--format", "json", **options))


def check(*arguments, **options):
    return report("check", *arguments, **options)


def documented(page, mark):
    """The code block on this page of the manual that holds the text `mark`."""
    blocks = (ROOT / "docs" / page).read_text().split("```")[1::2]
    return next(block for block in blocks if mark in block).partition("\n")[2]
