"""envdoctor check"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..model.errors import UsageError
from . import completion, shared

if TYPE_CHECKING:
    from ..model.options import Options, ReportOptions
    from ..workers.supervisor import Supervisor


def _depth(name: str, help: str, **settings: Any) -> Any:
    return typer.Option(name, help=help, show_default=False, rich_help_panel="How far to go", **settings)


def check(
    context: typer.Context,
    project: Annotated[str | None, shared.project("check")] = None,
    python: shared.Python = None,
    quick: Annotated[bool, _depth("--quick", "Only read the binaries and test the GPUs; never import torch.")] = False,
    deep: Annotated[
        bool, _depth("--deep", "Add repeats, memory pressure, GPU-to-GPU copies and a trial build.")
    ] = False,
    duration: Annotated[
        float | None,
        _depth("--duration", "The most that the repeats of --deep take; 60 by default.", metavar="SECONDS"),
    ] = None,
    distributed: Annotated[
        bool, _depth("--distributed", "Under srun or torchrun, add an all-reduce across the ranks.")
    ] = False,
    probes: Annotated[
        list[Path] | None,
        _depth("--probe", "Also run the probes in this Python file of yours. Repeatable.", metavar="FILE"),
    ] = None,
    timeout: Annotated[
        float | None,
        _depth("--timeout", "For each step; by default 30 on a GPU, 180 for an import or a scan.", metavar="SECONDS"),
    ] = None,
    min_gpus: Annotated[int, shared.need("--min-gpus", "Fail if this task sees fewer.", metavar="N")] = 0,
    min_free_memory: Annotated[
        str | None, shared.need("--min-free-memory", "Fail if a GPU has less free: 20GiB, 20G or 80%.", metavar="SIZE")
    ] = None,
    require: Annotated[
        list[str] | None, shared.require("Fail if it is missing, and only warn of other extensions.")
    ] = None,
    targets: Annotated[list[str] | None, shared.target("judge")] = None,
    target_driver: shared.TargetDriver = None,
    ignore: Annotated[
        list[str] | None,
        shared.need(
            "--ignore",
            "Leave a finding out of the verdict. Repeatable.",
            metavar="ID[:PACKAGE]",
            autocompletion=completion.finding_ids,
        ),
    ] = None,
    strict: Annotated[bool, shared.need("--strict", "Exit 1 on a warning too.")] = False,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Test the GPUs, the driver, torch and its extensions against known answers.

    \b
    Examples:
      envdoctor check --python ~/envs/gnn
      envdoctor check --quick --target h100
      envdoctor check ~/OpenPCDet
      srun envdoctor check --quick --min-gpus 8 || exit 1
      envdoctor check --deep --output report.md

    Exits 0 if no error was found, 1 on an error, 2 on wrong usage, and 3 if the check is incomplete.
    """
    from ..checking.checkup import depth_of
    from ..model.options import Options

    options = Options(
        depth=depth_of(quick, deep),
        python_given=python is not None,
        min_gpus=min_gpus,
        min_free_memory=min_free_memory,
        require=tuple(require or ()),
        targets=tuple(targets or ()),
        target_driver=target_driver,
        ignore=tuple(ignore or ()),
        strict=strict,
        timeout=timeout,
        duration=Options.duration if duration is None else duration,
        distributed=distributed,
        probes=tuple(map(str, probes or ())),
        project=project,
    )
    return _check_and_print(options, python, shared.report_options(form, outputs, no_redact), launched=context.obj)


def _check_and_print(
    options: "Options", python: str | None, report_options: "ReportOptions", launched: "Supervisor | None"
) -> int:
    from ..checking.checkup import Checkup
    from .progress import on_terminal
    from .signals import stop_on_signals

    with Checkup(options, python, launched) as checkup:
        from ..report.delivery import Delivery  # while the examined Python starts

        job = checkup.job
        _refuse_own_descriptors(report_options.outputs)
        delivery = Delivery(report_options, job)
        # Somebody at a terminal inside a one-task allocation wants the whole report.
        as_task = job if job and not report_options.form and (job.size > 1 or not os.isatty(1)) else None
        stop_on_signals(checkup.cancel)
        with on_terminal(not as_task) as progress:
            report = checkup.run(progress, before_rendezvous=delivery.save_draft)
        try:
            printed = None
            if as_task:
                from ..report.render import brief

                printed = brief.lines(delivery.safe(report, keep_node=True, to_paste=True), as_task)
            delivery.deliver(report, printed)
        finally:
            checkup.wait_for_other_ranks()
    return report.exit_code


def _refuse_own_descriptors(outputs: Sequence[str]) -> None:
    """/dev/fd/5, if the shell has not opened it, may by now be a worker's socket. Only the shell's are inheritable."""
    from ..report.streams import descriptor_of

    for output in outputs:
        with contextlib.suppress(OSError):  # Delivery words whatever else is wrong with it
            descriptor = descriptor_of(Path(output))
            if descriptor and descriptor > 2 and not os.get_inheritable(descriptor):
                raise UsageError(f"--output {output}: that descriptor is not open")
