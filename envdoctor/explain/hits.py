"""A line of a log that could be its error."""

import math
from dataclasses import dataclass

from ..model.report import Layer
from .catalog import LEVELS, Level, Signature
from .frames import Frames
from .logs import Log
from .tracebacks import Raised


@dataclass(frozen=True)
class Hit:
    name: str | None  # the signature's id, or None for a failure as such
    signature: Signature | None
    phrase: str  # that matched, or the whole text of a failure as such
    level: Level
    row: int
    at: int
    raised: Raised | None  # the exception whose message or traceback it is part of
    frames: Frames
    depth: float = math.inf  # of the library that the signature is only for

    @property
    def has_frames(self) -> bool:
        return bool(self.raised and self.raised.frames)

    @property
    def ends_a_traceback(self) -> bool:
        """Whether it is on the row of an exception that has frames."""
        return bool(self.raised and self.raised.frames and self.raised.row == self.row)

    @property
    def sends_a_signal(self) -> bool:
        return bool(self.signature and self.signature.sends_a_signal)

    @property
    def causes(self) -> tuple[str, ...]:
        return self.signature.causes if self.signature else ()

    @property
    def layer(self) -> Layer | None:
        """That of its likeliest cause."""
        return self.frames.known.causes[self.causes[0]].layer if self.causes else None

    @property
    def own_level(self) -> int:
        """That of its signature, whether or not its row makes it a mere warning. With none, it comes last."""
        return LEVELS.index(self.signature.level) if self.signature else len(LEVELS)

    @property
    def is_a_summary(self) -> bool:
        """It says only that a build failed."""
        if not self.signature or not self.signature.is_general:
            return False
        return self.signature.catch_all and self.causes[:1] in (("build-failed",), ("build-isolation",))

    def is_in_the_source(self, log: Log) -> bool:
        """Whether it is in the source line of a frame, above the exception itself."""
        if not self.raised or self.row >= self.raised.row:
            return False
        return any(frame.code == log.rows[self.row].text for frame in self.raised.frames)
