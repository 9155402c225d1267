"""Rules are pure functions from facts and probe results to findings. Each module here registers its own."""

import importlib
import pkgutil

from .evidence import Evidence
from .kinds import KINDS
from .verdict import judge

__all__ = ["KINDS", "Evidence", "judge"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
