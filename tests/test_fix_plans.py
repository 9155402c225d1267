"""What `fix` plans, with the real uv and pip asking indexes that the tests serve."""

import json
import os
import re
import sys
from dataclasses import replace

import pytest

from envdoctor.model import codec
from envdoctor.model.project import Project
from envdoctor.probes.worker.results import Survey
from envdoctor.repair import examining
from envdoctor.repair.installers import wheels
from envdoctor.repair.search import guesses
from envdoctor.repair.search.installed import Installed
from envdoctor.report.render import markdown, text

from .support.command import validator
from .support.evidence import extension, failing_on_torch, judged
from .support.repairs import FITS, HOME_PAGE, STALE, commands, contents, summaries
from .support.user_envs import KEEPS_OLD_TORCH, shared

PYTORCH = "download.pytorch.org/whl"


def for_torch(version):
    return {"metadata": f"{HOME_PAGE}Requires-Dist: torch=={version}\n"}


def test_a_healthy_environment_needs_nothing_and_no_index_is_asked(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **FITS))
    report = shop.plan()
    assert (report.plan.outcome, report.exit_code, indexes.requests) == ("nothing-to-do", 0, [])


def test_an_unknown_package_gets_the_newest_wheel_that_passes_the_audit(each_shop, indexes):
    each_shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    indexes.extension("lab-ops", "1.1", metadata=f"{HOME_PAGE}Requires-Dist: helper\n")
    indexes.extension("lab-ops", "1.2", targets=("sm_75",), **FITS)
    indexes.extension("lab-ops", "1.3", **STALE)
    indexes.extension("lab-ops", "1.4", **for_torch("2.5.0"))
    indexes.pure("helper", "3.0")
    before = contents(each_shop.folder)
    report = each_shop.plan()
    assert summaries(report) == ["Replace lab-ops 1.0 with 1.1", "Install helper 3.0"]
    assert (report.plan.verified, report.exit_code) == (True, 1)
    assert contents(each_shop.folder) == before and not (each_shop.folder / ".envdoctor").exists()
    validator().validate(json.loads(codec.dumps(report)))
    assert "lab-ops==1.1" in text.render(report) and "lab-ops==1.1" in markdown.render(report)


def test_a_strangers_project_of_the_same_name_is_not_taken(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", at="private.test/simple", **STALE))
    indexes.extension("lab-ops", "9.0", metadata="Home-page: https://stranger.test\n")
    report = shop.plan()
    assert summaries(report) == []
    assert "is not the project that is installed" in report.plan.conflicts[0]


def test_a_package_from_a_wheel_file_is_not_looked_up_by_name(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE), from_an_index=False)
    indexes.extension("lab-ops", "1.1", **FITS)
    [step] = shop.plan().plan.steps
    assert not step.automatic and "came from no index" in step.fix
    assert indexes.requests == []


