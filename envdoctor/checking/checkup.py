"""A check from start to end: gather, probe, stress, judge."""

import os
import time
from collections.abc import Callable, Iterable

from ..gather import active_python, job
from ..gather.collector import Gathering
from ..model.errors import UsageError
from ..model.facts import Facts, Job
from ..model.options import Depth, Options
from ..model.report import Rank, Report
from ..probes.catalog import CORE_OPS, LIBRARIES
from ..report import stamp as reports
from ..workers.session import Bench, Progress, spawn
from ..workers.supervisor import Supervisor
from .options import validate

_ROUTES = ["nvrtc", "nvcc", "host", "extension", "torch", *LIBRARIES, "driver"]


def check(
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
    redact: bool = True,
) -> Report:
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
    )
    with Checkup(options, python) as checkup:
        report = checkup.run()
    from ..report.redaction import redacted

    return redacted(report, keep_node=True) if redact else report


def depth_of(quick: bool, deep: bool) -> Depth:
    if quick and deep:
        raise UsageError("choose one of --quick and --deep")
    return "quick" if quick else "deep" if deep else "default"


def _several(values: Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


class Checkup:
    """Leaving the `with` ends every worker and removes every temporary file."""

    def __init__(self, options: Options, python: str | os.PathLike[str] | None) -> None:
        if os.name != "posix":
            raise UsageError("a check needs Linux; on Windows, run it inside WSL2")
        self.started = time.monotonic()
        self.job: Job | None = job.read(os.environ)
        validate(options, self.job)
        self.python = active_python.choose(python)
        step = os.environ.get("SLURM_STEP_ID", os.getppid())  # tasks of one launch have one of these in common
        self.supervisor = Supervisor(f"{self.job.id}.{step}" if self.job else None)
        self.bench = Bench(self.supervisor, options)
        self._leave: Callable[[], None] = lambda: None

    def __enter__(self) -> "Checkup":
        return self

    def __exit__(self, *exception: object) -> None:
        self.supervisor.close()

    def cancel(self) -> None:
        self.supervisor.cancel()

    def run(
        self, progress: Progress | None = None, before_rendezvous: Callable[[Report], object] = lambda report: None
    ) -> Report:
        self.bench.progress = progress
        gathering = Gathering(self.bench, self.python, self.job)
        # Imported only now, while the workers are busy.
        from . import stress as stressing
        from .distributed import Meeting
        from .probing import Probing

        meeting = Meeting(gathering, self.job) if self.bench.options.distributed and self.job else None
        joined = spawn(meeting.join) if meeting else None
        probing = Probing(gathering)
        probed = spawn(probing.run)
        from ..judge import rules  # noqa: F401

        probed.result()
        stressing.run(probing)
        facts = probing.facts()
        report = self._judge(facts)
        if meeting and joined:
            before_rendezvous(report)
            joined.result()
            report = self._judge(facts, meeting.hold(report))
            self._leave = meeting.leave
        return report

    def wait_for_other_ranks(self) -> None:
        self._leave()

    def _judge(self, facts: Facts, ranks: tuple[Rank, ...] = ()) -> Report:
        from ..judge import Evidence, judge

        probes = sorted(
            self.bench.probes,
            key=lambda p: (p.device == "cpu", len(p.device), p.device, _ROUTES.index(p.route), p.op not in CORE_OPS),
        )
        steps = tuple(sorted(self.bench.steps.values(), key=lambda step: step.name))
        evidence = Evidence(facts, self.bench.options, tuple(probes), steps, ranks, self.supervisor.cancelled)
        report = Report(
            **judge(evidence)._asdict(),
            options=evidence.options,
            facts=facts,
            probes=evidence.probes,
            steps=steps,
            ranks=ranks,
        )
        return reports.stamped(report, self.started)
