"""A package is judged as it really loads. Small real libraries are scanned and judged in this process."""

import os
from dataclasses import replace

import pytest

from envdoctor.gather import packages
from envdoctor.model.packages import Binary, FailedLoad, LoadFault, Package
from envdoctor.model.report import Probe
from envdoctor.model.steps import Step
from envdoctor.probes.worker import survey
from envdoctor.probes.worker.results import Survey

from .support.evidence import NO_DRIVER, PASSED, also, assert_fires_and_stays_quiet, extension, judged, system
from .support.user_envs import UserEnv, c10, fatbin, shared

NO_GPU = NO_DRIVER | system(nvidia_cards=0)
LOADS = "import ctypes\n\ndef load(path):\n    ctypes.CDLL(path)\n"
RAISES = "def load(path):\n    if not exists(path):\n        raise ImportError\n    CDLL(path)\n"
RETURNS = "def load(path):\n    if not exists(path):\n        return\n    CDLL(path)\n"


def built(*needs, calls="known", targets=(), torch=True, name="built.so"):
    """`needs` names libraries that are nowhere, unless a test puts them somewhere."""
    source = f"namespace c10 {{ int {calls}(int); }} int f() {{ return c10::{calls}(1); }}" if torch else ""
    libraries = [shared(need) for need in needs]
    if torch:
        libraries.append(c10())
    return shared(name, source, *libraries, device_code=fatbin(*targets) if targets else b"")


def fits():
    return built(targets=("sm_90",))


def stale():
    return built(calls="removed")


class Site(UserEnv):
    """A site-packages folder with torch 2.4.1 for CUDA 12.1, and no interpreter of its own."""

    def __init__(self, folder):
        self.folder, self.site = folder, folder / "site-packages"
        self.add_torch()

    def add(self, name, files, init="", metadata=""):
        module = name.replace("-", "_")
        self.write(f"{module}/__init__.py", init)
        for file, binary in files.items():
            self.place(f"{module}/{file}", binary)
        self.register(name, "1.0", metadata=metadata)
        return self

    def scan(self):
        ours = Survey(**survey.describe())
        running = [path for path in ours.libraries if os.path.basename(path).startswith(("libc.", "libm.", "ld-"))]
        return packages.read(ours._replace(path=[str(self.site)], libraries=running, editable={}), [])

    def report(self, **changes):
        """On a machine with an H100."""
        inventory = self.scan()
        return judged(packages=inventory.packages, torch=inventory.torch, **changes)

    def findings(self, **changes):
        return found(self.report(**changes))


def found(report):
    return [(each.severity, each.id) for each in report.findings if each.package]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


MISSING, OTHER_TORCH, OTHER_CUDA = "library-missing", "extension-torch-mismatch", "extension-cuda-mismatch"
NO_CODE, FEATURE = "extension-missing-arch", ("info", "extension-feature-unavailable")


@pytest.mark.parametrize(("init", "findings"), [(LOADS, []), ("", [("error", MISSING)])])
def test_a_sibling_library_counts_if_the_python_code_loads_libraries(site, init, findings):
    site.add("lab", {"_C.so": built("libhelp.so"), "lib/libhelp.so": shared("libhelp.so")}, init)
    assert site.findings() == findings


@pytest.mark.parametrize(
    ("metadata", "findings"), [("Requires-Dist: base>=1; extra == 'fast'", []), ("", [("error", MISSING)])]
)
def test_another_wheels_library_counts_if_it_is_required(site, metadata, findings):
    site.add("base", {"libhelp.so": shared("libhelp.so")}).add("lab", {"_C.so": built("libhelp.so")}, "", metadata)
    assert site.findings() == findings


@pytest.mark.parametrize("name", ["libops_torch{}{}.so", "libops_pytorch_{}.{}.1.so", "torch-{}.{}/libops.so"])
def test_only_the_variant_for_this_torch_is_judged(site, name):
    site.add("good", {name.format(2, 3): stale(), name.format(2, 4): fits(), name.format(2, 10): stale()})
    site.add("bad", {name.format(2, 3): fits(), name.format(2, 4): stale()})
    assert [(each.id, each.package) for each in site.report().findings if each.package] == [(OTHER_TORCH, "bad")]


