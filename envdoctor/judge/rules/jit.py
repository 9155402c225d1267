"""What keeps torch.utils.cpp_extension from building or loading an extension."""

from collections.abc import Iterator

from ...model.needs import Advice, Install, InstallListed
from ..evidence import Evidence
from ..registry import Detection, Kind, rule

SETUPTOOLS = Kind(
    "setuptools-unusable",
    "warning",
    "toolkit",
    "torch's cpp_extension cannot be imported with this setuptools. A note when there is no setuptools at all.",
)
STALE_LOCK = Kind(
    "jit-lock-stale", "warning", "toolkit", "A killed build has left its lock, on which `load()` waits for ever."
)
STALE_BUILD = Kind(
    "jit-build-stale", "warning", "toolkit", "`load()` would reuse an extension that it compiled for an earlier torch."
)


@rule
def setuptools(e: Evidence) -> Iterator[Detection]:
    unusable = e.facts.install.setuptools
    if not unusable:
        return
    summary = "torch cannot build extensions without setuptools."
    if unusable.version:
        summary = f"torch {e.torch.version} cannot build extensions with setuptools {unusable.version}."
    yield SETUPTOOLS(
        summary,
        [f"torch.utils.cpp_extension imports {unusable.lacks}, which is not there"],
        InstallListed(("setuptools",)) if unusable.lacks == "setuptools" else Install("setuptools", "<70"),
        package="setuptools",
        severity=None if unusable.version else "info",
    )


@rule
def leftovers(e: Evidence) -> Iterator[Detection]:
    if locks := e.facts.install.stale_locks:
        yield STALE_LOCK(
            "A lock of an unfinished build will make `cpp_extension.load()` wait for ever.",
            [f"no process here holds {lock}" for lock in locks],
            Advice("Unless another machine or container is building there now:", (("rm", *locks),)),
        )
    if builds := e.facts.install.stale_builds:
        yield STALE_BUILD(
            "`cpp_extension.load()` would reuse a build for an earlier torch, and fail.",
            [f"{build.folder}: {build.detail}" for build in builds],
            Advice("Remove it, so that it is built again:", (("rm", "-r", *(build.folder for build in builds)),)),
        )
