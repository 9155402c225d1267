"""Many packages ship one binary several times, for each torch, CUDA or FFmpeg, and load the one that fits.

Such variants are known by their paths, which differ only in a version or in the name of a platform.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...model.packages import LoadFault, Torch
from ...model.units import dotted, numbers

Version = tuple[int, ...]

_PLATFORM = re.compile(r"(?<![a-z])(cpu|cuda|cu|rocm|hip|xpu)(?![a-z])")
_NUMBER = re.compile(r"\d+(?:[._]\d+)*(?![a-z\d])")
_FOR_TORCH = re.compile(r"(?:torch|(?<![a-z])pt)[-_]?([12])[._]?(\d{1,2})(?:\.(\d+))?(?!\d)")
_FOR_CUDA = re.compile(r"(?<![a-z])cu(?:da)?[-_]?(1\d)[._]?(\d)?(?!\d)")
_FOR_ONE_GPU = re.compile(r"(?<![a-z])sm_?\d{2,3}|(?<![a-z\d])\d{2,3}[af](?![a-z\d])|hopper|blackwell|ampere")
_SAME_PLATFORM = {"cu": "cuda", "hip": "rocm"}


class Variant(NamedTuple):
    path: str
    family: str  # its path, less whatever tells the variants apart
    platform: str | None
    torch: Version  # empty where the path does not say
    cuda: Version
    for_one_gpu: bool


class Choice(NamedTuple):
    """The variants that the package would load. With a `fault`, none is named for this torch."""

    variants: list[Variant]
    fault: LoadFault | None = None


def families(paths: Sequence[str]) -> list[list[Variant]]:
    """A file that has no variants is a family of one."""
    shared = os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths]) if paths else ""
    found: dict[str, list[Variant]] = {}
    for path in sorted(paths):
        variant = _parse(path, os.path.relpath(path, shared).lower())
        found.setdefault(variant.family, []).append(variant)
    return list(found.values())


def _parse(path: str, name: str) -> Variant:
    platforms = _PLATFORM.findall(name)
    return Variant(
        path,
        family=_NUMBER.sub("", _PLATFORM.sub("", name)),
        platform=_SAME_PLATFORM.get(platforms[-1], platforms[-1]) if platforms else None,
        torch=_version(_FOR_TORCH, name),
        cuda=_version(_FOR_CUDA, name),
        for_one_gpu=bool(_FOR_ONE_GPU.search(name)),
    )


def _version(pattern: re.Pattern[str], name: str) -> Version:
    found = pattern.search(name)
    return tuple(int(part) for part in found.groups() if part) if found else ()


def choose(family: list[Variant], torch: Torch, loads: Callable[[Variant], bool]) -> Choice:
    if len(family) == 1:
        return Choice(family)
    candidates, fault = family, None
    version, cuda = numbers(torch.version), numbers(torch.cuda)
    if version and all(each.torch for each in candidates):
        named = [each for each in candidates if each.torch == version[: len(each.torch)]]
        if not named:
            fault = _none_for("torch", version[:3], [each.torch for each in candidates], candidates[-1])
        candidates = named or candidates
    candidates = _for_platform(candidates, torch)
    if cuda and all(each.cuda for each in candidates):
        named = [each for each in candidates if each.cuda[0] == cuda[0]]
        if named:
            candidates = _nearest_cuda(named, cuda)
        elif not fault:
            fault = _none_for("CUDA", cuda, [each.cuda for each in candidates], candidates[-1])
    if not torch.cuda and {each.platform for each in candidates} == {"cpu", "cuda"}:
        return Choice(candidates, fault)  # some packages load their CUDA file whenever it is there
    newest_first = sorted(candidates, key=lambda each: (each.torch, each.cuda, each.path), reverse=True)
    if fault:
        return Choice([next(filter(loads, newest_first), newest_first[0])], fault)
    return Choice(list(filter(loads, candidates)) or newest_first[:1])


def _for_platform(family: list[Variant], torch: Torch) -> list[Variant]:
    if torch.hip:
        wanted = {"rocm"}
    elif torch.cuda:
        wanted = {"cuda"}
    elif any(each.torch or each.cuda for each in family):
        wanted = {"cpu"}
    else:
        wanted = {"cpu", "cuda"}
    return [each for each in family if each.platform in wanted] or family


def _nearest_cuda(variants: list[Variant], cuda: Version) -> list[Variant]:
    versions = [each.cuda for each in variants]
    nearest = max((version for version in versions if version <= cuda), default=min(versions))
    return [each for each in variants if each.cuda == nearest]


def _none_for(what: str, wanted: Version, offered: Iterable[Version], example: Variant) -> LoadFault:
    versions = sorted(set(offered))
    span = " to ".join(dict.fromkeys(map(dotted, (versions[0], versions[-1]))))
    name = re.split(r"\.(?:so|dll|pyd)", os.path.basename(example.path))[0]
    stem = re.sub(r"\d[\d.]*\d", "*", name)
    return LoadFault("variant", what, f"it has {stem} for {what} {span}, and none for {what} {dotted(wanted)}")
