"""Takes user names, home folders, host names, GPU UUIDs and credentials out of a report.

Every string is redacted unless its class and field say otherwise, so a new field is private from the start.
"""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin, get_type_hints

from ..model import codec, secrets
from ..model.install import Provider
from ..model.job import Job
from ..model.machine import Gpu
from ..model.needs import Need
from ..model.options import Options
from ..model.packages import Binary, Package, Torch
from ..model.project import Demand, LocalPackage, Project
from ..model.report import FIELDS_WITH_COMMANDS, Cause, Finding, LogError, Mismatch, Probe, Rank, Report
from ..model.steps import Step
from ..model.toolkit import CudaToolkit
from .fixes import redacted_fix
from .inert import inert_fix, without_escapes
from .names import HOST, SECRET, Identity, Redactor

#: Fields that hold our own vocabulary or a package's name. Programs read them, so they must not be garbled for a user
#: who is called `lost` or a host that is called `a100`.
_VOCABULARY: dict[type, set[str]] = {
    Report: {"envdoctor", "created"},
    Options: {"require", "targets", "ignore"},
    Finding: {"id", "package", "devices", "cites", "effects"},
    Cause: {"id"},
    LogError: {"library"},
    Probe: {"op", "route", "device", "peer"},
    Mismatch: {"case", "output"},
    Step: {"name"},
    Gpu: {"device", "name"},
    CudaToolkit: {"origin"},
    Torch: {"archs"},
    Package: {"name", "module", "installer", "disabled", "import_name", "depends_on"},
    Provider: {"name"},
    Demand: {"name"},
    LocalPackage: {"name"},
    Project: {"uses"},
    Binary: {"targets"},
    **{need: {"package", "variable"} for need in get_args(Need)},
}
#: No vocabulary has a path, an address or an assignment in it.
_NOT_VOCABULARY = re.compile(r"[/\\@=]")

Change = Callable[[type, str, str], str]


def _is_choice(annotation: object) -> bool:
    return get_origin(annotation) is Literal or any(map(_is_choice, get_args(annotation)))


@functools.cache
def _choices(owner: type) -> set[str]:
    """The fields that take one of a fixed set of words."""
    return {name for name, annotation in get_type_hints(owner).items() if _is_choice(annotation)}


def _mapped(value: Any, change: Change, owner: type, field: str, label: object = None) -> Any:
    """A copy with `change(class, field, text)` applied to every free text.

    `label` is what names this value: the word before it in a command, its key, or the `name` beside a `value`.
    """
    if type(value) is str:
        if value and isinstance(label, str) and secrets.names_a_credential(label):
            return SECRET
        return change(owner, field, value)
    if isinstance(value, tuple | list):
        labels = (None, *value)
        return tuple(_mapped(item, change, owner, field, labels[index]) for index, item in enumerate(value))
    if isinstance(value, dict):
        return {_mapped(key, change, dict, ""): _mapped(item, change, owner, field, key) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        kind: type = type(value)
        fields = {name: item for name, item in vars(value).items() if name not in _choices(kind)}
        changed = {
            name: _mapped(item, change, kind, name, fields.get("name") if name == "value" else None)
            for name, item in fields.items()
        }
        return dataclasses.replace(value, **changed)
    return value


def _texts(report: Report) -> set[str]:
    texts: set[str] = set()

    def note(field: str, text: str) -> str:
        texts.add(text)
        return text

    codec.map_text(report, note)
    return texts


def redacted(report: Report, keep_node: bool = False, who: Identity | None = None, to_paste: bool = False) -> Report:
    """With `keep_node`, a report made under a scheduler or launcher keeps the short names of the job's nodes.

    With `to_paste`, commands keep the names that they need, for a reader who is about to run them.
    """
    who = who or Identity.current()
    job = report.facts.job if report.facts else None
    packages = [package.name for package in report.facts.packages] if report.facts else []
    nodes = {rank.node for rank in report.ranks if rank.node}
    if job:
        nodes.add(job.node)
    keep_node = keep_node and job is not None
    hosts = who.hosts - nodes if keep_node else who.hosts | nodes
    redact = Redactor(who._replace(hosts=hosts - {HOST}), packages, _texts(report))

    @functools.cache  # most of a large report is the same few texts
    def change(owner: type, field: str, text: str) -> str:
        if field in _VOCABULARY.get(owner, ()) and not _NOT_VOCABULARY.search(text):
            return text
        if owner in (Job, Rank) and field == "node":
            return text if keep_node else HOST
        if owner is Job and field == "id":
            return redact.label(text)
        # Escapes go first, since a colour code beside a name would keep it from being recognised.
        if field in FIELDS_WITH_COMMANDS:
            return redacted_fix(inert_fix(text), redact, to_paste)
        return redact(without_escapes(text))

    result: Report = _mapped(report, change, Report, "")
    return result
