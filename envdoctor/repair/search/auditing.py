"""Audits wheels that are not installed, as though they were, with the same reader and rules as `check`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...gather import calls
from ...judge import Evidence
from ...judge.binary_faults import all_faults
from ...judge.registry import Detection
from ...judge.rules import architectures, builds, loading
from ...model import steps
from ...model.errors import ResourceError
from ...model.facts import Facts
from ...model.options import Options
from ...model.packages import Package, Torch
from ...tables.libraries import TOOLKIT_LIBRARY, TORCH_LIBRARY
from ...workers.parents import Parents

_RULES = (
    builds.same_abi,
    builds.same_cuda,
    builds.same_torch,
    architectures.torch_code,
    architectures.extension_code,
    architectures.compiled_later,
    architectures.cpu_builds,
    loading.system_libraries,
    loading.needed_libraries,
)
#: With a warning of these kinds, a package works all the same, less some feature.
_BEARABLE = (architectures.MISSING, architectures.ON_CPU, architectures.PTX_TOO_NEW)


class Audit(NamedTuple):
    facts: Facts
    detections: list[Detection]

    @property
    def torch(self) -> Torch:
        return self.facts.torch or Torch()

    def refusal(self, name: str) -> str | None:
        """Why that package would not work."""
        found = [each for each in self.detections if each.package == name]
        fatal = [each for each in found if each.severity == "error" or each.kind not in _BEARABLE]
        return fatal[0].evidence[0] if fatal else None

    def has_an_error(self, name: str) -> bool:
        return any(each.package == name and each.severity == "error" for each in self.detections)

    def is_flawless(self, name: str) -> bool:
        return not any(each.package == name for each in self.detections)


class Auditor:
    def __init__(self, parents: Parents, facts: Facts, options: Options) -> None:
        self.parents, self.facts, self.options = parents, facts, options
        self._installed: dict[tuple[str, ...], Audit] = {}

    def installed_with(self, torch_folders: Sequence[str]) -> Audit:
        """Of the installed packages, with the unpacked wheel of another torch, or else with the installed one."""
        key = tuple(torch_folders)
        if key not in self._installed:
            self._installed[key] = self.audit(torch_folders, new_torch=bool(torch_folders))
        return self._installed[key]

    def audit(self, folders: Sequence[str], name: str = "torch", new_torch: bool = False) -> Audit:
        """Each folder holds an unpacked wheel, which hides the installed copy. `name` is listed whatever it holds."""
        survey, session, worker = self.parents.survey, self.parents.session, self.parents.own()
        assert survey
        survey = survey._replace(path=[*folders, *survey.path[1:]])
        outcome = session.call(
            worker, steps.SCAN_PACKAGES, session.disk_timeout, calls.scan_packages, survey, [name], []
        )
        worker.dismiss()
        if not outcome.result:
            raise ResourceError(f"the audit of {name} failed: {outcome.detail}")
        listed = outcome.result.packages
        coming = _lacking([each for each in listed if each.module == "torch"]) if new_torch else set()
        packages = tuple(_with_the_libraries_it_will_have(each, coming) for each in listed)
        facts = replace(self.facts, torch=outcome.result.torch, packages=packages)
        evidence = Evidence(facts=facts, options=self.options)
        return Audit(facts, [each for rule in _RULES for each in rule(evidence) if each.severity != "info"])


def _lacking(packages: Sequence[Package]) -> set[str]:
    return {fault.subject for package in packages for fault in all_faults(package, "library")}


def _with_the_libraries_it_will_have(package: Package, coming: set[str]) -> Package:
    """A wheel's dependencies are not unpacked with it. So a library counts as absent only if it is torch's or CUDA's,
    and the new torch does not need it too."""

    def is_real(kind: str, subject: str) -> bool:
        if kind == "library":
            return bool(TORCH_LIBRARY.match(subject) or TOOLKIT_LIBRARY.match(subject)) and subject not in coming
        is_of_a_wheel = subject.startswith("lib") or TOOLKIT_LIBRARY.match(subject)  # one of NVIDIA's, which will go
        return not (coming and kind == "version" and is_of_a_wheel)

    binaries = [
        replace(binary, faults=tuple(fault for fault in binary.faults if is_real(fault.kind, fault.subject)))
        for binary in package.binaries
    ]
    return replace(package, binaries=tuple(binaries), duplicates=())
