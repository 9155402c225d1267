"""From evidence to findings and a verdict, for `check`, `data` and `run` alike."""

from . import rules
from .evidence import Evidence, InputEvidence
from .registry import KINDS
from .verdict import judge

__all__ = ["KINDS", "Evidence", "InputEvidence", "judge", "rules"]
