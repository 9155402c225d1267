"""pip, run by the examined interpreter."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from ...model.packages import canonical
from ...model.units import numbers
from ..actions import Index
from ..tools import ToolFailed, Variables
from .answers import NoSolution, Release, Unreachable
from .wheels import Question, WheelInstaller

_LABEL = "Starting pip"
#: The first pip whose dry run reports what it would install, in a stable form.
_REPORTS_SINCE = (23,)
_BUNDLED_PIP = "import ensurepip, glob; print(glob.glob(ensurepip.__path__[0] + '/_bundled/pip-*.whl')[0])"
_FAILED_CONNECTION = re.compile(
    r"(Retrying \(Retry\(total=0|fatal: unable to access|Could not fetch URL(?!.* 40[34] |.*Errno 2\b)).*"
)


class Pip(WheelInstaller):
    _IMPATIENT: ClassVar[Variables] = {"PIP_RETRIES": "1", "PIP_DEFAULT_TIMEOUT": "30"}

    def command(self, python: str, verb: str, words: Sequence[str]) -> list[str]:
        confirmed = ["--yes"] if verb == "uninstall" else []
        return [python, *self._program, verb, "--no-input", "--disable-pip-version-check", *confirmed, *words]

    @cached_property
    def _program(self) -> list[str]:
        """The environment's own pip. Where that is absent or too old, another is used, and is not installed there."""
        python = self.python.executable
        try:
            program = ["-m", "pip"]
            if self.python.installer == "none":
                bundled = self.tools.run(_LABEL, [python, "-c", _BUNDLED_PIP]).splitlines()[-1]
                program = [os.path.join(bundled, "pip")]
            elif self._is_recent():
                return program
            folder = tempfile.mkdtemp(dir=self.tools.scratch)
            self.tools.run("Downloading pip", [python, *program, "install", "--no-input", "--target", folder, "pip"])
        except ToolFailed:
            raise Unreachable("the index, for lack of pip 23 or later") from None
        return [os.path.join(folder, "pip")]

    def _is_recent(self) -> bool:
        asked = [self.python.executable, "-c", "import pip; print(pip.__version__)"]
        return numbers(self.tools.run(_LABEL, asked).splitlines()[-1]) >= _REPORTS_SINCE

    def has_source(self, name: str, version: str) -> bool:
        try:
            words = ["versions", "--pre", "--no-binary", ":all:", name]
            listed = self._ask(f"Looking for the source of {name}", (), "index", *words)
        except NoSolution:
            return False
        return version in re.split(r"[\s,]+", listed.partition("Available versions:")[2].partition("\n")[0])

    def _would_install(self, label: str, words: list[str], question: Question) -> list[Release]:
        report = os.path.join(tempfile.mkdtemp(dir=self.tools.scratch), "report.json")
        if question.afresh:
            words = ["--ignore-installed", *words]
        self._ask(label, question.index, "install", "--report", report, *words)
        with open(report, encoding="utf-8") as file:
            return [_release(item) for item in json.load(file)["install"]]

    def _ask(self, label: str, index: Index, verb: str, *words: str) -> str:
        """Only in detail does pip tell an index that refused it from one that lacks the package. Once will do."""
        try:
            return super()._ask(label, index, verb, *words)
        except NoSolution as refusal:
            if index not in self._answering and str(refusal).startswith("No matching distribution"):
                with contextlib.suppress(NoSolution):
                    super()._ask(label, index, verb, "-vv", *words)
                self._answering.add(index)
            raise

    @cached_property
    def _answering(self) -> set[Index]:
        return set()

    def _failed_connection(self, log: str) -> str | None:
        found = _FAILED_CONNECTION.search(log)
        return found[0] if found else None

    def _reason(self, log: str) -> str:
        if conflict := re.search(r"The conflict is caused by:\n(.+?)\n\n", log, re.DOTALL):
            return "; ".join(line.strip() for line in conflict[1].splitlines()[:6])
        errors = [line.removeprefix("ERROR: ") for line in log.splitlines() if line.startswith("ERROR: ")]
        return errors[-1] if errors else " ".join(log.splitlines()[-8:])


def _release(item: dict[str, Any]) -> Release:
    origin, url = item["download_info"], None
    if "vcs_info" in origin:
        folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
        url = f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}{folder}"
    elif item.get("is_direct"):
        url = origin["url"]
    return Release(canonical(item["metadata"]["name"]), item["metadata"]["version"], url)
