"""After the all-reduce: which ranks are at fault. It blames causes, and not those who waited for them."""

from dataclasses import dataclass, replace

from ..model.report import Rank
from ..model.secrets import shorten
from ..model.steps import Status
from ..model.units import listing


@dataclass(frozen=True)
class AllReduceResult:
    """What one rank says of its own all-reduce."""

    status: Status
    wrong_rows: tuple[int, ...] = ()  # each rank fills one row
    detail: str = ""


def diagnose(ranks: list[Rank], entered: set[int], results: dict[int, AllReduceResult]) -> tuple[Rank, ...]:
    """`entered` has the ranks that got as far as the all-reduce itself."""
    hung = {rank.rank for rank in ranks} - results.keys()
    broken = set()
    for number, result in results.items():
        if result.status == "timeout" and number not in entered:
            hung.add(number)
        elif result.status == "crashed" or (result.status == "error" and number not in entered):
            broken.add(number)
    # A row that is wrong everywhere was sent wrong. Otherwise it was received wrong.
    wrong_rows = [set(result.wrong_rows) for result in results.values() if result.status == "passed"]
    sent_wrong = set.intersection(*wrong_rows) if wrong_rows else set()
    if len(sent_wrong) == len(ranks):
        sent_wrong = set()

    def judged(rank: Rank) -> Rank:
        if rank.rank in hung:
            return replace(rank, state="hung", detail="it stopped answering before or during the all-reduce")
        result = results[rank.rank]
        if result.status != "passed":
            if (hung or broken) and rank.rank not in broken:
                return rank  # it was only waiting for them
            first_line = result.detail.partition("\n")[0]
            detail = f"the all-reduce: {shorten(first_line, 200)}"
            return replace(rank, state="error", detail=detail, timed_out=result.status == "timeout")
        if rank.rank in sent_wrong:
            return replace(rank, state="wrong", detail="what it sent arrived wrong everywhere")
        if set(result.wrong_rows) - sent_wrong:
            senders = listing(list(map(str, result.wrong_rows)))
            return replace(rank, state="wrong", detail=f"it received wrong values for rank {senders}")
        return replace(rank, state="ok")

    return tuple(map(judged, ranks))
