"""What differs between two reports, and which of many nodes are the odd ones out."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .. import wording
from ..model.errors import UsageError
from ..model.facts import Facts
from ..model.report import Report
from ..model.units import listing
from . import store
from .names import HOST

ABSENT = "none"
#: A scheduler sets these differently for every task.
_PER_TASK = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")
_BEST_FIRST = ("pass", "warn", "incomplete", "fail")
_NOT_PASSED = ("incomplete", "fail")

#: The kinds of trait, from the likeliest culprit to the least likely.
FAULTS, TORCH, EXTENSIONS, MACHINE, COMPANIONS, SETTINGS, BUILD_TOOLS, REST = range(8)


class Trait(NamedTuple):
    """Something in which two reports can differ."""

    kind: int
    name: str


Traits = dict[Trait, str]


class Source(NamedTuple):
    """What is compared of one report."""

    file: str
    node: str | None
    verdict: str
    traits: Traits


@dataclass(frozen=True)
class Contrast:
    """A trait that differs."""

    what: str
    usual: str  # in the first report, or on most nodes
    here: str


@dataclass(frozen=True)
class Group:
    """Reports or nodes that are alike."""

    members: tuple[str, ...]
    verdict: str
    differences: tuple[Contrast, ...] = ()


@dataclass(frozen=True)
class Comparison:
    groups: tuple[Group, ...]  # the first is what the others are compared with
    bad_nodes: tuple[str, ...]  # that did not pass. A report that names no node goes by the name of its file
    unreadable: tuple[str, ...]
    pair: bool
    bad_reports: tuple[str, ...] = ()  # those of bad_nodes that are names of files


def _faults(report: Report) -> Iterator[tuple[int, str, object]]:
    for finding in report.findings:
        if finding.severity == "info" or finding.id.startswith("distributed-"):
            continue
        name = finding.id
        if finding.package:
            name += f" {finding.package}"
        if finding.devices:
            name += f" on {listing(list(finding.devices))}"
        yield FAULTS if finding.severity == "error" else SETTINGS, name, finding.severity
    failed: dict[tuple[str, str, str], list[str]] = {}
    for probe in report.probes:
        if probe.failed:
            failed.setdefault((probe.route, probe.device, probe.status), []).append(wording.op_name(probe.op))
    for (route, device, status), ops in failed.items():
        name = f"{listing(list(dict.fromkeys(ops)), 4)} on {device} ({route})"
        yield FAULTS, name, "wrong" if status == "mismatch" else status


def _setup(facts: Facts) -> Iterator[tuple[int, str, object]]:
    """Everything but what always differs: times, free memory, ranks and node names."""
    if facts.torch:
        yield TORCH, "torch", facts.torch.version
        yield TORCH, "torch's CUDA", facts.torch.cuda
        yield TORCH, "torch's targets", " ".join(facts.torch.archs)
        yield TORCH, "C++11 ABI", facts.torch.cxx11_abi
    for package in facts.packages:
        if package.module != "torch":
            kind = EXTENSIONS if package.binaries or package.module else COMPANIONS
            yield kind, package.name, package.version or "unversioned"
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
    if toolkit := facts.toolkit.selected:
        yield BUILD_TOOLS, "nvcc", toolkit.version
    if compiler := facts.toolkit.compiler:
        yield BUILD_TOOLS, "compiler", f"{compiler.family} {compiler.version}"
    for name in ("libc", "os", "kernel", "machine", "cpu"):
        yield REST, name, getattr(facts.system, name)
    yield REST, "interpreter", facts.python.executable


def _traits(report: Report) -> Traits:
    found = list(_faults(report))
    if report.facts:
        found += _setup(report.facts)
        found.append((REST, "depth of the check", report.options.depth))
    return {Trait(kind, name): str(value) for kind, name, value in found if value not in (None, "")}


def _load_failures(file: str) -> Report:
    """Most of a report is steps, and probes that passed. Leaving them out makes a thousand reports quick."""
    value = store.read(file)
    if isinstance(value.get("probes"), list):
        value["probes"] = [
            probe
            for probe in value["probes"]
            if not isinstance(probe, dict) or probe.get("status") not in ("passed", "skipped")
        ]
    return store.typed({**value, "steps": []}, file)


def _source(file: str) -> Source:
    report = _load_failures(file)
    job = report.facts.job if report.facts else None
    verdict, traits = report.verdict, _traits(report)
    # After --distributed, one bad rank fails every rank's report. A node answers only for its own part.
    own = next((rank for rank in report.ranks if job and rank.rank == job.rank), None)
    if own and own.state in ("wrong", "error", "hung"):
        verdict = "fail"
        traits[Trait(FAULTS, "all-reduce")] = own.state
    elif own and own.verdict:
        verdict = own.verdict
    errors = [finding.id for finding in report.findings if finding.severity == "error"]
    if errors == ["distributed-unreachable"]:
        verdict = "warn"
    node = job.node if job and job.node != HOST else None
    return Source(file, node, verdict, traits)


def _files(paths: list[str]) -> list[str]:
    """In a folder, a Markdown report is read only where there is no JSON of the same name, which says more."""
    found: list[str] = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
            continue
        inside = {file for file in Path(path).rglob("[!.]*") if file.suffix in (".json", ".md")}
        twins = {file.with_suffix(".md") for file in inside if file.suffix == ".json"}
        found += sorted(map(str, inside - twins))
    return found


def _natural(name: str) -> list[str]:
    """A key that sorts gpu9 before gpu17."""
    return [part.zfill(12) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _contrasts(usual: Traits, here: Traits) -> tuple[Contrast, ...]:
    traits = sorted({**usual, **here}, key=lambda trait: trait.kind)
    return tuple(
        Contrast(trait.name, usual.get(trait, ABSENT), here.get(trait, ABSENT))
        for trait in traits
        if usual.get(trait) != here.get(trait)
    )


def _file_names(sources: list[Source]) -> list[str]:
    """Without their folders, unless those are what tells them apart."""
    names = [os.path.basename(source.file) for source in sources]
    return names if len(set(names)) == len(names) else [source.file for source in sources]


def _not_passed(sources: list[Source]) -> tuple[list[str], list[str]]:
    """The nodes, and the files of the reports that name none, without the folder that all reports are in."""
    nodes, files = set(), set()
    shared_folder = os.path.commonpath([os.path.dirname(os.path.abspath(source.file)) for source in sources])
    for source in sources:
        if source.verdict not in _NOT_PASSED:
            continue
        # These go into a command line, so only plain characters are passed on.
        if source.node and re.fullmatch(r"\w[\w.-]*", source.node):
            nodes.add(source.node)
        else:
            files.add(re.sub(r"[^\w./+@-]", "_", os.path.relpath(source.file, shared_folder)))
    return sorted(nodes, key=_natural), sorted(files, key=_natural)


def _pair(first: Source, second: Source) -> list[Group]:
    if first.node and second.node and first.node != second.node:
        labels = [first.node, second.node]
    else:
        labels = _file_names([first, second])
    return [
        Group((labels[0],), first.verdict),
        Group((labels[1],), second.verdict, _contrasts(first.traits, second.traits)),
    ]


def _without_noise(nodes: dict[str, Traits]) -> dict[str, Traits]:
    """A setting that no two nodes share, such as a path with the node's name in it, singles nobody out."""
    if len(nodes) <= 2:
        return nodes
    noise = set()
    for trait in next(iter(nodes.values())):
        if trait.kind >= SETTINGS and len({traits.get(trait) for traits in nodes.values()}) == len(nodes):
            noise.add(trait)
    return {
        label: {trait: value for trait, value in traits.items() if trait not in noise}
        for label, traits in nodes.items()
    }


