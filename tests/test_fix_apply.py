"""`fix --apply` and `--undo`, on small wheels and then on real ones."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from envdoctor.model.errors import UsageError
from envdoctor.model.report import Finding, Report
from envdoctor.model.steps import Step
from envdoctor.repair import comparing, lock_files
from envdoctor.repair.building.builder import Assessment, Builder, BuildFailed
from envdoctor.repair.building.downloads import Download
from envdoctor.repair.building.relocation import Relocation
from envdoctor.repair.executing import Executor
from envdoctor.repair.tools import ToolFailed

from .support import command, real
from .support.files import write
from .support.repairs import FITS, HOME_PAGE, STALE, UV, Workshop, contents, summaries
from .support.user_envs import borrow_packages


@pytest.fixture
def stale(shop, indexes):
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **STALE))
    indexes.extension("lab-ops", "1.1", **FITS)
    return shop


def test_apply_mends_and_undo_brings_back_exactly_what_was_there_with_no_index(stale, indexes):
    before = contents(stale.folder)
    report = stale.apply()
    assert (report.plan.outcome, report.exit_code, stale.versions["lab-ops"]) == ("applied", 0, "1.1")
    indexes.requests.clear()
    assert stale.undo().exit_code == 0
    assert (contents(stale.folder), indexes.requests) == (before, [])
    with pytest.raises(UsageError, match="nothing to undo"):
        stale.undo()


def test_a_repair_in_a_uv_project_says_how_to_keep_it(tmp_path, indexes):
    shop = Workshop(write(tmp_path / "project", {"uv.lock": ""}) / ".venv", indexes, "uv").with_torch()
    assert shop.plan().plan.steps == ()
    shop.install(indexes.extension("lab-ops", "1.0", **STALE))
    indexes.extension("lab-ops", "1.1", **FITS)
    report = shop.apply()
    assert report.exit_code == 0 and "uv run --no-sync" in report.plan.steps[-1].fix


@pytest.mark.parametrize(
    ("environment", "lock_file", "reminds"),
    [(".pixi/envs/default", "pixi.lock", True), (".venv", "poetry.lock", False), ("other", "uv.lock", False)],
)
def test_only_a_managers_own_environment_is_put_back(tmp_path, environment, lock_file, reminds):
    (tmp_path / lock_file).touch()
    assert bool(lock_files.reminder(str(tmp_path / environment))) == reminds


def test_nothing_changes_unless_the_user_agrees(stale):
    before, shown = contents(stale.folder), []
    report = stale.apply(lambda plan: shown.extend(summaries(plan)))
    assert (report.plan.outcome, report.exit_code, shown) == ("declined", 1, ["Replace lab-ops 1.0 with 1.1"])
    assert contents(stale.folder) == before


@pytest.mark.parametrize("failure", [ToolFailed("Installing", "error: No space left on device"), KeyboardInterrupt()])
def test_a_failure_in_the_real_environment_is_rolled_back(stale, monkeypatch, failure):
    before, run = contents(stale.folder), Executor.run

    def fail_afterwards(executor, step, python, protect=None):
        run(executor, step, python, protect)
        if protect:
            raise failure

    monkeypatch.setattr(Executor, "run", fail_afterwards)
    if isinstance(failure, ToolFailed):
        plan = stale.apply().plan
        assert plan.outcome == "not-applied" and "No space left" in plan.problem[0]
    else:
        with pytest.raises(KeyboardInterrupt):
            stale.apply()
    assert contents(stale.folder) == before


def test_a_plan_that_would_break_another_package_is_not_applied(shop, indexes):
    pinned = {"targets": ("sm_120",), "metadata": f"{HOME_PAGE}Requires-Dist: torch==2.4.1\n"}
    shop.with_torch().install(indexes.extension("lab-ops", "1.0", **pinned))
    indexes.torch("2.14.1", "13.0", ("sm_120",))
    before = contents(shop.folder)
    report = shop.apply(targets=("5090",))
    assert report.plan.outcome == "not-applied" and "lab-ops" in report.plan.problem[0]
    assert contents(shop.folder) == before


@pytest.mark.slow
def test_a_plan_that_would_leave_a_requirement_unmet_is_not_applied(shop, indexes):
    shop.with_torch().install(
        indexes.extension("lab-ops", "1.0", **STALE), indexes.extension("lab-base", "1.0", **FITS)
    )
    indexes.extension("lab-ops", "2.0", metadata=f"{HOME_PAGE}Requires-Dist: lab-base>=2\n")
    indexes.extension("lab-base", "2.0", **STALE)
    plan = shop.apply().plan
    assert plan.outcome == "not-applied" and "requires lab-base>=2" in plan.problem[0]


@pytest.mark.slow
def test_a_fault_that_another_was_hiding_is_mended_in_the_same_apply(stale, indexes):
    (stale.site / "torch/lib/libc10.so").unlink()
    asked = []
    report = stale.apply(lambda plan: asked.append(summaries(plan)) or True)
    assert asked == [["Install torch again"], ["Replace lab-ops 1.0 with 1.1"]]
    assert (report.exit_code, stale.versions["lab-ops"]) == (0, "1.1")
    assert ".envdoctor" not in "".join(step.fix for step in report.plan.steps)


def test_a_required_package_whose_files_are_gone_is_installed_again(shop, indexes):
    shop.with_torch().install(indexes.pure("einops", "0.8"))
    shutil.rmtree(shop.site / "einops")
    assert summaries(shop.apply(require=("einops",))) == ["Uninstall einops", "Install einops 0.8"]
    assert (shop.site / "einops/__init__.py").exists()


def report_with(*findings, **imports):
    steps = tuple(Step(f"import {name}", status) for name, status in imports.items())
    return Report(verdict="fail", steps=steps, findings=tuple(Finding(id, "error", "torch", "", package=of) for id, of in findings))  # fmt: skip


def test_another_error_in_the_same_package_is_no_improvement():
    before = report_with(("extension-torch-mismatch", "lab"))
    assert not comparing.is_better(before, report_with(("extension-import-failed", "lab")))
    assert comparing.is_better(before, report_with())


def test_a_round_that_brings_back_a_mended_fault_is_no_progress():
    start, now = report_with(("companion-mismatch", "lab")), report_with(("extension-import-failed", "helper"))
    assert not comparing.has_moved_on(start, now, start)
    assert comparing.has_moved_on(start, now, report_with(("extension-import-failed", "lab")))


def test_an_import_counts_as_broken_only_if_it_worked():
    after = report_with(torch="passed", lab="error")
    assert comparing.broken(report_with(torch="passed", lab="passed"), after)
    assert not comparing.broken(report_with(torch="error", lab="skipped"), after)


def test_apply_refuses_with_no_terminal_and_no_yes(stale):
    done = command.run("fix", "--apply", "--python", stale.python, stdin=subprocess.DEVNULL)
    assert (done.returncode, "add --yes" in done.stderr, stale.versions["lab-ops"]) == (2, True, "1.0")


@pytest.mark.slow
def test_on_a_terminal_it_shows_the_plan_and_asks(stale):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    words = ["fix", "--apply", "--python", stale.python]
    done = command.run(*words, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, capture_output=False, env={"TERM": "dumb"})  # fmt: skip
    shown = os.read(ours, 1 << 16).decode()
    assert "lab-ops==1.1" in shown and "[y/N]" in shown
    assert (done.returncode, "Nothing was changed" in done.stdout, stale.versions["lab-ops"]) == (1, True, "1.0")


def works(prefix, code):
    return subprocess.run([prefix / "bin/python", "-B", "-c", code], capture_output=True, check=False).returncode == 0


def apply_then_undo(prefix, symptom):
    def state():
        return contents(prefix, lambda path: (path.stat().st_size, path.stat().st_mtime_ns))

    assert not works(prefix, symptom)
    before = state()
    applied = command.report("fix", "--apply", "--yes", "--python", prefix)
    assert (applied.code, applied.json["plan"]["outcome"]) == (0, "applied"), applied.json["plan"]
    assert works(prefix, symptom)
    offline = dict.fromkeys(("https_proxy", "HTTPS_PROXY"), "http://127.0.0.1:9")
    assert command.report("fix", "--undo", "--python", prefix, env=offline).code == 0
    assert state() == before and not works(prefix, symptom)


@pytest.mark.conda
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_real_stale_torchaudio(tmp_path, installer):
    """The environment has the tests' own torch."""
    prefix = tmp_path / "env"
    make = [UV, "venv", "--python", sys.executable] if installer == "uv" else [sys.executable, "-m", "venv"]
    subprocess.run([*make, prefix], check=True)
    subprocess.run([UV, "pip", "install", "--python", prefix, "--no-deps", "torchaudio==2.8.0"], check=True)
    borrow_packages(real.site(prefix))
    apply_then_undo(prefix, "import torchaudio")


