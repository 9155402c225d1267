"""--distributed: the ranks meet, run one all-reduce, and agree on who is missing, hung or wrong."""

import json
import os
import re
import subprocess
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from ..gather.collector import Collector
from ..model import codec, steps
from ..model.job import Job
from ..model.machine import Gpu
from ..model.report import Rank, Report
from ..probes.worker import calls
from ..workers.outcome import skipped
from ..workers.worker import Worker
from .ranks import AllReduceResult, diagnose

#: What a call to the store gets beyond the time that it is told to wait.
MARGIN_SECONDS = 10.0


@dataclass(frozen=True)
class Greeting:
    rank: Rank
    gpu: int | None  # a hash of the UUID of the GPU that it would use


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


class Rendezvous:
    """The ranks talk through a TCP store, in rounds: each posts one message, and collects everyone's."""

    def __init__(self, collector: Collector, job: Job) -> None:
        self.collector, self.session, self.job = collector, collector.session, job
        #: NCCL's first all-reduce alone is reported to take a minute on some healthy nodes.
        self.timeout = self.session.disk_timeout
        self._present: list[int] = []
        self._store: Worker | None = None

    def join(self) -> None:
        """Connect while the local check runs, so that a slow rank 0 does not look like a missing store."""
        if not self.collector.parents.torch_import.result().passed:
            self.session.record(steps.RENDEZVOUS, skipped("torch could not be imported"))
            return
        agent_serves = os.environ.get("TORCHELASTIC_USE_AGENT_STORE") == "True"
        self._store = self._connect(serve=self.job.rank == 0 and not agent_serves)

    def _connect(self, serve: bool) -> Worker | None:
        worker, (host, port) = self.collector.parents.with_torch(), address(self.job, os.environ)
        prefix, limit = f"envdoctor/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", self.timeout + MARGIN_SECONDS
        outcome = self.session.step(
            worker, steps.RENDEZVOUS, limit, calls.connect_to_store, host, port, serve, prefix, self.timeout
        )
        return worker if outcome.passed else None

    def _post(self, round_name: str, message: object = "") -> None:
        assert self._store
        text = codec.dumps(message, compact=True)
        self._store.call(self.session.gpu_timeout + MARGIN_SECONDS, calls.post, round_name, self.job.rank, text)

    def _collect(self, round_name: str, ranks: list[int], seconds: float) -> dict[int, str] | None:
        """None if the store is gone."""
        assert self._store
        limit = seconds + MARGIN_SECONDS
        outcome = self.session.step(self._store, steps.RENDEZVOUS, limit, calls.collect, round_name, ranks, seconds)
        return {int(rank): text for rank, text in outcome.value.items()} if outcome.passed else None

    def meet(self, local: Report) -> tuple[Rank, ...]:
        """Tell the others how this rank's own check went, and run the all-reduce if all are there."""
        if not self._store:
            return ()
        everyone, gpu = list(range(self.job.size)), _usable_gpu(local)
        uuids = self.collector.gpus.found.result().uuids
        self._post("roll call", Greeting(self._own_rank(local), zlib.crc32(uuids[gpu.label].encode()) if gpu else None))
        posted = self._collect("roll call", everyone, self.timeout)
        if posted is None:
            return ()
        self._present = sorted(posted)
        greetings = {rank: codec.load(Greeting, json.loads(text)) for rank, text in posted.items()}
        silence = f"no word within {self.timeout:g} s"
        ranks = [greetings[n].rank if n in greetings else Rank(n, "missing", detail=silence) for n in everyone]
        if len(greetings) < self.job.size:
            return tuple(ranks)
        gpus = {(greeting.rank.node, greeting.gpu) for greeting in greetings.values() if greeting.gpu is not None}
        return self._all_reduce(ranks, gpu if len(gpus) == self.job.size else None)  # NCCL refuses two ranks on a GPU

    def _own_rank(self, local: Report) -> Rank:
        problems = [finding for finding in local.findings if finding.severity != "info"]
        detail = f"{problems[0].id}: {problems[0].summary}" if problems and not local.ok else ""
        return Rank(self.job.rank, "waiting", self.job.node, local.verdict, local.gpus_tested, detail)

    def _all_reduce(self, ranks: list[Rank], gpu: Gpu | None) -> tuple[Rank, ...]:
        worker = self._connect(serve=False)
        result = AllReduceResult("error", detail="it could not connect to the store again")
        if worker:
            name, ordinal = steps.all_reduce("NCCL" if gpu else "gloo"), gpu.ordinal if gpu else None
            outcome = self.session.step(
                worker, name, self.timeout, calls.all_reduce, self.job.rank, self.job.size, ordinal, 2 * self.timeout
            )
            result = AllReduceResult(outcome.status, tuple(outcome.result or ()), outcome.detail)
        self._post("results", result)
        posted = self._collect("results", self._present, self.timeout + MARGIN_SECONDS)
        entered = self._collect("started", self._present, 0)
        if worker:
            worker.close()  # only now: a rank that leaves early fails the others' all-reduce
        if posted is None or entered is None:
            return tuple(ranks)
        results = {rank: codec.load(AllReduceResult, json.loads(text)) for rank, text in posted.items()}
        return diagnose(ranks, set(entered), results)

    def leave(self) -> None:
        """Wait until every rank has written its report. torchrun kills the rest when the first one exits."""
        if self._store and self._present:
            self._post("written")
            self._collect("written", self._present, min(10.0, self.session.gpu_timeout))
            self._post("left")
            if self.job.rank == 0:  # it may be serving the store
                self._collect("left", self._present, 2)


def _usable_gpu(local: Report) -> Gpu | None:
    facts = local.facts
    if not (facts and facts.torch and facts.torch.cuda) or facts.system.windows:  # which has no NCCL
        return None
    working = {probe.device for probe in local.probes if probe.status == "passed"}
    return next((gpu for gpu in facts.assigned if gpu.device in working), None)
