"""Facts about what torch and the extensions rest on."""

from typing import Literal

from .frozen import frozen


@frozen
class Provider:
    """What provides files here: an installed distribution, or a conda package."""

    name: str
    version: str | None = None
    conda: bool = False
    build: str | None = None  # conda's build string

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version else self.name


@frozen
class UnmetRequirement:
    """A distribution that is absent, or of a version that another rules out."""

    name: str
    specifier: str  # such as ==2.27.3; empty when any version will do
    declared_by: Provider
    needed_for: str  # torch or the extension that needs it, directly or through others
    installed: Provider | None = None
    others_ask: tuple[str, ...] = ()  # the specifiers on it that are met
    pinned_by_torch: bool = False  # torch asks for exactly the installed version


@frozen
class DamagedFile:
    """A file that a distribution lists, and that is not as it was installed."""

    path: str  # as listed
    state: Literal["missing", "cut short", "overwritten"]
    owner: Provider
    needed_for: str
    overwritten_by: Provider | None = None
    both_needed: bool = False  # something that matters requires that one too


@frozen
class LibraryFault:
    """An NVIDIA or MKL library that will load, and that torch cannot work with."""

    kind: Literal["symbol", "absent", "cudnn-version"]
    library: str  # its path, or its name if it is absent
    subject: str  # the symbol, or the version of cuDNN that torch was compiled against
    user: str  # the file that needs it
    provider: Provider | None = None  # whose copy of the library it is
    on_import: bool = True  # or else on first use


@frozen
class HiddenTorch:
    """The environment's own torch, which another has displaced."""

    by: Literal["user-site", "pip"]
    release: Provider
    site: str  # where the torch in use is
    libtorch: Provider | None = None  # the conda package that has its libraries


@frozen
class UnusableSetuptools:
    """Why torch.utils.cpp_extension cannot be imported."""

    lacks: Literal["setuptools", "pkg_resources", "pkg_resources.packaging"]
    version: str | None = None


@frozen
class StaleBuild:
    """The folder of an extension that cpp_extension.load() compiled against an earlier torch."""

    folder: str
    detail: str


@frozen
class StrayCommand:
    """A command in the environment's bin folder whose first line names a Python outside that folder."""

    name: str
    python: str
    python_exists: bool


@frozen
class InstallState:
    """What is amiss among the installed distributions, as their metadata and files show it."""

    unmet: tuple[UnmetRequirement, ...] = ()
    damaged: tuple[DamagedFile, ...] = ()
    library_faults: tuple[LibraryFault, ...] = ()
    hidden_torch: HiddenTorch | None = None
    setuptools: UnusableSetuptools | None = None
    stale_locks: tuple[str, ...] = ()
    stale_builds: tuple[StaleBuild, ...] = ()
    openmp_runtimes: tuple[str, ...] = ()  # two that would meet in one process, or none
    half_fixed: bool = False  # `fix --apply` or `fix --undo` was killed while it changed the environment
    hiding_standard_modules: tuple[str, ...] = ()  # the user's files and folders that are named like one
    stray_commands: tuple[StrayCommand, ...] = ()
