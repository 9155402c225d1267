"""A torch that has displaced the environment's own, which the extensions there were built for."""

from collections.abc import Iterator

from ...model.needs import Remove, SetVariable
from ...model.packages import Package
from .. import suspects
from ..evidence import Evidence
from ..registry import Causes, Detection, Kind, rule

USER_SITE = Kind(
    "torch-in-user-site",
    "warning",
    "torch",
    "A torch in the user's site folder hides the environment's own. An error when that breaks anything.",
)
OVER_CONDA = Kind(
    "torch-over-conda",
    "warning",
    "torch",
    "pip has installed a torch over conda's. An error when that breaks anything.",
)


def behind(e: Evidence, package: Package) -> Causes:
    """It explains what fails in torch, and in the packages that went with the hidden one."""
    hidden = e.facts.install.hidden_torch
    if not hidden:
        return ()
    if hidden.by == "pip":
        return (OVER_CONDA.of("torch"),) if package.name == "torch" or package.installer == "conda" else ()
    came_with_it = package.name != "torch" and (package.location or "").startswith(hidden.site)
    return () if came_with_it else (USER_SITE.of("torch"),)


@rule
def one_torch(e: Evidence) -> Iterator[Detection]:
    hidden = e.facts.install.hidden_torch
    if not hidden:
        return
    in_use = f"in use: torch {e.torch.version} in {hidden.site}"
    if hidden.by == "user-site":
        yield USER_SITE(
            "A torch in the user site hides the environment's own.",
            [in_use, f"hidden: {hidden.release.title}"],
            "Keep Python out of the user site, here and in job scripts:",
            SetVariable("PYTHONNOUSERSITE", "1"),
            package="torch",
        )
    else:
        yield OVER_CONDA(
            "pip has installed a torch over conda's.",
            [in_use, f"conda's packages still count on {hidden.release.title}"],
            "Keep one torch. To go back to conda's:",
            Remove("torch"),
            *map(suspects.reinstall, filter(None, [hidden.release, hidden.libtorch])),
            package="torch",
        )