@pytest.mark.parametrize(
    ("init", "finding"), [(RAISES, ("error", OTHER_TORCH)), (RETURNS, FEATURE), (LOADS, ("warning", OTHER_TORCH))]
)
def test_with_no_variant_for_this_torch_the_packages_own_loader_decides(site, init, finding):
    report = site.add("lab", {"libops_torch21.so": stale(), "libops_torch22.so": stale()}, init).report()
    assert found(report) == [finding]
    assert "for torch 2.1 to 2.2, and none for torch 2.4.1" in str(report.findings)


def test_a_cpu_wheel_for_many_versions_of_torch_is_no_failed_build(site):
    site.add("pyg-lib", {"libops_torch23.so": built(), "libops_torch24.so": built()})
    assert site.findings() == [("warning", "extension-cpu-only")]


@pytest.mark.parametrize(
    ("cuda", "machine", "findings"),
    [(12, {}, []), (10, {}, [("error", OTHER_CUDA)]), (10, NO_GPU, [("warning", OTHER_CUDA)])],
)
def test_cuda_code_that_does_not_link_to_torch_needs_a_variant_for_its_cuda(site, cuda, machine, findings):
    files = {f"libq_cuda{major}0.so": built(f"libcudart.so.{major}", torch=False) for major in (11, cuda)}
    site.add("quant", {**files, "libq_cpu.so": built(torch=False)}, metadata="Requires-Dist: torch")
    assert site.findings(**machine) == findings


@pytest.mark.parametrize(("name", "finding"), [("runtime-gpu", ("error", OTHER_CUDA)), ("runtime", FEATURE)])
def test_a_cuda_plug_in_is_essential_only_to_a_gpu_distribution(site, name, finding):
    site.add(name, {"core.so": built(torch=False), "provider.so": built("libcudart.so.11", torch=False)})
    assert site.findings() == [finding]


@pytest.mark.parametrize(("name", "finding"), [("arrays-cuda11x", ("warning", OTHER_CUDA)), ("arrays", FEATURE)])
def test_a_distribution_that_is_named_for_another_cuda_lacks_more_than_a_feature(site, name, finding):
    files = {f"{part}.so": built(targets=("sm_90",), torch=False) for part in ("core", "random")}
    site.add(name, {**files, "blas.so": built("libcublas.so.11", torch=False)})
    assert site.findings() == [finding]


@pytest.mark.parametrize(("needs", "severity"), [(["libcudart.so.12"], "error"), ([], "warning")])
def test_kernels_are_read_in_a_binary_that_does_not_link_to_torch(site, needs, severity):
    site.add("lab", {"core.so": built(*needs, targets=("sm_70",), torch=False)})
    assert site.findings() == [(severity, NO_CODE)]


def test_a_package_that_compiles_kernels_can_do_without_ready_built_ones(site):
    site.place("nvidia/cuda_nvrtc/lib/libnvrtc.so.12", shared("libnvrtc.so.12"))
    site.add("lab-cu12", {"core.so": built("libnvrtc.so.12", targets=("sm_70",), torch=False)})
    assert site.findings() == [("warning", NO_CODE)]


def test_plug_ins_for_different_libraries_are_no_certain_failure(site):
    site.add("lab", {"for_tf.so": built("libtensorflow.so.2"), "for_mpi.so": built("libhelp.so")})
    assert site.findings() == [("warning", MISSING)]


def test_other_binaries_and_nvidias_own_are_left_alone(site):
    site.add("plain", {"core.so": built("libhelp.so", torch=False)})
    site.add("copier", {"libnvjpeg-d896b5a1.so.12": built(targets=("sm_70",), torch=False)})
    assert [package.name for package in site.scan().packages] == ["torch"]


def test_one_ffmpeg_is_enough_and_none_costs_a_feature_or_everything(site):
    video = {f"video{n}.so": built(f"libavutil.so.{n}") for n in (1, 2)}
    site.add("fits", {**video, "video3.so": fits()})
    site.add("pictures", {**video, "image.so": fits()}).add("videos", video)
    findings = [each for each in site.report().findings if each.package]
    assert [(each.package, each.severity) for each in findings] == [("videos", "error"), ("pictures", "info")]
    assert all("FFmpeg" in each.fix and "pip" not in each.fix for each in findings)


