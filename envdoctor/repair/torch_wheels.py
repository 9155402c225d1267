"""Chooses the published build of torch that fits the GPUs, the driver and Python."""

from collections.abc import Sequence

from ..model.facts import Card, Facts, Torch
from ..model.units import dotted, numbers
from ..probes.cuda.architectures import machine_code_runs
from ..tables import cuda, wheels
from ..tables.wheels import Version

PYTORCH_INDEX = "https://download.pytorch.org/whl/"
_ANY_DRIVER = (99,)


def index_for(torch: Torch) -> list[str]:
    return ["--index-url", PYTORCH_INDEX + wheels.tag(numbers(torch.cuda))]


def has_wheels(facts: Facts) -> bool:
    """The tables know this kind of machine."""
    return facts.system.machine in ("x86_64", None)


def choose(facts: Facts, cards: Sequence[Card], target_driver: str | None) -> Torch | None:
    """By GPU first and then by driver, keeping the installed version where a wheel of it fits."""
    installed = numbers(facts.torch.version if facts.torch else None)
    python = numbers(facts.python.version)
    drivers = [card.driver_cuda for card in cards if card.driver_cuda]
    if target_driver and (there := cuda.cuda_of_driver(target_driver)):
        drivers.append(there)
    oldest_driver = min(drivers, default=_ANY_DRIVER)

    def fits(version: Version, build: Version) -> bool:
        oldest_python, newest_python = wheels.TORCH[version].python
        if python and not oldest_python <= python[1] <= newest_python:
            return False
        targets = wheels.torch_targets(version, build)
        covered = all(any(machine_code_runs(sm, card.sm) for sm in targets) for card in cards)
        return covered and build[0] <= oldest_driver[0]

    def merit(candidate: tuple[Version, Version]) -> tuple[object, ...]:
        version, build = candidate
        return version == installed[:2], version, build <= oldest_driver, build[0], -build[1]

    published = [(version, build) for version, release in wheels.TORCH.items() for build in release.cuda]
    fitting = [candidate for candidate in published if fits(*candidate)]
    if not fitting or not has_wheels(facts):
        return None
    version, build = max(fitting, key=merit)
    archs = tuple(f"sm_{sm}" for sm in wheels.torch_targets(version, build))
    return Torch(dotted(installed if version == installed[:2] else version), dotted(build), archs=archs)