@pytest.mark.conda
def test_a_real_conda_environment_with_numpy_2_under_an_old_torch(tmp_path, monkeypatch):
    prefix = tmp_path / "env"
    monkeypatch.setenv("MAMBA_ROOT_PREFIX", str(real.HOME / "mamba"))
    create = [shutil.which("micromamba"), "create", "-qy", "-p", prefix, "-c", "conda-forge", "python=3.11"]
    subprocess.run([*create, "pytorch=1.13=cpu*", "setuptools<70"], check=True)
    subprocess.run(
        [create[0], "install", "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps", "numpy=2.0"], check=True
    )
    apply_then_undo(prefix, "import torch; torch.ones(1).numpy()")


@pytest.mark.slow
def test_a_failing_import_takes_the_nearest_release_that_works_and_all_that_it_declares(shop, indexes):
    borrow_packages(shop.site)
    for version, code in (("1.0", "1 / 0"), ("1.5", "import trainer_core"), ("2.0", "")):
        trainer = indexes.wheel()
        trainer.write("trainer/__init__.py", code)
        needs = "Requires-Dist: trainer-core\n" if version == "1.5" else ""
        trainer.register("trainer", version, metadata=f"Requires-Dist: torch\n{needs}")
        published = indexes.publish(trainer)
        if version == "1.0":
            shop.install(published)
    indexes.pure("trainer-core", "1.0")
    assert command.report("fix", "--apply", "--yes", "--python", shop.python).code == 0
    assert shop.versions == {"trainer": "1.5", "trainer-core": "1.0"}


