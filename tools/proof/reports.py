"""Reads envdoctor's JSON reports, by the keys that docs/reports.md promises."""

from dataclasses import dataclass
from typing import Any

from tests.support.command import AMBIENT

FAILED = {"mismatch", "error", "crashed", "timeout"}


@dataclass(frozen=True)
class Report:
    label: str
    code: int
    json: dict[str, Any]

    @property
    def gpus(self) -> list[dict[str, Any]]:
        """Those that CUDA sees."""
        return [gpu for gpu in self.json["facts"]["gpus"] if gpu["device"]]

    @property
    def errors(self) -> set[tuple[str, str | None]]:
        """Each as its id and its package."""
        return {(each["id"], each["package"]) for each in self.json["findings"] if each["severity"] == "error"}

    @property
    def warnings(self) -> set[tuple[str, str | None]]:
        """As `errors`, leaving out those about how the machine is set up, such as a small /dev/shm."""
        return {
            (each["id"], each["package"])
            for each in self.json["findings"]
            if each["severity"] == "warning" and each["id"] not in AMBIENT
        }

    def probes(self, **wanted: str) -> list[dict[str, Any]]:
        return [probe for probe in self.json["probes"] if wanted.items() <= probe.items()]

    def statuses(self, **wanted: str) -> set[str]:
        return {probe["status"] for probe in self.probes(**wanted)}
