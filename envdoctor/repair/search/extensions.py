"""Finds a build of one package for one torch: each offer in turn, with every wheel audited before it is chosen."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from ...gather import distributions, manifests
from ...gather.binaries import variants
from ...gather.distributions import Distribution
from ...model.packages import Package, canonical
from ...model.pins import without_tags
from ...model.units import dotted, numbers
from ...tables.wheels import Version
from ..actions import Build, CondaInstall, Index, InstallWheels
from ..building.builder import Assessment, Builder
from ..installers.answers import NoSolution, Release, Unreachable
from ..installers.conda import CondaPackage
from ..installers.wheels import Question
from ..offers import FromConda, Offer, Offers, Published, Wanted
from ..torch_wheels import TorchBuild
from .auditing import Audit
from .context import Context
from .goals import CompiledGoal
from .installed import description

#: Of one package on one index, how many wheels are looked into.
MOST_CANDIDATES = 20
#: How many more are looked into for a flawless one, once one has been found that works.
_LOOK_FURTHER = 2


@dataclass(frozen=True)
class Wheel:
    release: Release
    index: Index
    contents: Distribution | None = None  # None if it could not be downloaded


@dataclass(frozen=True)
class CondaBuild:
    action: CondaInstall
    release: Release


@dataclass(frozen=True)
class SourceBuild:
    build: Build
    builder: Builder
    assessment: Assessment


@dataclass
class NoBuild:
    reasons: list[str] = field(default_factory=list)
    torches: set[Version] = field(default_factory=set)  # that the builds which were seen are for
    could_ask: bool = True


Found = Wheel | CondaBuild | SourceBuild


class ExtensionFinder:
    def __init__(self, context: Context, build: TorchBuild, version: str, folders: list[str], now: Audit) -> None:
        """`folders` has the new torch's wheel, if any. `now` is the audit of the installed packages with it."""
        self.context, self.installed, self.tried = context, context.installed, context.tried
        self.build, self.torch_version, self.folders, self.now = build, version, folders, now
        self.offers = Offers(context.facts, context.cards, build)
        self.builder: Builder = context.builder(build.torch)

    def find(self, goal: CompiledGoal) -> Found | NoBuild:
        missed = NoBuild(
            torches=self._torches_of(goal.wanted.package, self.installed.by_name.get(goal.wanted.package.name))
        )
        unverified = None
        for wanted, offer in self._offers(goal):
            try:
                if found := self._try(offer, wanted, missed):
                    if unverified and isinstance(found, SourceBuild):
                        self._mention(unverified)
                    return found
            except Unreachable as host:
                self.context.could_not_reach(str(host))
                # A mere warning is not worth a step that may fail, and take the others with it.
                if isinstance(offer, Published) and offer.known and goal.why.essential:
                    unverified = unverified or Wheel(Release(offer.name, offer.versions), offer.index)
                elif not isinstance(offer, Published) or not offer.index:
                    missed.could_ask = False
        # Within one rehearsal, an index that did not answer before the build will not answer after it.
        was_built = any(offer in self.tried.actions for _, offer in self._offers(goal))
        return missed if was_built else unverified or missed

    def _mention(self, wheel: Wheel) -> None:
        action = InstallWheels((wheel.release.name + wheel.release.version,), wheel.index, again=True)
        commands = self.context.planner.installers.text(action)
        self.context.draft.passed_over.append(f"Where it can be reached, this saves a build:\n{commands}")

    def unverified(self, goal: CompiledGoal) -> Found | NoBuild:
        """With no torch to audit against: the first offer that the tables vouch for, or else a build."""
        missed = NoBuild(["Its wheels could not be audited"])
        for wanted, offer in self._offers(goal):
            if isinstance(offer, Published) and offer.known:
                return Wheel(Release(offer.name, offer.versions), offer.index)
            if isinstance(offer, Build) and (found := self._try(offer, wanted, missed)):
                return found
        return missed

    def _offers(self, goal: CompiledGoal) -> Iterator[tuple[Wanted, Offer]]:
        """The project's pin comes first, but is not worth a compile unless the library's releases differ much."""
        manifest = manifests.of(goal.wanted.package)
        if goal.preferred:
            pinned = replace(goal.wanted, versions=without_tags(goal.preferred))
            for offer in self.offers.of(pinned):
                if not isinstance(offer, Build) or (manifest and manifest.install.builds_at):
                    yield pinned, offer
        for offer in self.offers.of(goal.wanted):
            if goal.why.essential or not isinstance(offer, Build) or offer.from_folder:
                yield goal.wanted, offer

    def _try(self, offer: Offer, wanted: Wanted, missed: NoBuild) -> Found | None:
        match offer:
            case Published():
                return self._wheel(offer, wanted, missed)
            case FromConda():
                return self._conda(offer, wanted, missed)
            case Build():
                assessment = self.builder.assess(offer)
                if assessment.unreachable:
                    self.context.could_not_reach(assessment.unreachable)
                if assessment.obstacle:
                    missed.reasons.append(assessment.obstacle)
                elif offer not in self.tried.actions:
                    return SourceBuild(offer, self.builder, assessment)
                return None

    def _wheel(self, offer: Published, wanted: Wanted, missed: NoBuild) -> Wheel | None:
        package, good_enough, patience = wanted.package, None, _LOOK_FURTHER
        for release in self._candidates(offer, package):
            folder = self.context.installer.unpack([release], offer.index)
            contents = next(each for each in distributions.installed([folder]) if each.name == release.name)
            if not self._is_the_same_project(package, contents):
                missed.reasons.append(f"The index's {release.name} is not the project that is installed")
                return None
            self.context.tools.say(f"Auditing {release.title}")
            audit = self.context.auditor.audit([folder, *self.folders], release.name, bool(self.folders))
            audited = audit.facts.package(release.name) or Package(release.name)
            if _is_too_early(audited, package):
                break
            refusal = audit.refusal(audited.name) or self._pin_refusal(contents)
            if not refusal and audit.is_flawless(audited.name):
                return Wheel(release, offer.index, contents)
            if refusal:
                missed.reasons.append(f"{release.title} does not fit: {refusal}")
                missed.torches |= self._torches_of(audited, contents)
                shutil.rmtree(folder)
            else:
                good_enough = good_enough or Wheel(release, offer.index, contents)
            if good_enough and (patience := patience - 1) < 0:
                break
        is_no_better = good_enough and good_enough.release.version == package.version
        return None if is_no_better else good_enough

    def _pin_refusal(self, contents: Distribution) -> str | None:
        for requirement in self.installed.requirements(contents):
            if requirement.name == "torch" and not requirement.specifier.contains(self.torch_version, True):
                return f"it requires {requirement}"
        return None

    def _candidates(self, offer: Published, package: Package) -> Iterator[Release]:
        """The installed version, where another file of it may do. Then the others, the newest first."""
        name, seen = offer.name, set(self.tried.versions.get(offer.name, ()))
        version = package.version if package.name == name else None
        if version:
            same = version.partition("+")[0]
            may_differ = offer.index or same != version or self.now.is_flawless(name)
            if may_differ and SpecifierSet(offer.versions).contains(same, True):
                for release in self._ask(offer, [f"=={same}", *(f"!={each}" for each in seen)], alone=True):
                    seen.add(release.version)
                    yield release
            seen.add(version)
        # What the other packages ask of this one comes first, but one that loads matters more.
        asked = self._asked_of(name)
        for limits in dict.fromkeys([asked, ""]):
            while len(seen) < MOST_CANDIDATES:
                alone = "--no-index" in offer.index or offer.versions.startswith("==")
                found = self._ask(offer, [offer.versions, limits, *(f"!={each}" for each in sorted(seen))], alone)
                if not found or found[0].version in seen or found[0].is_prerelease:
                    break
                seen.add(found[0].version)
                yield found[0]

    def _asked_of(self, name: str) -> str:
        declared = [each for _, each in self.installed.met_requirements() if canonical(each.name) == name]
        limits = [str(each.specifier) for each in declared]
        manifest = manifests.named(name)
        for package in self.context.facts.packages:
            asserted = [each for each in package.asserted if manifest and each.module == manifest.module]
            limits += [sign + limit for each in asserted for sign, limit in each.bounds]
        return ",".join(filter(None, limits))

    def _ask(self, offer: Published, limits: list[str], alone: bool) -> list[Release]:
        """Unless it is asked for `alone`, the resolver passes over the releases that are for another torch."""
        requirement = offer.name + ",".join(filter(None, limits))
        question = Question([requirement], index=offer.index, only_wheels=[offer.name])
        if alone:
            question = replace(question, dependencies=False, afresh=[offer.name])
        else:
            question = replace(question, settled={"torch": self.torch_version})
        try:
            found = self.context.installer.resolve(f"Looking for {offer.name}", question)
        except NoSolution:
            return []
        return [each for each in found if each.name == offer.name]

    def _is_the_same_project(self, package: Package, contents: Distribution) -> bool:
        installed = self.installed.by_name.get(package.name)
        if not installed or manifests.of(package):
            return True
        if description(installed):
            return bool(description(installed) & description(contents))
        return contents.name == package.name and self.context.index_has_the_installed(package.name)

    def _torches_of(self, package: Package, contents: Distribution | None) -> set[Version]:
        """The versions of torch that a build is for, by its files' names or else by its metadata."""
        families = variants.families(list(contents.recorded_binaries)) if contents else []
        if named := [variant.torch for family in families for variant in family if variant.torch]:
            return {max(named)}
        bounds = SpecifierSet(package.built_for or "")
        exact = {numbers(each.version) for each in bounds if each.operator == "=="}
        return exact or {numbers(each.version)[:2] for each in bounds if each.operator in (">=", "~=")}

    def _conda(self, offer: FromConda, wanted: Wanted, missed: NoBuild) -> CondaBuild | None:
        package = wanted.package
        name = self.installed.conda_name(package.name) or offer.name
        has_kernels = bool(self.build.torch.cuda and self.context.cards and (wanted.gpu_code or package.targets))
        spec = f"{name} {wanted.versions or '*'} *cuda*" if has_kernels else name + wanted.versions
        on_record = self.installed.conda_spec(name)
        is_wrong_build = package.installer == "conda" and not self.now.is_flawless(package.name)
        try:
            chosen = self._conda_build(name, spec, afresh=is_wrong_build)
        except NoSolution:
            missed.reasons.append(f"conda-forge has no {name} for torch {dotted(numbers(self.torch_version))}")
            return None
        if chosen and chosen.spec != on_record:
            action, version = self.context.beside_torch(chosen.spec, self.build), chosen.version
        elif is_wrong_build or not on_record:
            missed.reasons.append(f"conda-forge has no other build of {name} for this torch")
            return None
        else:  # its files are damaged, or were replaced
            action = replace(self.context.beside_torch(on_record, self.build), again=(name,))
            version = on_record.split("=")[1]
        return None if action in self.tried.actions else CondaBuild(action, Release(package.name, version))

    def _conda_build(self, name: str, spec: str, afresh: bool) -> CondaPackage | None:
        """conda leaves alone a build that is installed, whatever it is for. So `afresh` also asks for a new prefix."""
        label, action = f"Looking for {name} on conda-forge", self.context.beside_torch(spec, self.build)
        changes = [each for each in self.context.conda.resolve(label, action) if each.name == name]
        if not changes and afresh:
            changes = [each for each in self.context.conda.resolve_afresh(label, action) if each.name == name]
        return next(iter(changes), None)


def _is_too_early(candidate: Package, installed: Package) -> bool:
    """A release from before the package was compiled for torch passes any audit, and is of no use."""

    def ties(package: Package) -> int:
        return any(each.links != "cuda" for each in package.binaries) + bool(package.binaries)

    return numbers(candidate.version) < numbers(installed.version) and ties(candidate) < ties(installed)
