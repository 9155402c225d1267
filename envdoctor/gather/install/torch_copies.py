"""Finds a torch that has displaced the environment's own."""

import os
import site

from ...model.install import HiddenTorch
from ...platforms import layout
from .environment import Environment, release_of


def hidden(environment: Environment) -> HiddenTorch | None:
    torch = environment.torch
    if not torch:
        return None
    if _is_user_site(torch.site, environment.survey.prefix):
        for other in environment.copies["torch"]:
            if other.site != torch.site and (other.version, other.installer) != (torch.version, torch.installer):
                return HiddenTorch("user-site", release_of(other), torch.site)
    from_conda = {package.release.name: package.release for package in environment.conda_packages}
    if torch.installer in ("pip", "uv") and "pytorch" in from_conda:
        return HiddenTorch("pip", from_conda["pytorch"], torch.site, from_conda.get("libtorch"))
    return None


def _is_user_site(folder: str, prefix: str) -> bool:
    """It is BASE/lib/pythonX.Y/site-packages. Other environments may lie deeper under the same base."""
    base = layout.prefix_of(folder)
    return base == os.path.abspath(site.getuserbase()) and base != prefix