def test_a_release_from_before_the_compiled_part_is_no_repair(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    early = indexes.wheel()
    early.write("lab_ops/__init__.py")
    early.register("lab-ops", "0.1", metadata=HOME_PAGE)
    indexes.publish(early)
    assert summaries(shop.plan()) == []


def test_a_new_card_gets_torch_and_its_extensions_in_one_plan(each_shop, indexes):
    each_shop.with_torch().install(indexes.extension("lab-ops", "1.0", **for_torch("2.4.1")))
    indexes.torch("2.14.1", "13.0", ("sm_90", "sm_120"))
    indexes.extension("lab-ops", "2.0", targets=("sm_120",), **for_torch("2.14.1"))
    indexes.extension("lab-ops", "3.0", targets=("sm_120",), **for_torch("2.15.0"))
    report = each_shop.plan(targets=("5090",))
    assert summaries(report) == ["Replace torch 2.4.1 with 2.14.1, for CUDA 13.0", "Replace lab-ops 1.0 with 2.0"]


def test_an_extension_that_also_fits_the_new_torch_stays(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", targets=("sm_120",), **FITS))
    indexes.torch("2.14.1", "13.0", ("sm_120",))
    assert summaries(shop.plan(targets=("5090",))) == ["Replace torch 2.4.1 with 2.14.1, for CUDA 13.0"]


def test_an_old_card_keeps_its_version_of_torch_from_pytorchs_own_index(each_shop, indexes):
    each_shop.with_torch("2.14.1", "13.0")
    indexes.torch("2.14.1+cu126", "12.6", ("sm_70",), at=f"{PYTORCH}/cu126")
    report = each_shop.plan(targets=("v100",))
    assert re.search(rf"torch==2.14.1\+cu126 --index(-url)? https://{PYTORCH}/cu126$", commands(report))
    assert report.plan.verified


@pytest.mark.slow
def test_an_index_that_cannot_be_reached_is_named_and_the_next_choice_is_taken(each_shop, indexes):
    each_shop.with_torch("2.14.1", "13.0")
    indexes.torch("2.10.0", "12.8", ("sm_70",))
    plan = (report := each_shop.plan(targets=("v100",))).plan
    assert summaries(report) == ["Replace torch 2.14.1 with 2.10.0, for CUDA 12.8"]
    assert (plan.verified, plan.unreachable) == (False, ("download.pytorch.org",))
    assert "torch 2.14.1 for CUDA 12.6" in plan.passed_over[0]


@pytest.mark.slow
def test_with_no_index_at_all_the_tables_give_a_plan_that_is_not_verified(shop, indexes):
    shop.with_torch("2.14.1", "13.0")
    (indexes.root / "index.test").rename(indexes.root / "gone")
    report = shop.plan(targets=("v100",))
    assert f"torch==2.14.1 --index https://{PYTORCH}/cu126" in commands(report)
    assert not report.plan.verified and "not verified" in report.headline


@pytest.mark.slow
def test_an_empty_environment_gets_a_torch_that_has_both_the_card_and_pygs_wheels(shop, indexes):
    for version, cuda in (("2.8.0", "12.8"), ("2.14.1", "13.0")):
        indexes.torch(version, cuda, ("sm_120",))
    page = "data.pyg.org/whl/torch-2.8.0+cu128.html"
    indexes.extension("torch-scatter", "2.1.2+pt28cu128", at=page, targets=("sm_120",))
    indexes.extension(
        "torch-cluster", "1.6.3+pt28cu128", at=page, targets=("sm_120",), metadata="Requires-Dist: scipy\n"
    )
    indexes.pure("scipy", "1.15")
    indexes.pure("torch-geometric", "2.7.0", "tqdm")
    indexes.pure("tqdm", "4.67")
    report = shop.apply(targets=("5090",), require=("torch_geometric", "torch_scatter", "torch_cluster"))
    assert (report.plan.outcome, report.exit_code) == ("applied", 0)
    assert shop.versions == {
        "torch": "2.8.0", "torch-scatter": "2.1.2+pt28cu128", "torch-cluster": "1.6.3+pt28cu128",
        "torch-geometric": "2.7.0", "scipy": "1.15", "tqdm": "4.67",
    }  # fmt: skip


@KEEPS_OLD_TORCH
def test_torch_gives_way_only_where_a_package_has_no_build_for_it(shop, indexes):
    shop.with_torch("2.14.1", "13.0").install(indexes.extension("lab-ops", "1.0", **for_torch("2.4.1")))
    indexes.torch("2.4.1", "12.1", ("sm_90",))
    report = shop.plan()
    assert summaries(report) == ["Replace torch 2.14.1 with 2.4.1, for CUDA 12.1"]
    assert "lab-ops has no build for torch 2.14.1" in report.plan.steps[0].reason


@pytest.mark.slow
@pytest.mark.parametrize(("targets", "steps"), [(("h100",), ["Install torch-scatter"]), ((), [])])
def test_only_an_error_is_worth_a_step_from_an_index_that_cannot_be_reached(shop, indexes, targets, steps):
    shop.with_torch().install(indexes.extension("torch-scatter", "2.1.2+pt24cpu", at="private.test/simple", targets=()))
    assert summaries(shop.plan(targets=targets)) == steps


@KEEPS_OLD_TORCH
def test_demands_that_conflict_are_named_with_the_nearest_set(shop, indexes):
    shop.with_torch("2.14.1", "13.0", ("sm_120",)).install(indexes.extension("lab-ops", "1.0", **for_torch("2.4.1")))
    report = shop.plan(targets=("5090",))
    [conflict] = report.plan.conflicts
    assert "one for torch 2.4.1, which has no code for RTX 5090" in conflict and "without lab-ops" in conflict
    assert (summaries(report), report.exit_code) == ([], 1)


def test_going_back_to_numpy_1_takes_along_what_requires_numpy_2(each_shop, indexes):
    each_shop.with_torch("2.2.2").install(indexes.pure("numpy", "2.1"), indexes.pure("images", "5.0", "numpy>=2"))
    indexes.pure("numpy", "1.26.4")
    indexes.pure("images", "4.0", "numpy")
    assert sorted(commands(each_shop.plan()).split()[-2:]) == ["images==4.0", "numpy==1.26.4"]


@pytest.mark.slow
def test_rival_variants_give_way_to_one_and_none_is_put_back(shop, indexes):
    for name, tag in (("spconv", ""), ("spconv-cu120", "-cu120"), ("spconv-cu121", "-cu121")):
        for distribution, module, needs in (
            (name, "spconv", f"Requires-Dist: cumm{tag}\n"),
            (f"cumm{tag}", "cumm", ""),
        ):
            wheel = indexes.wheel()
            wheel.write(f"{module}/__init__.py")
            wheel.write(f"{module}/core.so", distribution)
            wheel.register(distribution, "2.3.8", module, needs)
            published = indexes.publish(wheel)
            if tag != "-cu121":
                shop.install(published)
    assert shop.with_torch().apply().exit_code == 0
    assert sorted(shop.versions) == ["cumm-cu121", "spconv-cu121", "torch"]


@pytest.mark.slow
def test_a_build_for_another_torch_is_seen_even_where_ffmpeg_is_absent(shop, indexes):
    with_ffmpeg = {"flags": (shared("libavutil.so.59"),)}
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE, **with_ffmpeg))
    indexes.extension("lab-ops", "1.1", **FITS, **with_ffmpeg)
    indexes.extension("lab-ops", "1.2", **STALE, **with_ffmpeg)
    report = shop.apply()
    assert (shop.versions["lab-ops"], report.exit_code) == ("1.1", 1)
    assert "Install FFmpeg 7 or earlier" in report.plan.steps[-1].fix