def _groups(sources: list[Source]) -> list[Group]:
    """First the largest group that passed, and then the others, the worst first."""
    nodes: dict[str, Traits] = {}
    verdicts: dict[str, str] = {}
    for source, name in zip(sources, _file_names(sources), strict=True):
        label = source.node or name  # a node may have a report for each of its tasks
        nodes.setdefault(label, {}).update(source.traits)
        verdicts[label] = max(verdicts.get(label, "pass"), source.verdict, key=_BEST_FIRST.index)
    nodes = _without_noise(nodes)

    alike: dict[object, list[str]] = {}
    for label in sorted(nodes, key=_natural):
        alike.setdefault((verdicts[label], frozenset(nodes[label].items())), []).append(label)
    usual, *odd = sorted(alike.values(), key=lambda members: (verdicts[members[0]] in _NOT_PASSED, -len(members)))
    odd.sort(key=lambda members: -_BEST_FIRST.index(verdicts[members[0]]))
    return [
        Group(tuple(members), verdicts[members[0]], _contrasts(nodes[usual[0]], nodes[members[0]]))
        for members in (usual, *odd)
    ]


def compare(paths: list[str]) -> Comparison:
    sources, unreadable = [], []
    files = _files(paths)
    for file in files:
        try:
            sources.append(_source(file))
        except UsageError as error:
            unreadable.append(str(error))
    no_folders = files == paths
    needed = 2 if no_folders and len(paths) <= 2 else 1
    if len(sources) < needed:
        raise UsageError(unreadable[0] if unreadable else "give two or more reports, or a folder of them")
    pair = no_folders and len(paths) == 2
    groups = _pair(*sources) if pair else _groups(sources)
    bad_nodes, bad_reports = _not_passed(sources)
    return Comparison(tuple(groups), (*bad_nodes, *bad_reports), tuple(unreadable), pair, tuple(bad_reports))