@pytest.mark.parametrize(
    ("init", "severity"),
    [
        ("from . import _extra", "error"),
        ("from lab._extra import f", "error"),
        ("from .api import f", "error"),
        ("for name in ['_C', '_extra']:\n    torch.ops.load_library(find(name))", "error"),
        ("try:\n    from . import _extra\nexcept ImportError:\n    pass", "warning"),
        ("def f():\n    from . import _extra", "warning"),
        ("not python", "warning"),
    ],
)
def test_one_stale_file_is_an_error_only_if_the_import_needs_it(site, init, severity):
    site.write("lab/api.py", "import lab._extra")
    assert site.add("lab", {"_C.so": fits(), "_extra.so": stale()}, init).findings() == [(severity, OTHER_TORCH)]


TRIES = "try:\n    from lab._C import f\nexcept {}:\n    {}\n"


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        (TRIES.format("ImportError", "from .slow import f"), "warning"),
        (TRIES.format("(OSError, Exception)", "f = None"), "warning"),
        (TRIES.format("ImportError", "raise RuntimeError('build it first')"), "error"),
        (TRIES.format("ModuleNotFoundError", "f = None"), "error"),
        (TRIES.format("ImportError", "pass") + "def g():\n    from .. import _C", "error"),
        ("", "error"),
    ],
)
def test_the_only_binary_being_stale_is_a_warning_if_every_import_of_it_is_guarded(site, source, severity):
    site.write("lab/ops/fast.py", source)
    assert site.add("lab", {"_C.so": stale()}).findings() == [(severity, OTHER_TORCH)]


@pytest.mark.parametrize(
    ("init", "metadata", "finding"),
    [
        ("from lab.core import f", "", FEATURE),
        ("from lab.core import f", "Requires-Dist: torch", ("error", OTHER_TORCH)),
        ("from . import core, lab_torch_ops", "", ("error", OTHER_TORCH)),
        ("", "", ("error", OTHER_TORCH)),
    ],
)
def test_a_plug_in_for_torch_is_a_feature_of_a_package_with_a_core_of_its_own(site, init, metadata, finding):
    site.add("lab", {"core.so": built(torch=False), "lab_torch_ops.so": stale()}, init, metadata)
    assert site.findings() == [finding]


def test_most_files_being_stale_is_an_error(site):
    site.add("lab", {"_version.so": fits(), "_a.so": stale(), "_b.so": stale()})
    assert site.findings() == [("error", OTHER_TORCH)]


@pytest.mark.parametrize("name", ["lab", "pyg-lib"])
@pytest.mark.parametrize(
    ("files", "init", "findings"),
    [
        ({"_C.so": "sm_90", "_mla.so": "sm_100a"}, "", [FEATURE]),
        ({"_C.so": "sm_90", "_flash.so": "sm_100"}, "", [("warning", NO_CODE)]),
        ({"_C_cutlass_100a.so": "sm_100a"}, "", [FEATURE]),
        ({"_C_cutlass_100a.so": "sm_100a"}, "from . import _C_cutlass_100a", [("error", NO_CODE)]),
        ({"_C.so": "sm_100a"}, "", [("error", NO_CODE)]),
        ({"sm90/ops.so": "sm_90", "sm70/ops.so": "sm_70"}, "", []),
    ],
)
def test_a_file_for_other_gpus_costs_its_feature_unless_it_is_all_there_is(site, name, files, init, findings):
    site.add(name, {file: built(targets=(target,)) for file, target in files.items()}, init)
    assert site.findings() == findings


@pytest.mark.parametrize(
    ("changes", "pin", "findings"),
    [
        ({}, "==2.1.0", [("error", OTHER_TORCH)]),
        ({}, ">=2.0,<2.4", [("warning", OTHER_TORCH)]),
        ({"links": "stable-torch"}, "==2.1.0", [("warning", OTHER_TORCH)]),
        ({"links": "cuda"}, "==2.1.0", []),
    ],
)
def test_a_pin_is_certain_only_for_one_version_and_the_cxx_interface(changes, pin, findings):
    package = Package("lab", "1", built_for=pin, binaries=(Binary("a.so", ("sm_90",), **changes),))
    assert found(judged(**also(package))) == findings


