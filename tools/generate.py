"""Writes the files that follow from the source: the report's JSON Schema, and the page of findings."""

import json
from pathlib import Path
from typing import get_args

from envdoctor.judge import KINDS
from envdoctor.model import codec
from envdoctor.model.report import Layer, Report

ROOT = Path(__file__).parents[1]
INTRODUCTION = """\
# Findings

<!-- Generated from envdoctor/judge/rules by `python tools/generate.py`. -->

These are the ids that a [report](check.md#reading-a-report) shows, by the layer that is at fault.

An **error** means that work in this environment will fail or be wrong. What only affects building extensions is a
**warning**. A **note** (`info`) never changes the verdict. A finding marked *incomplete* means that something went
untested, so the verdict cannot be better than `incomplete`.

One cause gives one finding: what follows from it joins its evidence. A finding about a package is in the layer
`torch` when that package is torch. `--ignore ID` or `--ignore ID:PACKAGE` leaves a finding out of the verdict, and
what followed from it is then reported on its own.
"""


def findings_page() -> str:
    page = INTRODUCTION
    for layer in get_args(Layer):
        page += f"\n## {layer}\n\n| Id | Usually | Meaning |\n|---|---|---|\n"
        for kind in sorted(KINDS.values(), key=lambda kind: kind.id):
            if kind.layer == layer:
                page += (
                    f"| `{kind.id}` | {kind.severity}{', incomplete' if kind.incomplete else ''} | {kind.meaning} |\n"
                )
    return page


def files() -> dict[Path, str]:
    return {
        ROOT / "envdoctor/report.schema.json": json.dumps(codec.schema(Report), indent=1) + "\n",
        ROOT / "docs/findings.md": findings_page(),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
