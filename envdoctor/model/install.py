"""Facts about what torch and the extensions rest on. Like model/facts.py, which holds them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InstallState:
    """What is amiss among the installed distributions, as their metadata and files show it."""
