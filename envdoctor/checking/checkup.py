"""A check from start to end: gather, probe, stress, judge."""

import importlib
import os
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..gather import active_python, job
from ..model.errors import UsageError
from ..model.options import Depth, Options
from ..workers.supervisor import Supervisor
from ..workers.threads import spawn
from .launch import launch
from .options import validate

if TYPE_CHECKING:
    from ..model.report import Report
    from ..model.whereabouts import Lost, Sighting
    from ..workers.session import Progress, Session

#: What a report may need once all is known. Time that is left over while the workers read goes to importing these.
_NEEDED_LAST = ("..report.redaction", "..report.render.text", "..repair.planner")


def check(
    project: str | os.PathLike[str] | None = None,
    *,
    depth: Depth = "default",
    quick: bool = False,
    deep: bool = False,
    python: str | os.PathLike[str] | None = None,
    min_gpus: int = 0,
    min_free_memory: str | None = None,
    require: Iterable[str] = (),
    targets: Iterable[str] = (),
    target_driver: str | None = None,
    ignore: Iterable[str] = (),
    strict: bool = False,
    timeout: float | None = None,
    duration: float = Options.duration,
    distributed: bool = False,
    probes: Iterable[str | os.PathLike[str]] | os.PathLike[str] = (),
    redact: bool = True,
) -> "Report":
    """Run `envdoctor check`, and return its report. Raises ValueError for a bad option.

    Everything runs in child processes, so this neither imports torch nor starts CUDA in the caller.
    """
    options = Options(
        depth=depth_of(quick, deep) if quick or deep else depth,
        python_given=python is not None,
        min_gpus=min_gpus,
        min_free_memory=min_free_memory,
        require=_several(require),
        targets=_several(targets),
        target_driver=target_driver,
        ignore=_several(ignore),
        strict=strict,
        timeout=timeout,
        duration=duration,
        distributed=distributed,
        probes=_several(probes),
        project=None if project is None else os.fspath(project),
    )
    with Checkup(options, python) as checkup:
        report = checkup.run()
        checkup.wait_for_other_ranks()
    from ..report.redaction import redacted

    return redacted(report, keep_node=True) if redact else report


def depth_of(quick: bool, deep: bool) -> Depth:
    if quick and deep:
        raise UsageError("choose one of --quick and --deep")
    if quick:
        return "quick"
    return "deep" if deep else "default"


def _several(values: Iterable[str | os.PathLike[str]] | os.PathLike[str]) -> tuple[str, ...]:
    listed = [values] if isinstance(values, str | os.PathLike) else values
    return tuple(os.fspath(value) for value in listed)


class Checkup:
    """Leaving the `with` ends every worker and removes every temporary file."""

    def __init__(
        self, options: Options, python: str | os.PathLike[str] | None, launched: Supervisor | None = None
    ) -> None:
        """`launched` is what `launch` gave, where the caller has made a head start."""
        self.started = time.monotonic()
        self.options, self.job = options, job.read(os.environ)
        validate(options, self.job)
        self.python = active_python.choose(python)
        self.supervisor = launched or launch()
        self._leave: Callable[[], None] = lambda: None

    def __enter__(self) -> "Checkup":
        try:
            self._plain = self.supervisor.start(self.python)
        except BaseException:
            self.supervisor.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.supervisor.close()

    def cancel(self) -> None:
        self.supervisor.cancel()

    def run(
        self, progress: "Progress | None" = None, before_rendezvous: "Callable[[Report], object] | None" = None
    ) -> "Report":
        """With --distributed, `before_rendezvous` gets this rank's own report, in case the launcher kills it later."""
        from ..workers.session import Session

        with self.supervisor.naming_shortages():
            return self._run(Session(self.supervisor, self.options, progress), before_rendezvous)

    def _run(self, session: "Session", before_rendezvous: "Callable[[Report], object] | None") -> "Report":
        """Each part is imported as late as it can be, while the workers are busy."""
        from ..gather.collector import Collector
        from ..workers.parents import Parents

        collector = self._collector = Collector(Parents(session, self.python, self._plain), self.job)
        from .probing import Probing

        probing = Probing(collector)
        probed = spawn(probing.run)
        rendezvous = joined = None
        if self.options.distributed and self.job:
            from .distributed import Rendezvous

            rendezvous = Rendezvous(collector, self.job)
            joined = spawn(rendezvous.join)
        from .conclusion import conclude

        for module in _NEEDED_LAST:
            if not collector.is_done():
                importlib.import_module(module, __package__)
        probed.result()
        if self.options.depth == "deep":
            from . import stress

            stress.run(probing.runner)
        facts = probing.facts()
        report = conclude(session, facts, self.started)
        if rendezvous and joined:
            if before_rendezvous:
                before_rendezvous(report)
            joined.result()
            report = conclude(session, facts, self.started, rendezvous.meet(report))
            self._leave = rendezvous.leave
        return report

    def look_for(self, lost: "Lost | None") -> "Sighting | None":
        """After `run`."""
        return self._collector.look_for(lost) if lost else None

    def wait_for_other_ranks(self) -> None:
        self._leave()
