"""Puts all that a check has found before the judge."""

from ..judge import Evidence, judge
from ..model.facts import Facts
from ..model.report import Probe, Rank, Report
from ..model.routes import CORE_OPS, CPU, HARDWARE, TOOLCHAINS
from ..report import stamp
from ..workers.session import Session


def conclude(session: Session, facts: Facts, started: float, ranks: tuple[Rank, ...] = ()) -> Report:
    """`started` is from time.monotonic."""
    evidence = Evidence(
        facts=facts,
        options=session.options,
        probes=tuple(sorted(session.probes, key=_place_in_report)),
        steps=tuple(sorted(session.steps.values(), key=lambda step: step.name)),
        ranks=ranks,
        interrupted=session.supervisor.cancelled,
    )
    return stamp.stamped(judge(evidence), started)


def _place_in_report(probe: Probe) -> tuple[object, ...]:
    """GPUs before the CPU. On each: our kernels, torch, the libraries by name, and the tests of the hardware."""
    first = [*TOOLCHAINS, "torch"]
    route = first.index(probe.route) if probe.route in first else len(first)
    device = probe.device == CPU, len(probe.device), probe.device
    return *device, route, probe.route == HARDWARE, probe.route, probe.op not in CORE_OPS
