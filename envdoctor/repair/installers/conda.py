"""conda, mamba or micromamba, whichever manages the environment."""

import json
import os
import re
from typing import Any, NamedTuple

from ...model.facts import Python
from ...model.units import dotted, numbers
from ..actions import CondaInstall
from ..shell import conda_commands
from ..tools import ToolFailed, Tools, Variables
from .answers import NoSolution, Unreachable

_FAILED_CONNECTION = re.compile(
    r"CondaHTTPError|CONNECTION FAILED|Download error|Could not resolve host|Couldn't connect|ProxyError"
)


class CondaPackage(NamedTuple):
    name: str
    version: str
    build: str

    @property
    def spec(self) -> str:
        return "=".join(self)


class Conda:
    def __init__(self, python: Python, tools: Tools) -> None:
        self.python, self.tools = python, tools

    def resolve(self, label: str, action: CondaInstall) -> list[CondaPackage]:
        """What would be new, or would change. Raises NoSolution or Unreachable."""
        [words] = conda_commands(self.python, CondaInstall(action.specs))
        return self._dry_run(label, words, action)

    def resolve_afresh(self, label: str, action: CondaInstall) -> list[CondaPackage]:
        """What a new environment with this Python would get."""
        python, prefix = dotted(numbers(self.python.version)[:2]), os.path.join(self.tools.scratch, "new-prefix")
        words = [self.python.conda or "conda", "create", "-p", prefix, "-c", "conda-forge", f"python={python}"]
        return self._dry_run(label, [*words, *action.specs], action)

    def _dry_run(self, label: str, words: list[str], action: CondaInstall) -> list[CondaPackage]:
        try:
            said = self.tools.run(label, [*words, "--dry-run", "--yes", "--json"], _variables(action))
        except ToolFailed as failure:
            if failure.log.startswith(f"{words[0]}: "):
                raise Unreachable(f"conda-forge, since {words[0]} is not on PATH") from None
            if _FAILED_CONNECTION.search(failure.log):
                raise Unreachable("conda-forge") from None
            raise NoSolution(_reason(failure.log)) from None
        linked = _document(said).get("actions", {}).get("LINK", ())
        return [CondaPackage(it["name"], it["version"], it.get("build_string") or it["build"]) for it in linked]

    def install(self, label: str, action: CondaInstall, python: Python) -> None:
        """`python` may be of a copy. Raises ToolFailed."""
        for words in conda_commands(python, action):
            self.tools.run(label, [*words, "--yes"], _variables(action))


def _variables(action: CondaInstall) -> Variables:
    return {"CONDA_OVERRIDE_CUDA": action.cuda} if action.cuda else {}


def _document(said: str) -> dict[str, Any]:
    """Warnings may stand around the JSON."""
    start = re.search(r"^\{", said, re.MULTILINE)
    return dict(json.JSONDecoder().raw_decode(said, start.start())[0]) if start else {}


def _reason(log: str) -> str:
    document = _document(log)
    problems = document.get("solver_problems") or [document.get("message") or log]
    return " ".join("; ".join(problems[:3]).split())
