"""What it would take to clear a finding. A rule states needs, and repair/ turns all of them into commands together."""

from typing import Literal

from .frozen import frozen


@frozen
class Advice:
    """Something for the user to do. Each command is a list of words."""

    text: str
    commands: tuple[tuple[str, ...], ...] = ()
    kind: Literal["advice"] = "advice"


@frozen
class NodeRepair:
    """Something for the machine's administrator to do. Jobs should keep off the node until then."""

    text: str
    kind: Literal["node-repair"] = "node-repair"


@frozen
class SetVariable:
    """An environment variable must have this value, or be unset if that is null."""

    variable: str
    value: str | None
    kind: Literal["set-variable"] = "set-variable"


@frozen
class TorchForGpus:
    """A build of torch that fits the GPUs, the driver and Python."""

    kind: Literal["torch-for-gpus"] = "torch-for-gpus"


@frozen
class MatchingBuild:
    """A sound copy of an installed package, built for this torch. With `gpu_code`, the one there lacks a GPU's code."""

    package: str
    gpu_code: bool = False
    kind: Literal["matching-build"] = "matching-build"


@frozen
class SourceBuild:
    """An installed package must be compiled on this machine."""

    package: str
    kind: Literal["source-build"] = "source-build"


@frozen
class Install:
    """A package must be installed. `versions` is a specifier such as <2.8."""

    package: str
    versions: str = ""
    kind: Literal["install"] = "install"
    conda: bool = False  # it is conda's name, and conda's to install
    unless_newer: str | None = None  # the package that asks for this, and whose later releases may not


@frozen
class ProvideModule:
    """An import failed for lack of this module. Its name need not be that of a distribution, or of the right one."""

    module: str
    kind: Literal["provide-module"] = "provide-module"


@frozen
class Reinstall:
    """The same release again. A conda package has a `build`, without which a login node would get that for the CPU."""

    package: str
    version: str | None = None
    conda: bool = False
    build: str | None = None
    kind: Literal["reinstall"] = "reinstall"


@frozen
class Remove:
    """A distribution must be uninstalled."""

    package: str
    kind: Literal["remove"] = "remove"


@frozen
class OtherRelease:
    """A release of a package that works here, `beside` another where that is known. Only an index can tell which."""

    package: str
    beside: str | None = None
    kind: Literal["other-release"] = "other-release"


@frozen
class Ffmpeg:
    """FFmpeg's shared libraries, of this major version or an earlier one."""

    package: str
    newest: int | None = None
    kind: Literal["ffmpeg"] = "ffmpeg"


@frozen
class InstallListed:
    """Packages that the project or another package lists must be installed. Each is a requirement as pip takes it."""

    requirements: tuple[str, ...]
    kind: Literal["install-listed"] = "install-listed"


@frozen
class BuildFolder:
    """The package in a folder of the project must be built and installed."""

    folder: str
    editable: bool = False
    compiled: bool = True
    kind: Literal["build-folder"] = "build-folder"
    package: str | None = None


@frozen
class SingleCopy:
    """Of the copies or variants of a package, only one may be left."""

    package: str
    kind: Literal["single-copy"] = "single-copy"


@frozen
class MatchingNumpy:
    """NumPy 1, for a package that was built before NumPy 2."""

    package: str
    kind: Literal["matching-numpy"] = "matching-numpy"


@frozen
class NewerLibstdcxx:
    """A libstdc++ as new as the compiler that built the packages."""

    kind: Literal["newer-libstdcxx"] = "newer-libstdcxx"


@frozen
class MatchingToolkit:
    """The CUDA toolkit that goes with torch. With `on_path`, it is there already, and must come first on PATH."""

    on_path: bool = False
    kind: Literal["matching-toolkit"] = "matching-toolkit"


@frozen
class HostCompiler:
    """A compiler of this major version, or one that is `otherwise` older or later."""

    family: str
    version: int
    otherwise: Literal["older", "later"]
    kind: Literal["host-compiler"] = "host-compiler"


@frozen
class MatchingArchList:
    """A TORCH_CUDA_ARCH_LIST that covers the GPUs."""

    kind: Literal["matching-arch-list"] = "matching-arch-list"


Need = (
    Advice
    | NodeRepair
    | SetVariable
    | TorchForGpus
    | MatchingBuild
    | SourceBuild
    | Install
    | ProvideModule
    | Reinstall
    | Remove
    | OtherRelease
    | Ffmpeg
    | InstallListed
    | BuildFolder
    | SingleCopy
    | MatchingNumpy
    | NewerLibstdcxx
    | MatchingToolkit
    | HostCompiler
    | MatchingArchList
)
#: No change of packages meets these.
ONLY_BY_HAND = (Advice, NodeRepair, SetVariable, MatchingToolkit, HostCompiler, MatchingArchList)
