"""envdoctor fix"""

from typing import TYPE_CHECKING, Annotated

import typer

from . import shared

if TYPE_CHECKING:
    from ..model.options import Options
    from ..model.report import Report
    from ..report.delivery import Delivery
    from .tool_progress import ToolProgress

_CHANGES = "Changing the environment"


def fix(
    project: Annotated[str | None, shared.project("install")] = None,
    python: shared.Python = None,
    require: Annotated[
        list[str] | None, shared.require("Install it if it is missing, and leave other extensions' faults.")
    ] = None,
    targets: Annotated[list[str] | None, shared.target("plan")] = None,
    target_driver: shared.TargetDriver = None,
    apply: Annotated[
        bool,
        typer.Option("--apply", help="Rehearse the plan on a copy, and carry it out.", rich_help_panel=_CHANGES),
    ] = False,
    undo: Annotated[
        bool,
        typer.Option("--undo", help="Bring back what was there before the last --apply.", rich_help_panel=_CHANGES),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.", rich_help_panel=_CHANGES)] = False,
    form: shared.Format = None,
    outputs: shared.Outputs = None,
    no_redact: shared.NoRedact = False,
) -> int:
    """Plan one set of builds that works, and with --apply install it.

    \b
    Examples:
      envdoctor fix
      envdoctor fix --apply
      envdoctor fix ~/gaussian-splatting --target h100 --apply
      envdoctor fix --undo

    Exits 0 if no error is left, 1 if one is, 2 on wrong usage, and 3 if it could not finish.
    """
    from ..model.errors import UsageError
    from ..model.options import Options
    from ..platforms import terminal
    from ..report.delivery import Delivery

    if apply and undo:
        raise UsageError("choose one of --apply and --undo")
    if apply and not yes and not (terminal.is_terminal(0) and terminal.is_terminal(2)):
        raise UsageError("--apply asks first, and there is no terminal to ask on; add --yes to go ahead")
    options = Options(
        python_given=python is not None,
        require=tuple(require or ()),
        targets=tuple(targets or ()),
        target_driver=target_driver,
        project=project,
        import_users_of_torch=True,
    )
    delivery = Delivery(shared.report_options(form, outputs, no_redact))
    report = _run(options, python, delivery, undo=undo, apply=apply, yes=yes)
    delivery.deliver(report)
    return report.exit_code


def _run(options: "Options", python: str | None, delivery: "Delivery", undo: bool, apply: bool, yes: bool) -> "Report":
    from ..repair.fixing import Fixing
    from . import streams
    from .signals import interrupt_on_signals
    from .tool_progress import ToolProgress

    interrupt_on_signals()
    progress = ToolProgress()
    fixing = Fixing(options, python, progress)
    try:
        with progress, fixing:
            if undo:
                return fixing.undo()
            if apply:
                return fixing.apply(lambda plan: yes or _agrees(plan, delivery, progress))
            return fixing.plan()
    except KeyboardInterrupt:
        if apply:
            state = "The plan had been applied." if fixing.has_changed else "The environment is as it was."
            streams.say(f"envdoctor: interrupted. {state}")
        raise


def _agrees(plan: "Report", delivery: "Delivery", progress: "ToolProgress") -> bool:
    from dataclasses import replace

    from ..report.delivery import write

    with progress.paused():
        write(delivery.render(replace(plan, headline="Nothing has been changed yet."), "text", 2), 2)
        try:
            return typer.confirm("Rehearse these steps on a copy, and apply them if they help?", err=True)
        except typer.Abort:
            return False
