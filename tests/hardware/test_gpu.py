"""The steps of the hardware proof, one test each: `python -m pytest -m gpu`. See docs/hardware-proof.md."""

import math
import os
from pathlib import Path

import pytest

from tools.proof import cli, machine
from tools.proof.results import Results
from tools.proof.runner import Runner, Status
from tools.proof.step import Settings
from tools.proof.steps import STEPS

pytestmark = pytest.mark.gpu

SOURCES = os.environ.get("ENVDOCTOR_SOURCES")
SETTINGS = Settings(sources=Path(SOURCES).absolute() if SOURCES else None)


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    try:
        found = machine.examine()
    except machine.NoGpu as error:
        pytest.skip(str(error))
    results = Results(tmp_path_factory.mktemp("gpu-proof"), found.rehearsal)
    results.begin(cli.heading(found, results))
    return Runner(found, SETTINGS, results, budget=math.inf)


@pytest.mark.parametrize("name", STEPS)
def test_step(runner, name):
    if STEPS[name].needs_sources and not SOURCES:
        pytest.skip("ENVDOCTOR_SOURCES names no folder of source distributions")
    outcome = runner.run(STEPS[name])
    if runner.interrupted:
        raise KeyboardInterrupt
    if outcome.status in (Status.SKIPPED, Status.REHEARSED):
        pytest.skip(str(outcome))
    assert outcome.status is Status.PASSED, f"{outcome}\nThe results are in {runner.results.folder}"
