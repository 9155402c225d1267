"""Rules are pure functions from facts and probe results to findings. Importing this registers them all."""

from . import (
    architectures,
    coverage,
    data,
    distributed,
    driver,
    gpu,
    install,
    kernels,
    libraries,
    loading,
    memory,
    toolkit,
    visibility,
)
from .evidence import Evidence
from .kinds import KINDS
from .verdict import judge

__all__ = [
    "KINDS", "Evidence", "architectures", "coverage", "data", "distributed", "driver", "gpu", "install", "judge", "kernels",
    "libraries", "loading", "memory", "toolkit", "visibility",
]  # fmt: skip
