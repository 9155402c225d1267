"""The command line of tools/prove-on-gpu."""

import argparse
import hashlib
import platform
import signal
from collections.abc import Sequence
from pathlib import Path

from . import machine as machines
from .machine import Machine
from .results import Results
from .runner import Runner, exit_code, tally
from .step import ROOT, Settings, Step
from .steps import STEPS

#: Leaves a minute of a ten-minute limit for starting up and for ending the last step's processes.
DEFAULT_BUDGET = 540


def absolute(text: str) -> Path:
    return Path(text).absolute()  # not resolved: a virtual environment's python is a link


def named_steps(text: str) -> list[Step]:
    names = text.split(",")
    for name in names:
        if name not in STEPS:
            raise argparse.ArgumentTypeError(f"there is no step {name!r}; the steps are {', '.join(STEPS)}")
    return [STEPS[name] for name in names]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="prove-on-gpu",
        description="Runs envdoctor on a real GPU, and saves what happened. See docs/hardware-proof.md.",
        epilog="Exits 0 if every chosen step passed on real hardware, 1 if one failed, 2 if it cannot start, else 3.",
    )
    add = parser.add_argument
    add("folder", nargs="?", default="gpu-proof", type=absolute, help="for the results (default: %(default)s)")
    add("--list", action="store_true", help="list the steps and their time limits")
    add("--steps", type=named_steps, action="extend", metavar="NAME,...", help="run only these, in this order")
    add("--budget", type=float, default=DEFAULT_BUDGET, metavar="SECONDS", help="for the run (default: %(default)s)")
    add("--sources", type=absolute, metavar="FOLDER", help="has the sdists of torch-cluster and torch-scatter")
    add("--builds", type=absolute, metavar="FOLDER", help="keep their builds here, and go on from what is there")
    add("--python", type=absolute, metavar="PATH", help="the interpreter with torch, if it is not this one")
    return parser


def source_digest() -> str:
    """Names the code that was proved, also in a copy that has no git history."""
    digest = hashlib.sha256()
    for folder in ("envdoctor", "probes", "kernels"):
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".py", ".toml", ".cu", ".h"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def heading(machine: Machine, results: Results) -> str:
    title = "REHEARSAL on a stand-in driver, which proves nothing of a GPU" if machine.rehearsal else "Hardware proof"
    return (
        f"== {title}. Started {results.started}, source {source_digest()}\n"
        f"{machine.gpus} x {machine.name}, capability {machine.capability}, driver {machine.driver}, "
        f"kernel {platform.release()}, Python {platform.python_version()}"
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if options.list:
        for step in STEPS.values():
            print(f"{step.name:<20}{step.seconds:4g} s  {step.description}")
        return 0

    steps = options.steps or [step for step in STEPS.values() if options.sources or not step.needs_sources]
    for step in steps:
        if step.needs_sources and not options.sources:
            parser.error(f"{step.name} needs --sources")
    try:
        machine = machines.examine()
        results = Results(options.folder, machine.rehearsal)
        results.begin(heading(machine, results))
    except (machines.NoGpu, OSError) as error:
        parser.exit(2, f"The proof cannot start: {error}\n")

    if others := [name for name, step in STEPS.items() if step not in steps]:
        results.summary(f"Not chosen: {', '.join(others)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = Runner(machine, Settings(options.python, options.sources, options.builds), results, options.budget)
    outcomes = [runner.run(step) for step in steps]
    results.summary(f"== {tally(outcomes)}. Exit code {exit_code(outcomes)}.")
    return exit_code(outcomes)