@pytest.mark.slow
def test_a_plain_package_that_uses_torch_is_imported_and_gets_what_it_declares(shop, indexes):
    borrow_packages(shop.site)
    trainer = indexes.wheel()
    trainer.write("trainer/__init__.py", "import cv2")
    trainer.register("trainer", "1.0", metadata="Requires-Dist: torch\nRequires-Dist: opencv-python\n")
    shop.install(indexes.publish(trainer))
    indexes.pure("opencv-python", "4.0")
    indexes.pure("opencv-python-headless", "4.0")
    indexes.pure("trainer", "2.0")
    assert command.check("--python", shop.python).errors == []
    steps = command.report("fix", "--python", shop.python).json["plan"]["steps"]
    assert [step["summary"] for step in steps] == ["Install opencv-python 4.0"]


#: A build back end that needs no tool. It copies a wheel that lies in the source.
COPYING_BACK_END = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "copying"\nbackend-path = ["."]\n',
    "copying.py": "import glob, shutil\ndef build_wheel(folder): shutil.copy(*glob.glob('*.whl'), folder)\n",
}


@pytest.mark.slow
def test_a_built_package_gets_what_it_depends_on_and_none_of_its_extras(shop, indexes, tmp_path, monkeypatch):
    declared = ["lab-base", 'pytest; extra == "test"', 'pywin32; sys_platform == "win32"']
    source = write(tmp_path / "clone/lab", COPYING_BACK_END)
    shutil.copy(indexes.pure("lab", "1.0", *declared, at="private.test/simple"), source)
    for name in ("lab-base", "pytest", "pywin32"):
        indexes.pure(name, "1.0")
    monkeypatch.setattr(Download, "is_there", True)
    monkeypatch.setattr(Relocation, "wheel", lambda self, wheel: wheel)
    write(source.parent, {"requirements.txt": "./lab"})
    report = shop.with_torch().apply(project=str(source.parent))
    assert summaries(report) == ["Install lab from its source", "Install lab-base 1.0"]
    assert set(shop.versions) == {"torch", "lab", "lab-base"}


@pytest.mark.slow
def test_after_a_failed_build_an_index_that_did_not_answer_is_not_tried(shop, monkeypatch):
    def fail(builder, build, python):
        raise BuildFailed(build.package, "no such header")

    monkeypatch.setattr(Builder, "assess", lambda builder, build: Assessment())
    monkeypatch.setattr(Builder, "build", fail)
    plan = shop.with_torch().apply(require=("torch_scatter",)).plan
    assert plan.unreachable == ("data.pyg.org",)
    assert plan.problem == ("torch-scatter could not be built: no such header",)