LACKS = LoadFault("library", "libx.so", "a.so needs libx.so")
LAB = Package("lab", "1", import_name="lab", binaries=(Binary("a.so", ("sm_90",), faults=(LACKS,)),))
IMPORTED = (Step("import lab", "passed"),)


@pytest.mark.parametrize(
    ("changes", "findings"),
    [
        ({"loaded_files": ("a.so",)}, []),
        ({}, [("warning", MISSING)]),
        ({"failed_loads": (FailedLoad("a.so", "libx.so: cannot open"),)}, [("warning", MISSING)]),
        ({"binaries": (replace(LAB.binaries[0], links="cuda"),)}, [("error", MISSING)]),
    ],
)
def test_an_import_that_works_overrules_the_audit(changes, findings):
    assert found(judged(steps=IMPORTED, **also(replace(LAB, **changes)))) == findings


def test_a_file_that_looked_optional_explains_an_import_that_fails_on_it():
    package = replace(LAB, binaries=(*LAB.binaries, Binary("b.so", ("sm_90",))))

    def findings(error):
        return found(judged(steps=(Step("import lab", "error", detail=error),), **also(package)))

    assert findings("ImportError: libx.so: cannot open shared object file") == [("error", MISSING)]
    assert findings("KeyError: 1") == [("error", "extension-import-failed"), FEATURE]


def test_a_probe_that_fails_makes_a_lost_feature_an_error():
    binaries = (Binary("_fps.so", ("sm_100",)), Binary("_rw.so", ("sm_90",)))
    package = Package("torch-cluster", "1.6.3", "torch_cluster", binaries=binaries)
    failed = Probe("fps", "torch_cluster", "cuda:0", "error", "no kernel image is available")
    assert found(judged(probes=(*PASSED, failed), **also(package))) == [("error", NO_CODE)]


def test_ptx_that_is_too_new_in_one_file_of_several_is_a_warning():
    binaries = (Binary("_C.so", ("sm_90",)), Binary("_flash.so", ("compute_80",), "8.7"))
    assert found(judged(**also(Package("lab", "1", binaries=binaries)))) == [("warning", "driver-ptx-too-new")]


def with_extra(**extra):
    return also(Package("lab", "1", binaries=(Binary("_C.so", ("sm_90",)), Binary("_extra.so", **extra))))


ROWS = [
    ("gpu-ptx-only", also(extension("lab", "1", targets=("sm_80", "compute_80"))), also(extension("lab", "1", targets=("sm_90", "compute_80")))),
    ("extension-feature-unavailable", with_extra(faults=(LACKS,)), with_extra()),
    ("extension-feature-unavailable", with_extra(targets=("sm_100a",)), with_extra(targets=("sm_90a",))),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "fires", "quiet"), ROWS, ids=[row[0] for row in ROWS])
def test_fires_and_stays_quiet(kind, fires, quiet):
    assert_fires_and_stays_quiet(kind, fires, quiet)


@pytest.mark.parametrize(("beside", "audited"), [(True, ["ops-cu12"]), (False, ["ops-cu11"])])
def test_a_distribution_for_another_cuda_is_spare_only_beside_the_one_that_fits(site, beside, audited):
    site.add("ops-cu11", {"_C.so": built("libcudart.so.11.0")})
    if beside:
        site.add("ops-cu12", {"_C.so": fits()})
    assert [package.name for package in site.scan().packages[1:] if package.binaries] == audited


def test_a_library_that_was_published_under_another_name_is_listed_once(site):
    site.write("pytorch3d/__init__.py")
    site.place("pytorch3d/_C.so", fits())
    site.register("pipable3d", "0.7.6", module="pytorch3d")
    assert [(package.name, package.module) for package in site.scan().packages[1:]] == [("pipable3d", "pytorch3d")]
