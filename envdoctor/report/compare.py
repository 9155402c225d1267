"""What differs between two reports, and which of many nodes are the odd ones out."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .. import wording
from ..model.errors import UsageError
from ..model.report import Report
from ..model.units import listing
from . import store

ABSENT = "none"
#: A scheduler sets these differently for every task.
_PER_TASK = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")

# A trait is (how likely it is to be the culprit, with 0 the likeliest; its name).
Traits = dict[tuple[int, str], str]
FAULTS, TORCH, EXTENSIONS, MACHINE, COMPANIONS, SETTINGS, BUILD_TOOLS, REST = range(8)


class Source(NamedTuple):
    file: str
    node: str | None
    verdict: str
    traits: Traits


@dataclass(frozen=True)
class Difference:
    what: str
    usual: str  # in the first report, or on most nodes
    here: str


@dataclass(frozen=True)
class Group:
    """Reports or nodes that are alike."""

    members: tuple[str, ...]
    verdict: str
    differences: tuple[Difference, ...] = ()


@dataclass(frozen=True)
class Comparison:
    groups: tuple[Group, ...]  # the first is what the others are compared with
    bad_nodes: tuple[str, ...]
    unreadable: tuple[str, ...]
    pair: bool


def _traits(report: Report) -> Iterator[tuple[int, str, object]]:
    """Everything but what always differs: times, free memory, ranks and node names."""
    for finding in report.findings:
        if finding.severity != "info" and not finding.id.startswith("distributed-"):
            where = " ".join(
                filter(None, [finding.package, "on" * bool(finding.devices), listing(list(finding.devices))])
            )
            yield FAULTS if finding.severity == "error" else SETTINGS, f"{finding.id} {where}".strip(), finding.severity
    failed: dict[tuple[str, str, str], dict[str, None]] = {}
    for probe in report.probes:
        if probe.failed:
            failed.setdefault((probe.route, probe.device, probe.status), {})[wording.op_name(probe.op)] = None
    for (route, device, status), ops in failed.items():
        yield FAULTS, f"{listing(list(ops), 4)} on {device} ({route})", "wrong" if status == "mismatch" else status
    facts = report.facts
    if not facts:
        return
    if facts.torch:
        yield TORCH, "torch", facts.torch.version
        yield TORCH, "torch's CUDA", facts.torch.cuda
        yield TORCH, "torch's targets", " ".join(facts.torch.archs)
        yield TORCH, "C++11 ABI", facts.torch.cxx11_abi
    for package in facts.packages:
        if package.module != "torch":
            yield (
                EXTENSIONS if package.binaries or package.module else COMPANIONS,
                package.name,
                package.version or "unversioned",
            )
            yield EXTENSIONS, f"{package.name}'s targets", " ".join(package.targets)
    yield MACHINE, "GPU", listing(sorted({wording.gpu_name(gpu) for gpu in facts.visible}))
    yield MACHINE, "GPUs", len(facts.gpus)
    yield MACHINE, "driver", facts.driver.version
    yield MACHINE, "driver's CUDA", facts.driver.cuda
    yield MACHINE, "compute mode", listing(sorted({gpu.compute_mode for gpu in facts.visible}))
    yield COMPANIONS, "Python", facts.python.version
    for name, value in facts.environment.items():
        if not (facts.job and name in _PER_TASK):
            yield SETTINGS, name, value or "empty"
    yield BUILD_TOOLS, "nvcc", facts.toolkit.selected and facts.toolkit.selected.version
    yield (
        BUILD_TOOLS,
        "compiler",
        facts.toolkit.compiler and f"{facts.toolkit.compiler.family} {facts.toolkit.compiler.version}",
    )
    for name in ("libc", "os", "kernel", "machine", "cpu"):
        yield REST, name, getattr(facts.system, name)
    yield REST, "interpreter", facts.python.executable
    yield REST, "depth of the check", report.options.depth


def _source(file: str) -> Source:
    value = store.read(file)
    # Most of a report is probes that passed. Leaving them untyped makes a thousand reports quick.
    if isinstance(value.get("probes"), list):
        value["probes"] = [
            p for p in value["probes"] if not isinstance(p, dict) or p.get("status") not in ("passed", "skipped")
        ]
    report = store.typed({**value, "steps": []}, file)
    job, verdict = report.facts and report.facts.job, report.verdict
    traits = {(rank, name): str(found) for rank, name, found in _traits(report) if found not in (None, "")}
    # After --distributed, one bad rank fails every rank's report. A node answers only for its own part.
    for own in (rank for rank in report.ranks if job and rank.rank == job.rank):
        verdict = own.verdict or verdict
        if own.state in ("wrong", "error", "hung"):
            verdict, traits[FAULTS, "all-reduce"] = "fail", own.state
    blameless = [finding.id for finding in report.findings if finding.severity == "error"] == [
        "distributed-unreachable"
    ]
    return Source(file, job.node if job and job.node != "<host>" else None, "warn" if blameless else verdict, traits)


def _files(paths: list[str]) -> list[str]:
    found: list[str] = []
    for path in paths:
        if os.path.isdir(path):
            inside = {file for file in Path(path).rglob("[!.]*") if file.suffix in (".json", ".md")}
            found += sorted(str(f) for f in inside if f.suffix == ".json" or f.with_suffix(".json") not in inside)
        else:
            found.append(path)
    return found


def _natural(name: str) -> list[str]:
    return [part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _differences(usual: Traits, here: Traits) -> tuple[Difference, ...]:
    keys = sorted({**usual, **here}, key=lambda key: key[0])
    return tuple(
        Difference(key[1], usual.get(key, ABSENT), here.get(key, ABSENT))
        for key in keys
        if usual.get(key) != here.get(key)
    )


def compare(paths: list[str]) -> Comparison:
    sources, unreadable, files = [], [], _files(paths)
    for file in files:
        try:
            sources.append(_source(file))
        except UsageError as error:
            unreadable.append(str(error))
    pair = len(paths) == 2 and files == paths
    if len(sources) < (2 if pair or files == paths[:1] else 1):
        raise UsageError(unreadable[0] if unreadable else "give two or more reports, or a folder of them")
    names = [os.path.basename(source.file) for source in sources]
    labels = names if len(set(names)) == len(names) else [source.file for source in sources]
    # A node's name goes into a command line, so only a plain one is passed on.
    bad = {
        s.node for s in sources if s.node and s.verdict in ("fail", "incomplete") and re.fullmatch(r"\w[\w.-]*", s.node)
    }
    if pair:
        first, second = sources
        labels = [first.node, second.node] if first.node and second.node and first.node != second.node else labels
        groups = [
            Group((labels[0],), first.verdict),
            Group((labels[1],), second.verdict, _differences(first.traits, second.traits)),
        ]
    else:
        groups = _group([source.node or label for source, label in zip(sources, labels, strict=True)], sources)
    return Comparison(tuple(groups), tuple(sorted(bad, key=_natural)), tuple(unreadable), pair)


def _group(labels: list[str], sources: list[Source]) -> list[Group]:
    order = ("pass", "warn", "incomplete", "fail")
    nodes: dict[str, Traits] = {}
    verdicts: dict[str, str] = {}
    for label, source in zip(labels, sources, strict=True):  # a node may have a report for each of its tasks
        nodes.setdefault(label, {}).update(source.traits)
        verdicts[label] = max(verdicts.get(label, "pass"), source.verdict, key=order.index)
    first = next(iter(nodes.values()))
    # A setting that no two nodes share, such as a path with the node's name in it, singles nobody out.
    noise = {key for key in first if key[0] >= SETTINGS and 2 < len(nodes) == len({t.get(key) for t in nodes.values()})}
    alike: dict[tuple[str, frozenset[tuple[tuple[int, str], str]]], list[str]] = {}
    for label in sorted(nodes, key=_natural):
        nodes[label] = {key: value for key, value in nodes[label].items() if key not in noise}
        alike.setdefault((verdicts[label], frozenset(nodes[label].items())), []).append(label)
    usual, *odd = sorted(alike.values(), key=lambda members: (verdicts[members[0]] in order[2:], -len(members)))
    odd.sort(key=lambda members: -order.index(verdicts[members[0]]))
    return [
        Group(tuple(members), verdicts[members[0]], _differences(nodes[usual[0]], nodes[members[0]]))
        for members in (usual, *odd)
    ]
