"""Sorts the needs of a check's findings into what the search has to achieve, and what is left to the user."""

from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement

from ...gather import manifests
from ...judge import Evidence, relevance
from ...judge.rules import backends, imports, project_demands, project_sources
from ...model import needs
from ...model.packages import canonical
from ...model.pins import without_tags
from ...model.plan import PlanStep
from ...model.project import Demand
from ...model.report import Finding
from ...model.secrets import shorten
from ...tables import modules, projects
from .. import planner as wording
from ..actions import Build
from ..offers import Wanted
from . import guesses
from .context import Context
from .draft import Tried

#: A project's packages are taken from its lists, which say more than its findings' needs do.
_FROM_THE_LISTS = (project_demands.MISSING.id, project_demands.OTHER_VERSION.id)
_LONGEST_QUOTE = 140


@dataclass(frozen=True)
class Why:
    reason: str
    essential: bool = True  # it is there for an error


@dataclass(frozen=True)
class CompiledGoal:
    """A package that needs a build for the torch that is chosen."""

    wanted: Wanted
    why: Why
    preferred: str = ""  # the project's pin, which may be left


@dataclass(frozen=True)
class PlainGoal:
    """Any one of these requirements will do."""

    choices: tuple[str, ...]
    why: Why
    guessed: bool = False  # the choices are for a rehearsal to try in turn
    old_numpy_for: str | None = None


@dataclass
class Goals:
    new_torch: Why | None = None
    torch_versions: str = ""
    torch_again: Why | None = None
    compiled: dict[str, CompiledGoal] = field(default_factory=dict)
    plain: list[PlainGoal] = field(default_factory=list)
    from_conda: dict[str, Why] = field(default_factory=dict)  # by spec
    again: dict[needs.Reinstall, Why] = field(default_factory=dict)
    remove: dict[str, Why] = field(default_factory=dict)
    builds: dict[Build, Why] = field(default_factory=dict)
    listed: list[Demand] = field(default_factory=list)  # by the project
    by_hand: list[PlanStep] = field(default_factory=list)

    def treat_as_compiled(self, goal: CompiledGoal) -> None:
        name = goal.wanted.package.name
        self.compiled[name] = goal
        self.listed = [each for each in self.listed if each.name != name]
        self.plain = [each for each in self.plain if wording.name_of(each.choices[0]) != name]


def is_compiled(name: str) -> bool:
    """A known library whose builds are tied to a torch, or to a CUDA."""
    manifest = manifests.named(name)
    return bool(manifest and name != "torch" and (manifest.binaries or manifest.install.cuda_variants))


def worth_mending(e: Evidence, findings: tuple[Finding, ...]) -> list[Finding]:
    """Errors, and warnings about what the user has not said that they can do without."""
    needed = relevance.needed(e)
    return [
        each
        for each in findings
        if each.severity == "error"
        or (each.severity == "warning" and (needed is None or not each.package or canonical(each.package) in needed))
    ]


def is_for_the_plan(finding: Finding) -> bool:
    """A warning about the machine, or about the user's own toolkit, keeps its own advice."""
    installs = any(isinstance(need, needs.Install | needs.InstallListed) for need in finding.needs)
    return finding.severity == "error" or finding.layer in ("torch", "extension", "project") or installs


def _conda_release(spec: str) -> needs.Reinstall:
    name, version, build = spec.split("=")
    return needs.Reinstall(name, version, conda=True, build=build)


def _reason(finding: Finding) -> str:
    """That an import fails says little, so its error is given too."""
    errors = [line for line in finding.evidence if line.startswith("import ")]
    if finding.id == imports.IMPORT.id and errors:
        quoted = shorten(errors[0], _LONGEST_QUOTE)
        return f"{finding.summary} ({quoted}{'' if quoted == errors[0] else ' ...'})"
    return finding.summary


