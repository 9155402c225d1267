"""--distributed: the ranks meet, run one all-reduce, and agree on who is missing, hung or wrong."""

import os
import re
import subprocess
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..gather.collector import Gathering
from ..model import codec
from ..model.facts import Job
from ..model.report import Rank, Report
from ..model.units import listing
from ..workers.supervisor import Outcome, Worker
from .plan import MEETING


def address(job: Job, environ: Mapping[str, str]) -> tuple[str, int]:
    """Where the store is. Under srun alone that is the step's first node, on a port that follows from the step."""
    step = f"{job.id}.{environ.get('SLURM_STEP_ID')}"
    port = int(environ.get("MASTER_PORT") or 20000 + zlib.crc32(step.encode()) % 10000)
    if environ.get("MASTER_ADDR") or job.size == job.local_size:
        return environ.get("MASTER_ADDR") or "127.0.0.1", port
    first = re.sub(r"\[(\d+)[^\]]*\]", r"\1", environ.get("SLURM_STEP_NODELIST", "")).partition(",")[0]
    try:  # a node's name in Slurm need not be its host name
        shown = subprocess.run(["scontrol", "show", "node", first], capture_output=True, text=True, timeout=10).stdout
    except (OSError, subprocess.TimeoutExpired):
        shown = ""
    found = re.search(r"NodeAddr=(\S+)", shown)
    return found[1] if found else first, port


class Meeting:
    def __init__(self, gathering: Gathering, job: Job) -> None:
        self.gathering, self.bench, self.job = gathering, gathering.bench, job
        self.present: list[int] = []
        self.store: Worker | None = None

    def _connect(self, serve: bool) -> tuple[Worker, Outcome]:
        assert self.gathering.torch_worker
        worker, patience = self.gathering.torch_worker.fork(), self.bench.disk_timeout
        prefix = f"envdoctor/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
        arguments = *address(self.job, os.environ), serve, prefix, patience
        return worker, self.bench.step(worker, MEETING, ".distributed:connect", *arguments, timeout=patience + 5)

    def join(self) -> None:
        """Connect while the local check runs, so that a slow rank 0 does not look like a missing store."""
        if not self.gathering.torch_import.result().passed:
            self.bench.record(MEETING, Outcome("skipped", detail="torch could not be imported"))
            return
        # torchrun's agent already serves a store at that address.
        worker, outcome = self._connect(self.job.rank == 0 and os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True")
        self.store = worker if outcome.passed else None

    def _round(self, name: str, message: object, ranks: list[int], seconds: float) -> dict[int, Any] | None:
        """Post a message, and collect everyone's. None if the store is gone."""
        assert self.store
        if message is not None:
            self.store.call(".distributed:post", name, self.job.rank, message, timeout=self.bench.gpu_timeout + 5)
        outcome = self.bench.step(
            self.store, MEETING, ".distributed:collect", name, ranks, seconds, timeout=seconds + 10
        )
        return {int(rank): posted for rank, posted in outcome.value.items()} if outcome.passed else None

    def hold(self, local: Report) -> tuple[Rank, ...]:
        if not self.store or not local.facts:
            return ()
        job, everyone = self.job, list(range(self.job.size))
        problems = [finding for finding in local.findings if finding.severity != "info"]
        detail = f"{problems[0].id}: {problems[0].summary}" if problems and not local.ok else ""
        me = Rank(job.rank, "waiting", job.node, local.verdict, local.gpus_tested, detail)
        usable = [probe.device for probe in local.probes if probe.device != "cpu" and probe.status == "passed"]
        gpu = min(usable) if usable and local.facts.torch and local.facts.torch.cuda else None
        uuid = gpu and zlib.crc32(self.gathering.uuids[gpu].encode())
        called = self._round("roll call", {"rank": me, "gpu": uuid}, everyone, self.bench.disk_timeout)
        if called is None:
            return ()
        self.present = sorted(called)
        silence = f"no word within {self.bench.disk_timeout:g} s"
        ranks = [
            codec.load(Rank, called[n]["rank"]) if n in called else Rank(n, "missing", detail=silence) for n in everyone
        ]
        if len(called) < job.size:
            return tuple(ranks)
        # NCCL refuses two ranks on one GPU.
        gpus = {(posted["rank"]["node"], posted["gpu"]) for posted in called.values() if posted["gpu"]}
        return self._all_reduce(ranks, int(gpu[5:]) if gpu and len(gpus) == job.size else None)

    def _all_reduce(self, ranks: list[Rank], ordinal: int | None) -> tuple[Rank, ...]:
        job, seconds = self.job, self.bench.gpu_timeout
        worker, outcome = self._connect(serve=False)
        if outcome.passed:
            name = f"all-reduce with {'gloo' if ordinal is None else 'NCCL'}"
            outcome = self.bench.call(worker, name, ".distributed:all_reduce", job.rank, job.size, ordinal, 2 * seconds)
            self.bench.record(name, outcome._replace(status="skipped") if outcome.status == "timeout" else outcome)
        results = self._round("results", outcome[:3], self.present, seconds + 5)
        started = self._round("started", None, self.present, 0)
        worker.close()  # only now: a rank that leaves early fails the others' all-reduce
        return tuple(ranks) if results is None or started is None else diagnose(ranks, set(started), results)

    def leave(self) -> None:
        """Wait until every rank has written its report. torchrun kills the rest when the first one exits."""
        if self.store and self.present:
            self._round("written", True, self.present, min(10.0, self.bench.gpu_timeout))
            if self.job.rank == 0:  # it may be serving the store
                self._round("left", True, self.present, 2)
            else:
                self.store.call(".distributed:post", "left", self.job.rank, True, timeout=2)


def diagnose(ranks: list[Rank], started: set[int], results: dict[int, Any]) -> tuple[Rank, ...]:
    """Each result is (status, the rows that came back wrong, detail). Blames causes, not those who waited for them."""
    stuck = {
        rank.rank
        for rank in ranks
        if rank.rank not in results or (rank.rank not in started and results[rank.rank][0] == "timeout")
    }
    broken = {
        number
        for number, result in results.items()
        if result[0] == "crashed" or (result[0] == "error" and number not in started)
    }
    wrong_rows = [set(result[1]) for result in results.values() if result[0] == "passed"]
    # A row that is wrong everywhere was sent wrong. Otherwise it was received wrong.
    sent_wrong = set.intersection(*wrong_rows) if wrong_rows else set()
    sent_wrong = set() if len(sent_wrong) == len(ranks) else sent_wrong

    def judged(rank: Rank) -> Rank:
        if rank.rank in stuck:
            return replace(rank, state="hung", detail="it stopped answering before or during the all-reduce")
        status, rows, detail = results[rank.rank]
        if status != "passed":
            victim = (stuck or broken) and rank.rank not in broken
            return (
                rank
                if victim
                else replace(rank, state="error", detail=f"the all-reduce: {detail.splitlines()[0][:200]}")
            )
        if rank.rank in sent_wrong:
            return replace(rank, state="wrong", detail="what it sent arrived wrong everywhere")
        if set(rows) - sent_wrong:
            return replace(
                rank, state="wrong", detail=f"it received wrong values for rank {listing(list(map(str, rows)))}"
            )
        return replace(rank, state="ok")

    return tuple(map(judged, ranks))
