"""What is known of a library without importing it: the keys of probes/libraries/<name>/manifest.toml."""

import re
from dataclasses import field
from typing import Literal

from .frozen import frozen
from .packages import Package, canonical
from .units import dotted, numbers


def reached(version: str | None, since: str | None) -> bool:
    """Whether a version is `since` or later. A checkout with no version counts as the newest; None is never."""
    return since is not None and (not version or numbers(version) >= numbers(since))


@frozen
class Releases:
    """Some releases of the library: from `since`, before `until`, and of one distribution if that is named."""

    distribution: str | None = None
    since: str = "0"
    until: str | None = None

    def include(self, package: Package) -> bool:
        in_range = reached(package.version, self.since) and not reached(package.version, self.until)
        return in_range and self.distribution in (None, package.name)


@frozen
class Operation:
    since: str = "0"  # the library gained it in this version
    gpu_only_since: str | None = None  # from this version on, it has no CPU code
    deep_only: bool = False  # it is slow, so only --deep runs it, and once
    backed_by: str | None = None  # the NVIDIA library or compiler that does the work on a GPU, such as cuBLAS
    built_on: tuple[str, ...] = ()  # operations that need part of the same code, so that their failure explains its own


@frozen
class ProbeInfo:
    """What the probe.py beside the manifest can do."""

    ops: dict[str, Operation]
    since: str = "0"  # the first version that it can drive
    import_needs_gpu_since: str | None = None
    default_stream_only: bool = False  # the library launches there, whatever torch's current stream is
    compiles_on_first_use: bool = False  # so its first call on a GPU may take minutes


@frozen
class Backend:
    """Another library, which this one uses if it is there and does without if it is not."""

    module: str
    until: str | None = None  # from this version of ours on, it is ignored
    successor: str = ""  # the import name of what is used in its place
    successor_since: str = "0"
    provides: str = ""  # what fails with neither, in words


@frozen
class Pairing:
    """Some releases of this library can use another only from its version `since`, and before `until`."""

    module: str
    otherwise: str | None = None  # what then goes wrong, in words, unless it is the import itself that fails
    since: str = "0"
    until: str | None = None
    releases: Releases = field(default_factory=Releases)

    @property
    def versions(self) -> str:
        """As a specifier."""
        bounds = [f">={self.since}" if self.since != "0" else "", f"<{self.until}" if self.until else ""]
        return ",".join(filter(None, bounds))


@frozen
class PythonLimit:
    """Some releases of this library work only on a Python before `until`, though their metadata allows any."""

    until: str
    otherwise: str  # what then goes wrong, in words
    releases: Releases = field(default_factory=Releases)


@frozen
class Source:
    """What pip needs in order to build some releases. {version} stands for the installed version."""

    url: str
    releases: Releases = field(default_factory=Releases)


@frozen
class InstallInfo:
    """Where builds of the library come from."""

    #: The first that fits is taken. With none, pip builds the index's source distribution.
    sources: tuple[Source, ...] = ()
    #: From each version of torch on, the tag to build, where a source names none.
    tag_since_torch: dict[str, str] = field(default_factory=dict)
    #: What has to be changed in a clone before it builds rightly.
    build_note: str | None = None
    build_requires: tuple[str, ...] = ()  # what its setup.py needs, besides setuptools, ninja, packaging and NumPy
    build_libraries: tuple[str, ...] = ()  # C libraries that it compiles against, by their names on conda-forge
    gib_per_job: int = 3  # the memory that one of its compilers may take
    pip_can_build: bool = True
    #: Its setup.py downloads a published wheel, unless this variable is TRUE.
    force_build_variable: str | None = None
    #: Its setup.py reads the GPUs from this variable, as 80;90, and not from TORCH_CUDA_ARCH_LIST.
    gpus_variable: str | None = None
    #: Unless this variable is 1, its source may be installed with nothing compiled.
    ops_variable: str | None = None
    #: Unless this variable is 1, a build for CUDA compiles the CPU code twice, for modules that are never loaded.
    only_cuda_variable: str | None = None
    conda: str | None = None  # its name on conda-forge
    other_conda_names: tuple[str, ...] = ()  # that a project may list it by
    #: A page for people, which lists the published builds. A fix names it when it cannot name one of them.
    builds_at: str | None = None
    #: Each wheel on this index says which torch it fits, so the installer can choose one.
    resolved_from: Literal["pypi", "pytorch"] | None = None
    #: A page of wheels for each torch. {torch} stands for 2.4.0, {torch_minor} for 2.4, and {cuda} for cu121 or cpu.
    wheel_page: str | None = None
    cpu_wheel_page: str | None = None  # if it is not of that form
    wheel_page_oldest_torch: str = "0"
    wheel_page_newest_torch: str = "0"
    wheel_page_has_gaps: bool = False  # some pairs of torch and CUDA in that range have no page
    #: The version that PyTorch's own index has for the first release of each minor version of torch.
    released_with_torch: dict[str, str] = field(default_factory=dict)
    for_later_torch: str | None = None  # a release on torch's stable ABI, which fits every torch after those
    #: The CUDA versions that have a distribution of their own, called <name>-cu121 and so on.
    cuda_variants: tuple[str, ...] = ()

    def release_for(self, torch: tuple[int, ...]) -> str | None:
        """Such as 0.22.1, or 0.22.* where torch's patch is not known."""
        if first := numbers(self.released_with_torch.get(dotted(torch[:2]))):
            return f"{dotted(first[:2])}.{first[2] + torch[2] if len(torch) > 2 else '*'}"
        is_later = all(torch[:2] > numbers(each) for each in self.released_with_torch)
        return self.for_later_torch if is_later else None


