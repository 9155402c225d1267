"""Carries out the plan. Each GPU is one serial lane, as exclusive mode admits one context. Lanes run side by side."""

from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from ..gather.collector import Gathering
from ..model import codec
from ..model.facts import Binary, Facts, Gpu, Package
from ..model.report import Mismatch, Probe
from ..probes.catalog import LIBRARIES
from ..workers.session import spawn
from ..workers.supervisor import Outcome, Worker
from . import builds, plan
from .plan import Visit

DRIVER_ROUTES = ("nvrtc", "nvcc")
#: After this many hangs, a route is given up on a device: every further one would cost a whole deadline.
MOST_HANGS = 2


class Ready(NamedTuple):
    """A route whose build or import is done, and which has not touched its device yet."""

    worker: Worker | None  # None for one that needs no torch
    opening: tuple[object, ...]  # the arguments of open_route


class Probing:
    def __init__(self, gathering: Gathering) -> None:
        self.gathering, self.bench, self.options = gathering, gathering.bench, gathering.bench.options
        self.builds = builds.Builds(gathering)
        self.imported: dict[str, dict[str, Any]] = {}  # what each library said when it was imported
        self.free_inside: dict[str, int] = {}  # free memory seen from a context, where NVML could not tell
        self.visits: list[Visit] = []

    def run(self) -> None:
        quick = self.options.depth == "quick"
        host = None if quick else spawn(self.visit, Visit("host", "cpu"))
        for known in self.gathering.nvml.result()[1].values():  # compile while CUDA starts
            if known.sm:
                self.builds.get("nvrtc", known.sm)
        gpus = [gpu for gpu in self.gathering.gpus.result()[1] if gpu.assigned]
        if plan.is_static(self.options, gpus):
            return
        if quick and not gpus:
            host = spawn(self.visit, Visit("host", "cpu"))
        through_torch = spawn(self._prepare_torch_visits)
        lanes: list[Future[Any]] = [spawn(self._lane, gpu, through_torch) for gpu in gpus]
        if not gpus:
            routes = DRIVER_ROUTES[: 1 if quick else 2]
            lanes += [spawn(self._compile_only, route) for route in routes]
        devices = {gpu.device for gpu in gpus}
        lanes += [
            spawn(self.visit, visit, ready) for visit, ready in through_torch.result() if visit.device not in devices
        ]
        for lane in filter(None, [*lanes, host]):
            lane.result()
        if not host and any(probe.status == "mismatch" for probe in self.bench.probes):
            self.visit(Visit("host", "cpu"))  # the control: are the kernels themselves right?

    def _compile_only(self, route: str) -> None:
        built = self.builds.get(route).result()
        self.visit(
            plan.on_gpus(route, [])[0]._replace(skip=plan.NO_GPU if built.passed else _reason(f"build {route}", built))
        )

    def _prepare_torch_visits(self) -> list[tuple[Visit, Future[Ready | str]]]:
        """Imports need no context, so they all start at once."""
        if self.options.depth == "quick":
            return []
        self.gathering.torch_import.result()
        visits = plan.torch_visits(self.gathering.facts(described=False), self.options)
        if any(visit.route == "extension" and visit.skip in (None, plan.NO_GPU) for visit in visits):
            self.builds.get("extension")
        return [(visit, spawn(self.prepare, visit)) for visit in visits]

    def _lane(self, gpu: Gpu, through_torch: Future[list[tuple[Visit, Future[Ready | str]]]]) -> None:
        def failures(route: str) -> list[Probe]:
            return [p for p in self.bench.probes if p.failed and (p.route, p.device) == (route, gpu.device)]

        quick = self.options.depth == "quick"
        if not quick:
            self.builds.get("nvcc", gpu.sm)
        first = plan.on_gpus("nvrtc", [gpu])[0]
        worker = None if first.skip else self._spare(first)
        if worker:  # a failure here shows again when the route is opened
            self.bench.call(worker, f"open {gpu.device}", ".worker.runner:open_context", first.ordinal)
        worker = self.visit(first, worker=worker, keep=True)
        hangs = sum(probe.status == "timeout" for probe in failures("nvrtc"))
        skip = "the GPU stopped answering" if hangs >= MOST_HANGS else None
        if not quick or not self.builds.get("nvrtc", gpu.sm).result().passed:
            worker = self.visit(plan.on_gpus("nvcc", [gpu], skip=skip)[0], worker=worker, keep=True)
        if worker:
            if (
                gpu.memory_free is None
                and (free := worker.call(".worker.runner:free_memory", timeout=self.bench.gpu_timeout)).passed
            ):
                self.free_inside[gpu.device or ""] = free.value
            worker.close()
        for visit, ready in through_torch.result():
            if visit.device == gpu.device:
                self.visit(visit._replace(skip=visit.skip or skip), ready)
                if visit.route == "torch" and len(failures("torch")) == len(visit.ops):
                    skip = skip or "torch cannot use this GPU"

    def prepare(self, visit: Visit) -> Ready | str:
        """Build or import what the route needs. Returns the reason if it cannot run."""
        if visit.skip:
            return visit.skip
        route, opening = visit.route, ("library", visit.ordinal, visit.route)
        if route in builds.ROUTES:
            built = self.builds.get(route, self.sm_of(visit.device)).result()
            if not built.passed:
                return _reason(f"build {route}", built)
            opening = ("cubin" if route in DRIVER_ROUTES else route, visit.ordinal, built.value["path"])
            if route != "extension":
                return Ready(None, opening)
        imported = self.gathering.torch_import.result()
        if not imported.passed or not self.gathering.torch_worker:
            return _reason("import torch", imported)
        worker = self.gathering.torch_worker.fork()
        if route in LIBRARIES:
            imported = self.bench.step(worker, f"import {route}", ".routes.library:load", route)
            if not imported.passed:
                return _reason(f"import {route}", imported)
            self.imported[route] = imported.value
        return Ready(worker, ("..libraries.torch.probe", visit.ordinal) if route == "torch" else opening)

    def sm_of(self, device: str) -> int | None:
        return (
            None if device == "cpu" else next(gpu.sm for gpu in self.gathering.gpus.result()[1] if gpu.device == device)
        )

    def open(self, visit: Visit, ready: Ready, worker: Worker | None = None) -> tuple[Worker, Outcome]:
        worker = ready.worker or worker or self._spare(visit) or self.gathering.patient.fork()
        label = f"open {visit.route} on {visit.device}"
        return worker, self.bench.call(
            worker, label, ".worker.runner:open_route", *ready.opening, timeout=self.timeout(visit)
        )

    def _spare(self, visit: Visit) -> Worker | None:
        try:
            return self.gathering.spares.pop() if visit.route in DRIVER_ROUTES else None
        except IndexError:
            return None

    def timeout(self, visit: Visit) -> float:
        return self.bench.disk_timeout if visit.device == "cpu" or visit.slow else self.bench.gpu_timeout

    def visit(
        self,
        visit: Visit,
        prepared: Future[Ready | str] | None = None,
        worker: Worker | None = None,
        keep: bool = False,
    ) -> Worker | None:
        """Probe each operation. With `keep`, returns the worker if it is still sound, to save a new context."""
        self.visits.append(visit)
        todo, hangs = list(visit.ops), 0
        ready = prepared.result() if prepared else self.prepare(visit)
        ready = visit.skip or ready
        while todo:
            if isinstance(ready, str):
                self._record(visit, todo, Outcome("skipped", detail=ready))
                break
            worker, outcome = self.open(visit, ready, worker)
            if not outcome.passed:
                self._record(visit, todo, outcome._replace(detail=_during("opening the device", outcome)))
                todo = []
            while todo and outcome.passed:
                op = todo.pop(0)
                label = f"{visit.route} {op} on {visit.device}"
                outcome = self.bench.call(worker, label, ".worker.runner:probe", op, timeout=self.timeout(visit))
                self._record(visit, [op], outcome)
            if not outcome.passed:
                # Many CUDA errors spoil the context for good, so the rest gets a new process.
                worker.close()
                worker, hangs = None, hangs + (outcome.status == "timeout")
                if todo:
                    ready = f"{visit.route} hung {hangs} times" if hangs >= MOST_HANGS else self.prepare(visit)
        if worker and not keep and visit.device != "cpu":
            worker.close()
        return worker if keep else None

    def _record(self, visit: Visit, ops: Iterable[str], outcome: Outcome) -> None:
        for op in ops:
            self.bench.probes.append(self.probe_of(op, visit.route, visit.device, outcome))

    def probe_of(self, op: str, route: str, device: str, outcome: Outcome) -> Probe:
        """For a call that returns a mismatch, or None when the answer was right."""
        detail = "\n".join(filter(None, [outcome.detail[:2000], outcome.trace if outcome.status != "error" else ""]))
        probe = Probe(op, route, device, outcome.status, detail)
        if outcome.value:
            probe = replace(probe, status="mismatch", mismatch=codec.load(Mismatch, outcome.value))
        return replace(probe, memory=self.gathering.memory_now(device)) if probe.failed else probe

    def facts(self) -> Facts:
        """The gathered facts, with what probing added to them."""
        facts = self.gathering.facts()
        gpus = [
            replace(gpu, memory_free=self.free_inside[gpu.device]) if gpu.device in self.free_inside else gpu
            for gpu in facts.gpus
        ]
        packages = [
            replace(package, disabled=tuple(said["disabled"]), warnings=tuple(said["warnings"]))
            if (said := self.imported.get(package.module or ""))
            else package
            for package in facts.packages
        ]
        if self.options.depth == "deep":
            packages += self._audit_extension()
        return replace(facts, gpus=tuple(gpus), packages=tuple(packages))

    def _audit_extension(self) -> list[Package]:
        built = self.builds.get("extension").result()
        if not built.passed:
            return []
        outcome = self.gathering.ask(
            "audit extension", "packages:audit_file", self.gathering.survey, built.value["path"]
        )
        return [Package(plan.TRIAL_BUILD, binaries=(codec.load(Binary, outcome.value),))] if outcome.passed else []


def _reason(step: str, outcome: Outcome) -> str:
    return outcome.detail if outcome.status == "skipped" else f"{step} failed"


def _during(what: str, outcome: Outcome) -> str:
    return outcome.detail if outcome.status in ("error", "skipped") else f"{outcome.detail}, while {what}"