class Sorter:
    def __init__(self, context: Context, tried: Tried, asks_an_index: bool = True) -> None:
        self.planner, self.facts, self.installed, self.tried = context.planner, context.facts, context.installed, tried
        self._context, self._asks_an_index = context, asks_an_index
        self.goals = Goals()

    def sort(self, findings: list[Finding]) -> Goals:
        if any(each.severity == "error" for each in findings):  # a back end that is switched off mostly follows from it
            findings = [each for each in findings if each.id != backends.DISABLED.id]
        for finding in findings:
            why = Why(_reason(finding), finding.severity == "error")
            if finding.id in _FROM_THE_LISTS and not self._is_about_versions_only(finding):
                continue
            taken = [self._take(need, why, finding) for need in finding.needs]
            if finding.id == project_sources.EMPTY_SUBMODULE.id:  # they are fetched for the build, in a copy
                self._leave(finding, self.planner.fix(finding.needs[:1]))
            elif not any(taken) and is_for_the_plan(finding):
                self._leave(finding, finding.fix)
        if self.goals.torch_again or "torch" in self.goals.remove:  # the warnings were judged against a broken torch
            self.goals.compiled = {name: goal for name, goal in self.goals.compiled.items() if goal.why.essential}
        self._from_the_project()
        for name in self.tried.just_built:
            self._meet_declared(name, Why(f"Required by {name}."), only_absent=True)
        return self.goals

    def _is_about_versions_only(self, finding: Finding) -> bool:
        return finding.id == project_demands.OTHER_VERSION.id and finding.severity == "error"

    def _leave(self, finding: Finding, fix: str) -> None:
        self.goals.by_hand.append(PlanStep(finding.summary, "", fix, automatic=False))

    def _take(self, need: needs.Need, why: Why, finding: Finding) -> bool:
        """False for a need that only the user can meet."""
        goals = self.goals
        match need:
            case needs.TorchForGpus() if not self.facts.torch and self.installed.conda_spec("pytorch"):
                # conda has it on record, and only its files are gone.
                for spec in filter(None, map(self.installed.conda_spec, ("pytorch", "libtorch"))):
                    goals.again[_conda_release(spec)] = why
            case needs.TorchForGpus() if why.essential:
                goals.new_torch = goals.new_torch or why
            case needs.MatchingBuild("torch") | needs.SingleCopy("torch"):
                goals.torch_again = why
            case needs.MatchingBuild(name) if self.planner.package(name).is_probe_file:
                return False
            case needs.MatchingBuild(name, gpu_code):
                self._compile(Wanted(self.planner.package(name), gpu_code=gpu_code), why)
            case needs.SourceBuild(name):
                self._compile(Wanted(self.planner.package(name), from_source=True), why)
            case needs.SingleCopy(name):
                return self._single_copy(name, why)
            case needs.Install():
                self._install(need, why)
            case needs.ProvideModule(module):
                declared = self._meet_declared(finding.package or "", why, only_absent=True)
                return self._is_being_installed(module) or self._provide(module, why) or declared
            case needs.InstallListed(requirements):
                goals.plain += [PlainGoal((each,), why) for each in requirements if wording.name_of(each)]
            case needs.Reinstall():
                return self._reinstall(need, why)
            case needs.Remove(name):
                goals.remove[name] = why
            case needs.OtherRelease():
                return self._other_release(need, why)
            case needs.MatchingNumpy(name):
                newer = [guesses.newer(self.installed, name)] if name != "torch" and not is_compiled(name) else []
                goals.plain.append(PlainGoal(("numpy<2", *filter(None, newer)), why, old_numpy_for=name))
            case needs.Ffmpeg() if self.facts.python.conda:
                goals.from_conda[wording.ffmpeg_spec(need)] = why
            case needs.NewerLibstdcxx() if self.facts.python.conda:
                goals.from_conda[wording.NEWER_LIBSTDCXX] = why
            case needs.BuildFolder():
                lacks_submodules = finding.id == project_sources.EMPTY_SUBMODULE.id
                clone = self.facts.project.folder if lacks_submodules and self.facts.project else None
                if clone:
                    why = replace(why, reason="The project needs it. Its empty submodules are fetched in a copy.")
                goals.builds[replace(wording.folder_build(need), clone=clone)] = why
            case _:
                return False
        return True

    def _compile(self, wanted: Wanted, why: Why, preferred: str = "") -> None:
        """Several findings about one package make one goal."""
        name = wanted.package.name
        if not any(True for _ in self.planner.offers.of(wanted)):
            self.goals.by_hand.append(PlanStep(why.reason, "", self.planner.another_build(wanted), automatic=False))
            return
        if not why.essential and not wanted.versions:  # a warning is no reason to leave the project's pin
            wanted = replace(wanted, versions=self._pin(name))
        if earlier := self.goals.compiled.get(name):
            wanted = Wanted(
                wanted.package,
                ",".join(filter(None, [wanted.versions, earlier.wanted.versions])),
                wanted.gpu_code or earlier.wanted.gpu_code,
                wanted.from_source or earlier.wanted.from_source,
            )
            why = earlier.why if earlier.why.essential else why
        self.goals.compiled[name] = CompiledGoal(wanted, why, preferred)

    def _pin(self, name: str) -> str:
        demands = self.facts.project.demands if self.facts.project else ()
        return next((without_tags(each.versions) for each in demands if each.name == name and each.fits), "")

    def _install(self, need: needs.Install, why: Why) -> None:
        manifest = manifests.named(need.package)
        name = self.planner.package(canonical(need.package)).name if manifest else canonical(need.package)
        if need.conda:
            self.goals.from_conda[need.package + need.versions] = why
        elif need.unless_newer and (newer := self._untried_newer(need.unless_newer)):
            if name == "torch" and (asking := self.planner.package(need.unless_newer)).binaries:
                self._compile(Wanted(asking, str(Requirement(newer).specifier)), why)
            else:
                self.goals.plain.append(PlainGoal((newer,), why, guessed=True))
        elif name == "torch":
            self.goals.new_torch = self.goals.new_torch or why
            self.goals.torch_versions = ",".join(filter(None, [self.goals.torch_versions, need.versions]))
        elif is_compiled(name):
            package = self.facts.package(name)
            self._compile(Wanted(package or self.planner.package(name), need.versions), why)
        else:
            self._install_by_name(canonical(modules.DISTRIBUTIONS.get(need.package, name)), need.versions, why)

    def _untried_newer(self, name: str) -> str | None:
        newer = guesses.newer(self.installed, name)
        if not newer or newer in self.tried.requirements:
            return None
        return newer if not self._asks_an_index or self._context.may_have_a_wheel(name, newer) else None

    def _install_by_name(self, name: str, versions: str, why: Why) -> None:
        if not versions and name in self.installed.by_name and name not in self.goals.remove:  # its files are gone
            self._reinstall(needs.Reinstall(name, self.installed.version(name)), why)
        elif name not in self.installed.by_name and (on_record := self.installed.conda_spec(name)):  # pip removed it
            self.goals.again[_conda_release(on_record)] = why
        else:
            self.goals.plain.append(PlainGoal((name + versions,), why))

    def _is_being_installed(self, module: str) -> bool:
        """Under any of its project's names, as cv2 is by opencv-python and by opencv-python-headless."""
        wanted = projects.VARIANT.sub("", canonical(modules.DISTRIBUTIONS.get(module, module)))
        return any(projects.VARIANT.sub("", wording.name_of(each.choices[0])) == wanted for each in self.goals.plain)

    def _provide(self, module: str, why: Why) -> bool:
        """A module's name goes to an index only where a table or an installed package vouches for it."""
        name = canonical(module)
        if not (module in modules.DISTRIBUTIONS or manifests.named(name) or self.installed.is_declared(name)):
            return False
        self._install(needs.Install(module), why)
        return True

    def _reinstall(self, need: needs.Reinstall, why: Why) -> bool:
        found = self.installed.by_name.get(need.package)
        if not need.build and (spec := self.installed.conda_spec(self.installed.conda_name(need.package) or "")):
            need = _conda_release(spec)
        if found and found.source and not need.conda:
            if "://" in found.source and not found.source.startswith("git+"):
                return False
            compiled = bool(found.recorded_binaries or found.checkout)
            self.goals.builds[Build(need.package, found.source, bool(found.checkout), compiled)] = why
        elif need.conda or self.installed.is_from_an_index(need.package):
            self.goals.again[need] = why
        else:
            return False
        return True

    def _single_copy(self, name: str, why: Why) -> bool:
        package = self.planner.package(name)
        if package.binaries or is_compiled(name):
            self._compile(Wanted(package), why)
            return True
        return False

    def _meet_declared(self, name: str, why: Why, only_absent: bool) -> bool:
        """What a package says that it needs comes before any guess."""
        unmet = [each for each in self.installed.unmet_below(name) if each not in self.tried.requirements]
        if only_absent:
            unmet = [each for each in unmet if wording.name_of(each) not in self.installed.by_name]
        for requirement in map(Requirement, unmet):
            self._install(needs.Install(requirement.name, str(requirement.specifier)), why)
        return bool(unmet)

    def _other_release(self, need: needs.OtherRelease, why: Why) -> bool:
        package = self.facts.package(need.package)
        if need.beside == "torch" and package and package.binaries:
            self._compile(Wanted(package), why)
            return True
        for name in filter(None, [need.package, need.beside]):
            again = needs.Reinstall(name, self.installed.version(name))
            if self.installed.has_lost_modules(name) and self._reinstall(again, why):
                return True
        if self._meet_declared(need.package, why, only_absent=False):
            return True
        beside = None if not need.beside or need.beside == "torch" or is_compiled(need.beside) else need.beside
        if found := guesses.in_turn(self.installed, need.package, beside):
            self.goals.plain.append(PlainGoal(found, why, guessed=True))
        return bool(found)

    def _from_the_project(self) -> None:
        for demand in self.facts.project.demands if self.facts.project else ():
            if demand.present or demand.necessity == "optional" or demand.name == "torch":
                continue
            verb = "imports" if demand.origin == "import" else "lists"
            why = Why(f"{demand.place} {verb} {demand.name}.", demand.necessity == "certain")
            if demand.repository:
                self.goals.builds[Build(demand.name, demand.repository, force=False)] = why
            elif is_compiled(demand.name):
                # A listed library is wanted even where the project may not need it, so it may be compiled.
                self._compile(Wanted(self.planner.package(demand.name)), Why(why.reason), demand.versions)
            elif demand.origin == "import" and self._provide(demand.name, why):
                continue
            elif demand.origin in ("import", "url"):
                advice = self.planner.fix(project_demands.installs([demand]))
                self.goals.by_hand.append(PlanStep(why.reason, "", advice, automatic=False))
            else:
                self.goals.listed.append(demand)
