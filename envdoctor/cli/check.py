"""envdoctor check"""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from .shared import FormatOption, NoRedactOption, OutputOption, PythonOption

if TYPE_CHECKING:
    from ..facts import Job
    from ..model import Report


def check(
    quick: Annotated[
        bool, typer.Option("--quick", help="Never import torch: facts, the binary audit and our kernels.")
    ] = False,
    deep: Annotated[
        bool, typer.Option("--deep", help="Add repeats, memory pressure, GPU-to-GPU copies and a trial build.")
    ] = False,
    python: PythonOption = None,
    min_gpus: Annotated[int, typer.Option(metavar="N", help="Fail if this task sees fewer GPUs.")] = 0,
    min_free_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Fail if a GPU has less free: 20GiB, 20G or 80%.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PACKAGE", help="Fail if it is missing. Faults in other extensions become warnings. Repeatable."
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="GPU", help="Also judge for this GPU: h100, 'RTX 4090' or 9.0. Repeatable."),
    ] = None,
    target_driver: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The driver there, such as 535.104.05.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="ID[:PACKAGE]", help="Leave a finding out of the verdict. Repeatable.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on a warning too.")] = False,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each step. By default 30 on a GPU, and 180 for an import or a scan."),
    ] = None,
    duration: Annotated[float, typer.Option(metavar="SECONDS", help="The most that the repeats of --deep take.")] = 60,
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Under srun or torchrun, add an all-reduce across the ranks.")
    ] = False,
    form: FormatOption = None,
    output: OutputOption = None,
    no_redact: NoRedactOption = False,
) -> None:
    """Test the GPUs, the driver, torch and its extensions against known answers."""
    from ..checkup import Checkup, depth_of
    from ..gather import job as jobs
    from ..model import Options
    from .delivery import Delivery
    from .progress import on_terminal
    from .signals import stop_on_signals

    options = Options(
        depth=depth_of(quick, deep),
        python_given=python is not None,
        min_gpus=min_gpus,
        min_free_memory=min_free_memory,
        require=tuple(require or ()),
        targets=tuple(target or ()),
        target_driver=target_driver,
        ignore=tuple(ignore or ()),
        strict=strict,
        timeout=timeout,
        duration=duration,
        distributed=distributed,
    )
    job = jobs.read(os.environ)
    delivery = Delivery(form, output, no_redact, job)
    # Somebody at a terminal inside a one-task allocation wants the whole report.
    as_task = job if job and not form and (job.size > 1 or not os.isatty(1)) else None
    with Checkup(options, python) as checkup:
        stop_on_signals(checkup.supervisor.cancel)
        with on_terminal(not as_task) as checkup.bench.progress:
            report = checkup.run(before_meeting=delivery.save)
        try:
            delivery.deliver(
                report, _lines_of_task(delivery.safe(report, keep_node=True), as_task) if as_task else None
            )
        finally:
            checkup.wait_for_other_ranks()
    raise typer.Exit(report.exit_code)


def _lines_of_task(report: "Report", job: "Job") -> str:
    from ..render import brief

    if not report.ranks:
        return brief.task(report, job)
    own = replace(report, findings=tuple(f for f in report.findings if not f.id.startswith("distributed-")))
    failed = report.ranks[job.rank].verdict in ("fail", "incomplete") or (
        report.options.strict and own.findings and not report.ok
    )
    speaker = next(rank.rank for rank in report.ranks if rank.state not in ("missing", "hung"))
    return (brief.task(own, job) if failed else "") + (brief.whole_job(report, job) if job.rank == speaker else "")
