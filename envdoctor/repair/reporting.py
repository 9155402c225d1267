"""Makes the report of `fix` from a check and a plan."""

from dataclasses import replace

from ..model import codec
from ..model.options import Options
from ..model.plan import Outcome, Plan, PlanStep
from ..model.report import Report
from ..probes.plurals import count
from ..report.names import without_credentials
from . import examining
from .search.draft import Draft, Step
from .search.goals import is_for_the_plan


def plan_of(draft: Draft, outcome: Outcome, problems: list[str]) -> Plan:
    """No credential is in it, even with --no-redact."""
    steps = (*(step.shown for step in draft.steps), *draft.by_hand)
    plan = Plan(
        outcome if steps or draft.conflicts else "nothing-to-do",
        steps,
        verified=not draft.unreachable,
        unreachable=tuple(draft.unreachable),
        passed_over=tuple(dict.fromkeys(draft.passed_over)),
        conflicts=tuple(dict.fromkeys(draft.conflicts)),
        pins_left=tuple(draft.pins_left),
        problem=tuple(problems),
    )
    return codec.map_text(plan, lambda field, text: without_credentials(text))


def merged(drafts: list[Draft], done: list[Step], by_hand: list[PlanStep], errors_remain: bool) -> Draft:
    """The rounds of a rehearsal, as one plan. The first round saw the project's pins before anything had changed."""
    unreachable = [host for draft in drafts for host in draft.unreachable]
    conflicts = drafts[-1].conflicts if errors_remain else drafts[0].conflicts
    return replace(
        drafts[0], steps=done, by_hand=by_hand, unreachable=list(dict.fromkeys(unreachable)), conflicts=conflicts
    )


def with_plan(check: Report, plan: Plan) -> Report:
    """The plan takes the place of the findings' own fixes, which were made with no index."""
    planned = [each for each in examining.to_mend(check) if is_for_the_plan(each)]
    # A plan brings its own toolchain, so what is wrong with the user's is left to `check`.
    others = [
        each for each in check.findings if each not in planned and each.severity != "info" and each.layer != "toolkit"
    ]
    findings = (*(replace(each, fix="") for each in planned), *others)
    verdict = "pass" if check.verdict == "warn" and not findings else check.verdict
    return replace(check, command="fix", verdict=verdict, findings=findings, plan=plan, headline=_headline(check, plan))


def undone(options: Options, headline: str) -> Report:
    return Report(verdict="pass", command="fix", options=options, plan=Plan("undone"), headline=headline)


def _headline(check: Report, plan: Plan) -> str:
    automatic = sum(step.automatic for step in plan.steps)
    by_hand = len(plan.steps) - automatic
    yours = f" {count(by_hand, 'step')} left for you to take." if by_hand else ""
    match plan.outcome:
        case "nothing-to-do" | "undone":
            if check.verdict == "incomplete":
                return f"Nothing was found to fix. {check.headline}"
            return "Nothing needs fixing. If an import still fails, name the very module, as in --require e3nn.o3."
        case "applied":
            state = check.headline if check.verdict in ("fail", "incomplete") else "No error is left."
            return f"Applied {count(automatic, 'step')}. {state}{yours} `envdoctor fix --undo` takes the changes back."
        case "declined":
            return "Nothing was changed."
        case "not-applied":
            return "The plan was not applied, and the environment is as it was."
    if not automatic:
        return f"No change of packages would help.{yours}" if by_hand else "No set of builds meets every demand."
    state = "verified" if plan.verified else "not verified"
    return (
        f"The plan has {count(automatic, 'step')}, and is {state}. Add --apply to rehearse it and carry it out.{yours}"
    )
