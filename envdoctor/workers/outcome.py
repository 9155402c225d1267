"""How a call into a worker ended."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from ..model.steps import Status

T = TypeVar("T", covariant=True)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    status: Status
    result: T | None = None  # what the function returned, if it did
    detail: str = ""  # the error, or the reason for a skip
    trace: str = ""
    code: int | None = None  # the CUDA driver's, where one of its calls failed

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def value(self) -> T:
        assert self.passed, self
        return cast(T, self.result)

    @property
    def failure(self) -> "Outcome[None]":
        """Of a call that did not pass: the same outcome, for whatever depended on it."""
        return Outcome(self.status, None, self.detail, self.trace, self.code)


def skipped(reason: str) -> Outcome[Any]:
    return Outcome("skipped", detail=reason)


def reason_to_skip(step: str, outcome: Outcome[object]) -> str:
    """For whatever depended on a step that did not pass."""
    return outcome.detail if outcome.status == "skipped" else f"{step} failed"
