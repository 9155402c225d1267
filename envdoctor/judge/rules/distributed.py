"""What the ranks of a --distributed check found out about each other."""

from collections.abc import Iterator

from ... import wording
from ...model import steps
from ...model.report import Rank
from ...model.units import listing
from ..evidence import Evidence
from ..registry import Detection, Kind, rule

UNREACHABLE = Kind(
    "distributed-unreachable", "error", "system", "This rank could not reach the address where the ranks meet."
)
MISSING = Kind("distributed-rank-missing", "error", "system", "A rank never reported, or stopped answering.")
WRONG = Kind("distributed-wrong-answer", "error", "system", "The all-reduce gave a wrong sum, raised or crashed.")
TIMED_OUT = Kind(
    "distributed-timeout", "error", "system", "Every rank entered the all-reduce, and it did not end in time."
)
FAILED = Kind("distributed-rank-failed", "error", "system", "Another rank's own check failed.")
UNFINISHED = Kind(
    "distributed-rank-incomplete",
    "warning",
    "system",
    "Another rank's own check was incomplete, or the all-reduce was skipped.",
    incomplete=True,
)
_DEBUG = "Run it again with NCCL_DEBUG=INFO. If NCCL_P2P_DISABLE=1 cures it, run `envdoctor check --deep` on that node."


def _names(ranks: list[Rank]) -> str:
    return f"{'Rank' if len(ranks) == 1 else 'Ranks'} {listing([str(rank.rank) for rank in ranks])}"


def _lines(ranks: list[Rank]) -> list[str]:
    return [f"rank {rank.rank}{f' on {rank.node}' if rank.node else ''}: {rank.detail or rank.state}" for rank in ranks]


@rule
def rendezvous(e: Evidence) -> Iterator[Detection]:
    step = e.step(steps.RENDEZVOUS)
    if step.failed:
        yield UNREACHABLE(
            "The other ranks cannot be reached. Rank 0 is missing, or the network is in the way.",
            wording.step_failure(step)[:1],
            "Check that rank 0 is running, and that MASTER_ADDR and MASTER_PORT can be reached from here.",
            cites=[step, *filter(lambda other: other.failed, map(e.step, steps.ALL_REDUCES))],
        )
    elif step.status == "skipped" and step.detail:
        yield UNFINISHED(
            "The all-reduce was not run.", [step.detail], "Mend that, and run it again with --distributed."
        )


@rule
def all_reduce(e: Evidence) -> Iterator[Detection]:
    """This rank's own all-reduce fails with any other's, so whoever is at fault accounts for it."""
    own = [step for step in map(e.step, steps.ALL_REDUCES) if step.failed]
    if gone := [rank for rank in e.ranks if rank.state in ("missing", "hung")]:
        fix = "Read that rank's own output, and check its node."
        yield MISSING(f"{_names(gone)} did not answer in time.", _lines(gone), fix, cites=own)
    if slow := [rank for rank in e.ranks if rank.timed_out]:
        fix = f"If NCCL is only slow to start here, allow more with --timeout. Otherwise: {_DEBUG}"
        yield TIMED_OUT("The all-reduce did not end in time.", _lines(slow), fix, cites=own)
    if wrong := [rank for rank in e.ranks if rank.state in ("wrong", "error") and not rank.timed_out]:
        yield WRONG(f"{_names(wrong)} failed the all-reduce.", _lines(wrong), _DEBUG, cites=own)


@rule
def other_ranks(e: Evidence) -> Iterator[Detection]:
    me = e.facts.job.rank if e.facts.job else 0
    others = [rank for rank in e.ranks if rank.rank != me]
    if failed := [rank for rank in others if rank.verdict == "fail"]:
        yield FAILED(f"{_names(failed)} failed the check.", _lines(failed), "That rank's own output has the fix.")
    if unfinished := [rank for rank in others if rank.verdict == "incomplete"]:
        summary = f"{_names(unfinished)} could not finish the check."
        yield UNFINISHED(summary, _lines(unfinished), "Read that rank's own output.")
