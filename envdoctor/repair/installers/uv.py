"""uv, for an environment that it made."""

import re
import shutil
from collections.abc import Sequence
from typing import ClassVar

from ...model.errors import UsageError
from ...model.packages import canonical
from ..shell import for_uv
from ..tools import Variables
from .answers import NoSolution, Release
from .wheels import Question, WheelInstaller

_WOULD_ADD = re.compile(r"^ \+ ([\w.-]+)(?:==(\S+))?(?: @ (\S+)| \(from (\S+)\))?", re.MULTILINE)
_FAILED_CONNECTION = re.compile(
    r"(Failed to fetch|An index URL.*could not be queried|error sending request|unable to access"
    r"|network was disabled).*"
)


class Uv(WheelInstaller):
    _IMPATIENT: ClassVar[Variables] = {"UV_HTTP_RETRIES": "1"}

    def command(self, python: str, verb: str, words: Sequence[str]) -> list[str]:
        if not shutil.which("uv"):
            raise UsageError(f"uv made {self.python.prefix}, and is not on PATH; put it there, and run this again")
        return ["uv", "pip", verb, "--color", "never", "--python", python, *for_uv(words)]

    def has_source(self, name: str, version: str) -> bool:
        """uv lists no files, and would build a source distribution to read it. Its refusals tell what there is."""
        label, wanted = f"Looking for the source of {name}", f"{name}=={version}"
        words = ["--dry-run", "--no-deps", "--reinstall", wanted]
        try:
            self._ask(label, (), "install", *words, "--only-binary", name)
            self._ask(label, (), "install", *words, "--no-binary", name)
        except NoSolution as refusal:
            return "has no usable wheels" in str(refusal)
        return True

    def _would_install(self, label: str, words: list[str], question: Question) -> list[Release]:
        words = [*words, *(word for name in question.afresh for word in ("--reinstall-package", name))]
        said = self._ask(label, question.index, "install", *words)
        found = _WOULD_ADD.findall(said)
        return [Release(canonical(name), version, url or origin or None) for name, version, url, origin in found]

    def _failed_connection(self, log: str) -> str | None:
        found = _FAILED_CONNECTION.search(log)
        return found[0] if found else None

    def _reason(self, log: str) -> str:
        said = re.split(r"(?:cause:|╰─▶) ", log, maxsplit=1)[-1].partition("hint:")[0]
        return " ".join(said.split())
