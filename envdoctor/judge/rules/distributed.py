"""What the ranks of a --distributed check found out about each other."""

from collections.abc import Iterator

from ... import wording
from ...checking.plan import MEETING
from ...model.report import Finding, Rank
from ...model.units import listing
from ..evidence import Evidence
from ..registry import Kind, rule

NO_MEETING = Kind(
    "distributed-unreachable", "error", "system", "This rank could not reach the store where the ranks meet."
)
MISSING = Kind("distributed-rank-missing", "error", "system", "A rank never reported, or stopped answering.")
WRONG = Kind("distributed-wrong-answer", "error", "system", "The all-reduce gave a wrong sum, raised or hung.")
FAILED = Kind("distributed-rank-failed", "error", "system", "Another rank's own check failed.")
UNFINISHED = Kind(
    "distributed-rank-incomplete",
    "warning",
    "system",
    "Another rank's own check was incomplete, or the all-reduce was skipped.",
    incomplete=True,
)


def _names(ranks: list[Rank]) -> str:
    return f"{'Rank' if len(ranks) == 1 else 'Ranks'} {listing([str(rank.rank) for rank in ranks])}"


def _lines(ranks: list[Rank]) -> list[str]:
    return [f"rank {rank.rank}{f' on {rank.node}' if rank.node else ''}: {rank.detail or rank.state}" for rank in ranks]


@rule
def ranks(e: Evidence) -> Iterator[Finding]:
    meeting, me = e.step(MEETING), e.facts.job.rank if e.facts.job else 0
    if meeting.failed:
        fix = "Check that rank 0 is running, and that MASTER_ADDR and MASTER_PORT can be reached from here."
        yield NO_MEETING(
            "The other ranks cannot be reached. Rank 0 is missing, or the network is in the way.",
            wording.step_failure(meeting)[:1],
            fix,
        )
    elif meeting.status == "skipped" and meeting.detail:
        yield UNFINISHED("The all-reduce was not run.", [meeting.detail])
    if gone := [rank for rank in e.ranks if rank.state in ("missing", "hung")]:
        yield MISSING(
            f"{_names(gone)} did not answer in time.", _lines(gone), "Read that rank's own output, and check its node."
        )
    if wrong := [rank for rank in e.ranks if rank.state in ("wrong", "error")]:
        fix = (
            "Run it again with NCCL_DEBUG=INFO. If NCCL_P2P_DISABLE=1 cures it, run `envdoctor check --deep` on that "
            "node."
        )
        yield WRONG(f"{_names(wrong)} failed the all-reduce.", _lines(wrong), fix)
    others = [rank for rank in e.ranks if rank.rank != me]
    if failed := [rank for rank in others if rank.verdict == "fail"]:
        yield FAILED(f"{_names(failed)} failed the check.", _lines(failed), "That rank's own output has the fix.")
    if unfinished := [rank for rank in others if rank.verdict == "incomplete"]:
        yield UNFINISHED(
            f"{_names(unfinished)} could not finish the check.", _lines(unfinished), "Read that rank's own output."
        )