@frozen
class OldestGpu:
    sm: int
    since: str = "0"
    earlier_sm: int | None = None  # the oldest for the releases before that, if it is older


@frozen
class Manifest:
    module: str  # its import name, which is the folder's name
    title: str = ""  # what people call it, if not that
    #: A pattern for the distributions that provide it, if there is more than the one of its own name.
    distributions: str | None = None
    #: Patterns for distributions that come with it. Reports list their versions.
    companions: tuple[str, ...] = ()
    #: Patterns for the binaries that it cannot work without. Empty where none of them links to torch.
    binaries: tuple[str, ...] = ("*",)
    binaries_beside: str | None = None  # a folder next to its own that holds them
    #: It ships x_cpu.so beside x_cuda.so, and loads only the second.
    prefers_cuda_binaries: bool = False
    #: Its import raises if it was built for another major version of CUDA than torch.
    refuses_other_cuda: bool = False
    pure_python: tuple[Releases, ...] = ()  # these come without compiled operations
    #: Where some are pure Python, the distribution that has the compiled operations of each release.
    compiled: tuple[Releases, ...] = ()
    cpu_only: tuple[Releases, ...] = ()  # as published, these have no GPU code
    numpy_2_since: str | None = None  # earlier versions do not work with NumPy 2
    numpy_2_on_windows_since: str | None = None  # where that is later
    oldest_gpu: OldestGpu | None = None
    #: Set before any import, so that this library compiles and writes nothing. {scratch} is a temporary folder.
    import_variables: dict[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()  # other libraries that it cannot do without
    needs_compiled: tuple[str, ...] = ()  # those of them whose pure Python releases will not do
    backends: tuple[Backend, ...] = ()
    asserts_versions: bool = False  # its __init__.py does, of other libraries
    pairings: tuple[Pairing, ...] = ()
    python_limits: tuple[PythonLimit, ...] = ()
    not_data: tuple[str, ...] = ()  # files that it keeps beside a data set, and that `data` passes over
    #: For a folder whose name holds the key, a pattern for the files beside it that list its contents.
    folder_indexes: dict[str, str] = field(default_factory=dict)
    probe: ProbeInfo | None = None
    install: InstallInfo = field(default_factory=InstallInfo)

    @property
    def distribution(self) -> str:
        return canonical(self.module)

    def takes_numpy_2(self, version: str | None, windows: bool) -> bool:
        since = (windows and self.numpy_2_on_windows_since) or self.numpy_2_since
        return not since or reached(version, since)

    def provided_by(self, distribution: str) -> bool:
        if self.distributions:
            return bool(re.fullmatch(self.distributions, distribution))
        return distribution == self.distribution

    def compiled_distribution(self, version: str | None) -> str:
        """The name under which this version is published with its compiled operations."""
        for releases in self.compiled:
            if releases.distribution and releases.include(Package(releases.distribution, version)):
                return releases.distribution
        return self.distribution

    def comes_with(self, distribution: str) -> bool:
        return any(re.fullmatch(pattern, distribution) for pattern in self.companions)
