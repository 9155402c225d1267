"""The options of a check, and of any report."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .frozen import frozen

Depth = Literal["quick", "default", "deep"]


@frozen
class Options:
    """What the check was asked to do."""

    depth: Depth = "default"
    python_given: bool = False
    min_gpus: int = 0
    min_free_memory: str | None = None
    require: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    target_driver: str | None = None
    ignore: tuple[str, ...] = ()
    strict: bool = False
    timeout: float | None = None
    duration: float = 60.0
    distributed: bool = False
    probes: tuple[str, ...] = ()  # files
    project: str | None = None
    #: As `fix` has it: also import every package that uses torch, and those that the project starts with.
    import_users_of_torch: bool = False

    def is_static(self, has_gpu: bool) -> bool:
        """--quick about another machine, with no GPU here: the binaries are read, and nothing is run."""
        return self.depth == "quick" and bool(self.targets or self.target_driver) and not has_gpu


class ReportOptions(NamedTuple):
    """--format, --output and --no-redact."""

    form: str | None = None
    outputs: Sequence[str] = ()
    redact: bool = True