@pytest.mark.parametrize("base", [FITS, STALE])
def test_a_compiled_package_that_the_new_wheel_requires_moves_with_it(shop, indexes, base):
    shop.with_torch().install(
        indexes.extension("lab-ops", "1.0", **STALE), indexes.extension("lab-base", "1.0", **base)
    )
    indexes.extension("lab-ops", "2.0", metadata=f"{HOME_PAGE}Requires-Dist: lab-base>=2,<3\n")
    for version in ("2.0", "3.0"):
        indexes.extension("lab-base", version, **FITS)
    assert summaries(shop.plan()) == ["Replace lab-ops 1.0 with 2.0", "Replace lab-base 1.0 with 2.0"]


def test_a_distribution_that_is_named_for_another_cuda_gives_way_to_its_sibling(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-cuda11x", "1.0", flags=(shared("libcudart.so.11.0"),), **FITS))
    indexes.extension("lab-cuda12x", "1.0", **FITS)
    assert summaries(shop.plan()) == ["Uninstall lab-cuda11x", "Install lab-cuda12x 1.0"]


def test_what_a_required_package_declares_is_met(shop, indexes):
    shop.with_torch().install(indexes.pure("boards", "2.11", "wire<4"), indexes.pure("wire", "6.0"))
    indexes.pure("wire", "3.20")
    assert summaries(shop.plan()) == []
    assert summaries(shop.plan(require=("boards",))) == ["Replace wire 6.0 with 3.20"]


def test_refused_credentials_are_named_and_are_no_conflict(each_shop, indexes):
    each_shop.with_torch()
    indexes.pure("einops", "0.8")
    (indexes.root / "index.test/locked").touch()
    plan = each_shop.plan(require=("einops",)).plan
    assert (plan.unreachable, plan.conflicts) == (("index.test, which refused the credentials",), ())


def test_a_pre_release_is_no_repair(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    indexes.extension("lab-ops", "1.1rc1", **FITS)
    assert summaries(shop.plan()) == []


def test_a_module_whose_files_are_gone_gets_its_distribution_again(shop, indexes):
    shop.with_torch().install(indexes.pure("pyyaml", "6.0"))
    assert summaries(shop.plan(require=("yaml",))) == ["Install pyyaml 6.0 again"]


@pytest.mark.parametrize(
    ("has_a_later_release", "step"),
    [(True, "Replace lab 1.0 with 1.1"), (False, "Replace torch 2.16.0 with 2.15.0, for CUDA 13.2")],
)
def test_torch_goes_back_for_a_removed_name_only_if_the_package_has_no_later_release(
    shop, indexes, monkeypatch, has_a_later_release, step
):
    # The small torch cannot be imported, so the finding of the failed import is added to its check.
    failed, check = judged(**failing_on_torch("script")).findings, examining.check
    monkeypatch.setattr(examining, "check", lambda *given: replace(check(*given), findings=failed, verdict="fail"))
    shop.with_torch("2.16.0", "13.2").install(indexes.pure("lab", "1.0"))
    indexes.torch("2.15.0", "13.2", ("sm_90",))
    indexes.pure("lab", "1.1" if has_a_later_release else "0.9")
    assert summaries(shop.plan(require=("lab",))) == [step]


def test_a_compiled_package_that_needs_a_removed_name_gets_a_later_wheel_that_fits(shop, indexes, monkeypatch):
    failed, check = judged(**failing_on_torch("script", extension("lab", "1.0").binaries)).findings, examining.check
    monkeypatch.setattr(examining, "check", lambda *given: replace(check(*given), findings=failed, verdict="fail"))
    shop.with_torch("2.16.0", "13.2").install(indexes.extension("lab", "1.0", **FITS))
    indexes.torch("2.15.0", "13.2", ("sm_90",))
    indexes.extension("lab", "1.1", **FITS)
    indexes.extension("lab", "1.2", **STALE)
    assert summaries(shop.plan(require=("lab",))) == ["Replace lab 1.0 with 1.1"]


@pytest.mark.skipif(os.path.isdir(f"{sys.base_prefix}/conda-meta"), reason="the tests' Python is conda's")
def test_nothing_is_downloaded_for_a_system_python_with_no_torch(shop, indexes):
    shop.python = os.path.realpath(shop.python)
    [step] = shop.plan().plan.steps
    assert "system Python" in step.fix and indexes.requests == []


def test_with_require_another_packages_fault_is_left_alone(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    indexes.extension("lab-ops", "1.1", **FITS)
    indexes.pure("einops", "0.8")
    assert summaries(shop.plan(require=("einops",))) == ["Install einops 0.8"]


def test_a_projects_own_extension_is_never_taken_from_an_index(shop, indexes):
    indexes.extension("diff-gaussian-rasterization", "0.1")
    [step] = shop.with_torch().plan(require=("diff_gaussian_rasterization",)).plan.steps
    assert not step.automatic and "build your project's" in step.fix
    assert indexes.requests == []


def test_the_search_stops_at_its_limit_on_downloads(shop, indexes, monkeypatch):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    large = indexes.wheel()
    large.write("lab_ops/weights", "x" * (2 << 20))
    indexes.publish(large.add_extension("lab-ops", "1.1", **FITS))
    monkeypatch.setattr(wheels, "MOST_DOWNLOADED", 1 << 20)
    assert "given up" in shop.plan().plan.conflicts[0]


@pytest.fixture
def project(tmp_path):
    def write(*lines):
        (tmp_path / "project").mkdir()
        (tmp_path / "project/requirements.txt").write_text("\n".join(lines))
        return str(tmp_path / "project")

    return write


@KEEPS_OLD_TORCH
def test_a_project_gets_its_pins_where_they_can_be_met(shop, indexes, project):
    for version in ("2.4.0", "2.4.1", "2.5.1"):
        indexes.torch(version, "12.1", ("sm_90",))
    for version in ("1.0", "2.0"):
        indexes.pure("plots", version, "colours; extra == 'full'")
    indexes.pure("colours", "1.0")
    report = shop.apply(project=project("torch==2.4.0", "plots[full]==1.0"))
    assert (shop.versions, report.plan.pins_left) == ({"torch": "2.4.0", "plots": "1.0", "colours": "1.0"}, ())


def test_a_listed_package_that_we_do_not_know_is_audited_too(each_shop, indexes, project):
    indexes.extension("lab-ops", "1.1", **FITS)
    indexes.extension("lab-ops", "2.0", **STALE)
    indexes.pure("plots", "1.0")
    report = each_shop.with_torch().plan(project=project("lab-ops", "plots"))
    assert summaries(report) == ["Install lab-ops 1.1", "Install plots 1.0"]


@pytest.mark.slow
def test_a_project_is_told_which_pins_had_to_be_left(each_shop, indexes, project):
    indexes.torch("2.8.0", "12.8", ("sm_120",))
    indexes.pure("plots", "1.5")
    indexes.pure("plots", "2.0")
    indexes.pure("tables", "1.0")
    report = each_shop.plan(project=project("torch==2.1.0", "plots==1.0", "tables==1.0", "nowhere"), targets=("5090",))
    assert [line.partition(" ")[0] for line in report.plan.pins_left] == ["torch==2.1.0", "plots==1.0"]
    assert "has no code for RTX 5090" in report.plan.pins_left[0]
    assert all(pin in commands(report) for pin in ("torch==2.8.0", "plots==1.5", "tables==1.0"))
    assert "nowhere" in report.plan.conflicts[0]


@pytest.mark.slow
def test_a_projects_index_is_used_and_its_credentials_reach_no_report(each_shop, indexes, project):
    indexes.pure("in-house", "1.0", at="private.test/t0ken/simple")
    folder = project("--extra-index-url https://kim:hunter2@private.test/t0ken/simple", "in-house", "nowhere")
    report = each_shop.with_torch().apply(project=folder)
    assert "in-house==1.0" in commands(report)
    assert [word for word in ("hunter2", "t0ken") if word in codec.dumps(replace(report, facts=None))] == []


def test_guesses_go_forward_first_and_then_ever_further_back(shop, indexes):
    shop.install(indexes.pure("models", "0.35.1"), indexes.pure("tables", "27.0"))
    installed = Installed(Survey(shop.python, "3.11.0", "", ["", str(shop.site)], {}, [], [], True))
    assert guesses.in_turn(installed, "models", "tables") == (
        "models>0.35.1,<1", "models>0.35.1", "tables<27", "tables<24", "tables<12", "tables>27.0",
        "models<0.35", "models<0.34", "models<0.32", "models<0.28",
    )  # fmt: skip
    assert guesses.in_turn(installed, "absent", None) == ()


@pytest.mark.slow
def test_a_pin_that_the_projects_extensions_cannot_be_built_with_gives_way(shop, indexes, project, monkeypatch):
    indexes.torch("2.0.1", "11.7", ("sm_70",))
    indexes.torch("2.1.2", "12.1", ("sm_70",))
    folder = project("torch==2.0.1")
    assert summaries(shop.plan(project=folder, targets=("v100",)))[0] == "Install torch 2.0.1, for CUDA 11.7"
    monkeypatch.setattr(Project, "compiles", True)
    report = shop.plan(project=folder, targets=("v100",))
    assert summaries(report)[0] == "Install torch 2.1.2, for CUDA 12.1"
    assert "needs CUDA 11's nvcc" in report.plan.pins_left[0]
