"""The results folder. Everything is redacted and appended as it comes, so a run that is killed keeps what it had."""

import json
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from envdoctor.report.names import Identity, Redactor

#: Of each command's output, this many lines are kept from the start, and as many from the end.
KEPT_LINES = 300


class Results:
    def __init__(self, folder: Path, rehearsal: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.rehearsal = folder, rehearsal
        self.started = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self.redact = Redactor(Identity.current())

    def path(self, name: str) -> Path:
        return self.folder / (f"rehearsal-{name}" if self.rehearsal else name)

    def _append(self, name: str, text: str) -> None:
        with self.path(name).open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{text}\n")

    def _append_text(self, name: str, text: str) -> None:
        self._append(name, self.redact(text))

    def _append_record(self, name: str, **fields: Any) -> None:
        self._append(name, json.dumps({"run": self.started, "hardware": not self.rehearsal, **fields}))

    def begin(self, heading: str) -> None:
        self.summary(heading)
        self.output(heading)
        self.timing(heading)

    def summary(self, text: str) -> None:
        self._append_text("summary.txt", text)
        print(self.redact(text), flush=True)

    def output(self, text: str) -> None:
        lines = self.redact(text).splitlines()
        if len(lines) > 2 * KEPT_LINES:
            lines[KEPT_LINES:-KEPT_LINES] = [f"[{len(lines) - 2 * KEPT_LINES} lines left out]"]
        self._append("output.txt", "\n".join(lines))

    def timing(self, text: str) -> None:
        self._append_text("timings.txt", text)

    def fact(self, name: str, value: Any) -> None:
        self._append_record("driver-facts.jsonl", fact=name, value=self._redact_strings(value))

    def report(self, step: str, label: str, report: dict[str, Any]) -> None:
        """A report is kept as envdoctor redacted it."""
        self._append_record("reports.jsonl", step=step, label=label, report=report)

    def main_report(self, report: dict[str, Any]) -> None:
        self.path("report.json").write_text(json.dumps(report, indent=1), encoding="utf-8")

    def _redact_strings(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._redact_strings(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redact_strings(item) for item in value]
        return self.redact(value) if isinstance(value, str) else value
