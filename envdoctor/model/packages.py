"""Facts about torch, the packages that matter to it, and their binaries."""

import functools
import os
from typing import Literal

from .frozen import frozen
from .install import Provider

FaultKind = Literal[
    "truncated", "library", "symbol", "abi", "version", "variant", "shadowed", "shadowed-symbol", "stub"
]
#: What a binary is to its package. It is `required` if the package is known not to work without it, `optional` if the
#: package has a way to work without it, `tried` if the package imports without it and may or may not work then, and
#: `one-gpu` if it is named for a generation of GPU.
Role = Literal["required", "ordinary", "tried", "optional", "one-gpu"]


@frozen
class Torch:
    """The torch build. Read from its files, then from torch itself where it was imported."""

    version: str | None = None
    cuda: str | None = None
    hip: str | None = None
    debug: bool | None = None
    git: str | None = None
    archs: tuple[str, ...] = ()
    cxx11_abi: bool | None = None
    cudnn: int | None = None
    nccl: str | None = None
    numpy_bridge: bool | None = None  # a tensor can be made from an array, and back

    @property
    def sms(self) -> list[int]:
        """The plain architectures that it has machine code for."""
        return [int(arch[3:]) for arch in self.archs if arch.startswith("sm_") and arch[3:].isdecimal()]


@frozen
class LoadFault:
    """A reason why the loader would refuse a binary, or load the wrong library for it."""

    kind: FaultKind
    subject: str  # the file, library, symbol or version
    detail: str = ""

    @property
    def stops_loading(self) -> bool:
        return self.kind in ("library", "symbol", "abi", "version", "variant")


@frozen
class Binary:
    """A shared library that links to torch or to CUDA, and that its package would load here."""

    file: str
    targets: tuple[str, ...] | None = None  # such as sm_80 and compute_90; empty when it has no device code
    ptx_isa: str | None = None
    cuda: int | None = None  # the major version of the CUDA runtime that it needs
    faults: tuple[LoadFault, ...] = ()
    unknown: str | None = None  # why it could not be read
    links: Literal["torch", "stable-torch", "cuda"] = "torch"  # torch's stable ABI is the same in later versions
    role: Role = "ordinary"
    uses_nvrtc: bool = False
    one_for_each_torch: bool = False  # the package has this file for several versions of torch
    place: str | None = None  # its folder and file, past any link

    @property
    def unique_name(self) -> str:
        """Many packages, and torch, have a file that is called _C."""
        return self.place or self.file

    @property
    def is_main(self) -> bool:
        """Nothing says that its package can do without it."""
        return self.role in ("required", "ordinary", "tried")

    @property
    def refusals(self) -> list[LoadFault]:
        """Why the file, though whole, would not be loaded."""
        return [fault for fault in self.faults if fault.stops_loading]

    def has(self, *kinds: FaultKind) -> bool:
        return any(fault.kind in kinds for fault in self.faults)


@frozen
class Plugin:
    """A manifest and probes that are not envdoctor's own: a package's, or a file given to --probe."""

    provider: str  # the distribution, or the file
    manifest: str = ""  # its TOML text
    probe: str = ""  # the module or file that defines PROBES
    error: str | None = None  # why it cannot be used


@frozen
class FailedLoad:
    """A binary that an import tried to load, and could not."""

    file: str  # with its folder
    error: str


@frozen
class Blame:
    """Whose fault a failed import is."""

    culprit: Provider
    other: Provider | None = None  # what it does not work with
    wanted: str | None = None  # the versions of the culprit that the other asks for


@frozen
class AssertedVersions:
    """The versions of another module that a package's import insists on, and what it would find."""

    module: str
    bounds: tuple[tuple[str, ...], ...]  # each a sign and a version, such as < and 2.2.0
    present: bool = True
    version: str | None = None


@frozen
class Package:
    """torch, a package that links to it, or one whose version matters to it."""

    name: str
    version: str | None = None
    module: str | None = None  # its import name, for torch and the libraries that envdoctor probes
    location: str | None = None
    installer: str | None = None
    source: str | None = None  # the folder or URL that it was installed from, if not an index
    checkout: str | None = None  # the source folder that it runs from
    built_for: str | None = None  # the torch versions that its tag or metadata name
    shadows: str | None = None  # the installed copy that `location` hides
    duplicates: tuple[str, ...] = ()
    binaries: tuple[Binary, ...] = ()
    foreign_binaries: int = 0  # built for another Python
    disabled: tuple[str, ...] = ()  # back ends that it switched off on import
    warnings: tuple[str, ...] = ()  # that it gave on import
    plugin: Plugin | None = None
    loaded_files: tuple[str, ...] = ()  # the unique names of its binaries that were in memory once it was imported
    failed_loads: tuple[FailedLoad, ...] = ()  # those that its import tried, and carried on without
    blame: Blame | None = None  # where its import failed
    asserted: tuple[AssertedVersions, ...] = ()
    import_name: str | None = None  # where `module` does not say
    files_missing: bool = False  # only its metadata is left
    depends_on: tuple[str, ...] = ()  # installed distributions, directly or through others; only if required

    @property
    def imported_as(self) -> str | None:
        return self.module or self.import_name

    @property
    def is_probe_file(self) -> bool:
        return bool(self.plugin and self.plugin.provider == self.location)

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}" if self.version and not self.shadows else self.name

    @property
    def names(self) -> set[str]:
        """What a user may call it, in canonical spelling."""
        return {canonical(name) for name in (self.name, self.imported_as) if name}

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for binary in self.binaries for target in binary.targets or ()))


@frozen
class Inventory:
    """What the scan of the installed packages found."""

    torch: Torch | None = None
    packages: tuple[Package, ...] = ()


@functools.cache
def canonical(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def place_of(path: str) -> str:
    return "/".join(path.replace(os.sep, "/").split("/")[-2:])
