"""`envdoctor data`: finds the files, has a worker examine each, and sums up."""

import os
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..model.errors import UsageError
from ..model.report import Input, Report, Severity, Verdict
from ..probes.plurals import count
from ..workers.session import DISK_SECONDS
from ..workers.supervisor import Outcome, Supervisor

SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".npy", ".npz")
MOST_FILES, MOST_EVIDENCE = 1_000_000, 5
#: PyG keeps the text of its transforms beside a processed data set.
_NOT_DATA = ("pre_filter.pt", "pre_transform.pt")
#: On top of the deadline for a step, a file gets a second for this many bytes.
_BYTES_A_SECOND = 5 << 20


def _under(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(SUFFIXES) and name not in _NOT_DATA and not name.startswith("."):
                yield os.path.join(parent, name)


def find(paths: list[str]) -> list[str]:
    files: dict[str, None] = {}
    for path in paths:
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise UsageError(f"{path}: no such file or folder")
        # A gt_database is checked against the infos file beside it.
        parent = os.path.dirname(os.path.normpath(path)) or "."
        beside = sorted(os.listdir(parent)) if "gt_database" in os.path.basename(os.path.normpath(path)) else []
        files.update(
            {os.path.join(parent, name): None for name in beside if "dbinfos" in name and name.endswith(".pkl")}
        )
        for file in _under(path) if os.path.isdir(path) else [path]:
            files[file] = None
            if len(files) > MOST_FILES:
                raise UsageError(f"{path} has over {MOST_FILES:,} data files; give a part of it")
    return list(files)


def _examine(
    supervisor: Supervisor, python: str, files: list[str], *arguments: object
) -> Iterator[tuple[str, Outcome]]:
    parent = supervisor.start(python)
    imported = parent.call(".libraries.torch.build:load", timeout=DISK_SECONDS)
    if imported.status != "skipped" and not imported.passed:
        raise UsageError(
            f"reading tensors takes torch, and {python} cannot import it ({imported.detail}). Use --python"
        )
    worker = parent.fork()
    for file in files:
        seconds = DISK_SECONDS + (os.path.getsize(file) if os.path.exists(file) else 0) / _BYTES_A_SECOND
        yield file, worker.call(".loading.files:examine", file, *arguments, timeout=seconds)
        if supervisor.cancelled:
            return
        worker = parent.fork() if worker.death else worker


def examine(supervisor: Supervisor, python: str, paths: list[str], training: bool, classes: int | None) -> Report:
    files, inputs, gaps = find(paths), [], []
    messages: dict[tuple[Severity, str], list[str]] = {}
    totals: Counter[str] = Counter()
    for file, outcome in _examine(supervisor, python, files, training, classes) if files else ():
        answer: dict[str, Any] = outcome.value or {}
        if "unreadable" in answer:
            if len(files) == 1 and file in paths:
                raise UsageError(f"{file}: {answer['unreadable']}")
            answer = {
                "problems": [("data-unreadable", answer["unreadable"], "error")],
                "counts": {"error data-unreadable": 1},
            }
        elif not outcome.passed:
            gaps.append(f"{file}: {outcome.detail}")
        elif not answer["recognised"] and file in paths:
            gaps.append(f"{file}: nothing in it has a known name or shape")
        for name, message, severity in answer.get("problems", ()):
            messages.setdefault((severity, name), []).append(f"{file}: {message}" if len(files) > 1 else message)
        totals.update(answer.get("counts", {}))
        recognised = [_amount(number, kind) for kind, number in answer.get("recognised", {}).items()]
        inputs.append(Input(file, tuple(recognised), tuple(answer.get("unrecognised", ()))))
    if not gaps and not messages and not any(each.recognised for each in inputs):
        gaps.append(
            f"nothing has a known name or shape, in {count(len(files), 'file')} of the kinds {' '.join(SUFFIXES)}"
        )
    return _sum_up(inputs, messages, totals, gaps + ["interrupted"] * supervisor.cancelled)


def _amount(number: int, kind: str) -> str:
    """'3 sets of boxes'."""
    noun = next((noun for noun in ("set", "edge list") if kind.startswith(noun)), kind)
    return count(number, noun) + kind[len(noun) :]


def _sum_up(
    inputs: list[Input], messages: dict[tuple[Severity, str], list[str]], totals: Counter[str], gaps: list[str]
) -> Report:
    from ..judge.rules import data

    findings = []
    for (severity, name), (first, *rest) in sorted(messages.items(), key=lambda item: item[0][0]):
        more = totals[f"{severity} {name}"] - 1 - len(rest[:MOST_EVIDENCE])
        findings.append(data.finding(name, severity, first, rest[:MOST_EVIDENCE] + [f"and {more:,} more"] * (more > 0)))
    errors = sum(finding.severity == "error" for finding in findings)
    verdict: Verdict = "fail" if errors else "incomplete" if gaps else "warn" if findings else "pass"
    checked = count(sum(bool(each.recognised) for each in inputs), "file")
    headline = {
        "fail": f"The data breaks {count(errors, 'contract')}.",
        "incomplete": "Not everything could be checked.",
    }
    if gaps:
        fix = "Save a dict whose keys say what each tensor is: edge_index, x, pos, batch, coords, gt_boxes, y."
        findings.append(data.NOT_RECOGNISED("Some of it was not checked.", gaps[:MOST_EVIDENCE], fix))
    text = headline.get(verdict, f"No invalid input in what was recognised, in {checked}.")
    return Report(verdict=verdict, headline=text, command="data", findings=tuple(findings), inputs=tuple(inputs))
