"""The steps of a check."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "mismatch", "error", "crashed", "timeout", "skipped"]
FAILED = ("mismatch", "error", "crashed", "timeout")
#: The detail of a step or probe that Ctrl-C or SIGTERM stopped.
CUT_SHORT = "interrupted"


@dataclass(frozen=True)
class Step:
    """Something other than a probe that could fail: reading a fact, an import, a build."""

    name: str
    status: Status
    seconds: float = 0.0
    detail: str = ""
    trace: str = ""

    @property
    def failed(self) -> bool:
        return self.status in FAILED
