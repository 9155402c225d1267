"""--deep: the slow operations, repeats, the squeeze, and copies between GPUs. Only what passed once is stressed."""

import itertools
import time
from dataclasses import replace

from ..model.machine import Gpu
from ..model.report import Phase
from ..model.routes import CPU, CUDA_COMPILERS, HARDWARE
from ..probes.worker import calls
from ..workers.outcome import skipped
from ..workers.threads import spawn, wait_for
from ..workers.worker import Worker
from .plan import Task, deep_task
from .squeeze import Squeezer
from .tally import Tally
from .tasks import TaskRunner, while_opening

MOST_RUNS = 400
#: The longest that one route is repeated with memory squeezed, and the longest single call.
SQUEEZE_SECONDS, BATCH_SECONDS = 3.0, 1.0


def run(runner: TaskRunner) -> None:
    session = runner.session
    if session.supervisor.cancelled:
        return
    finished = list(runner.finished)  # so the slow operations are not repeated
    devices = {task.device for task in finished}
    wait_for([spawn(_run_slow_ops, runner, [task for task in finished if task.device == each]) for each in devices])
    if session.progress:
        session.progress.stressing(session.options.duration)
    tasks = [task for task in finished if task.ops]
    gpus = [
        gpu for gpu in runner.collector.gpus.found.result().gpus if any(task.device == gpu.device for task in tasks)
    ]
    jobs = [spawn(_stress_device, runner, [task for task in tasks if task.device == CPU], None)]
    jobs += [spawn(_stress_device, runner, [task for task in tasks if task.device == gpu.device], gpu) for gpu in gpus]
    wait_for(jobs)
    _copy_between(runner, gpus)


def _run_slow_ops(runner: TaskRunner, finished: list[Task]) -> None:
    """Once each. `finished` has the tasks of one device."""
    reasons_to_skip = {done.route_name: done.skip for done in finished if done.skip}
    failed = {(probe.route, probe.device) for probe in runner.session.probes if probe.failed}
    for done in finished:
        if task := deep_task(done):
            if not done.ops and (done.route_name, done.device) in failed:
                task = task.skipped("its other operations failed")
            runner.run(task.skipped(reasons_to_skip.get(done.route_name)))


def _stress_device(runner: TaskRunner, tasks: list[Task], gpu: Gpu | None) -> None:
    """The routes take turns, and share the time equally."""
    squeezer = Squeezer(runner, gpu, _working_image(runner, tasks, gpu)) if gpu else None
    end = time.monotonic() + runner.session.options.duration
    for done, task in enumerate(tasks):
        seconds = max(0.0, end - time.monotonic()) / (len(tasks) - done)
        squeezing = min(SQUEEZE_SECONDS, seconds / 2) if squeezer and not squeezer.reason_not_to else 0.0
        tally = Tally(runner, task)
        _repeat(runner, task, tally, seconds - squeezing)
        if squeezer:
            squeezer.squeeze(task, tally, squeezing)
        runner.session.probes.extend(tally.probes)
    if squeezer:
        runner.session.probes.extend(squeezer.results())


def _working_image(runner: TaskRunner, tasks: list[Task], gpu: Gpu) -> str | None:
    for compiler in CUDA_COMPILERS:
        if any(task.route == compiler for task in tasks):
            return runner.builds.start(compiler, gpu.sm).result().value.path
    return None


def _repeat(runner: TaskRunner, task: Task, tally: Tally, seconds: float) -> None:
    phases: list[Phase] = ["repeated"]
    if task.device != CPU and task.side_streams:
        phases.append("side-stream")
    worker: Worker | None = None
    for phase, op in itertools.product(phases, task.ops):
        if not worker:
            worker, opening = runner.open(task)
            if not opening.passed:
                tally.add(op, "repeated", while_opening(opening))
                break
        if not _repeat_op(runner, worker, tally, op, phase, seconds / len(task.ops) / len(phases)):
            worker.close()
            worker = None
    if worker:
        worker.close()


def _repeat_op(runner: TaskRunner, worker: Worker, tally: Tally, op: str, phase: Phase, seconds: float) -> bool:
    """Returns whether the worker is still sound."""
    task, end = tally.task, time.monotonic() + seconds
    label, timeout = f"{phase} {task.route_name} {op} on {task.device}", runner.timeout(task) + BATCH_SECONDS
    while True:
        numbers = list(range(tally.runs(op, phase), MOST_RUNS))
        share = min(BATCH_SECONDS, end - time.monotonic())
        outcome = runner.session.call(worker, label, timeout, calls.repeat, op, numbers, share, phase == "side-stream")
        tally.add(op, phase, outcome)
        if not outcome.passed or outcome.value.error:
            return False
        if time.monotonic() > end or tally.runs(op, phase) >= MOST_RUNS:
            return True


def _copy_between(runner: TaskRunner, gpus: list[Gpu]) -> None:
    if len(gpus) < 2:
        return
    session, worker = runner.session, runner.parents.plain.fork()
    for source, target in itertools.permutations(gpus, 2):
        label = f"copy {source.device} to {target.device}"
        outcome = session.call(
            worker, label, session.driver_timeout, calls.copy_between, source.ordinal, target.ordinal
        )
        probe = runner.probe_of("peer_copy", HARDWARE, source.label, outcome)
        session.probes.append(replace(probe, peer=target.device))
        if outcome.status == "timeout":
            worker.death = skipped("an earlier copy hung")
        elif outcome.status in ("error", "crashed"):
            worker.close()
            worker = runner.parents.plain.fork()
    worker.close()
