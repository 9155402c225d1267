"""The generated files, and the rule that every finding is tested."""

import runpy

from envdoctor.judge import KINDS

from . import (
    test_data,
    test_foundations,
    test_manifests,
    test_package_audit,
    test_project_check,
    test_rules,
    test_run_contracts,
    test_torch_blame,
    test_windows_rules,
)
from .support.command import ROOT


def test_generated_files_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "tools/generate.py"))["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "run python tools/generate.py"


def test_every_kind_of_finding_has_a_row_where_it_fires_and_one_where_it_stays_quiet():
    """Other tests run each row of these tables, and assert both halves."""
    modules = (test_rules, test_foundations, test_manifests, test_package_audit, test_project_check, test_torch_blame)
    tables = [*(module.ROWS for module in modules), test_rules.INPUT_ROWS, test_data.OTHER_CONTRACTS]
    tables += [test_run_contracts.ROWS, test_windows_rules.ROWS]
    rows = [row[0] for table in tables for row in table]
    assert {*rows, *(f"data-{row[1]}" for row in test_data.CONTRACTS)} == set(KINDS)
