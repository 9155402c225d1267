"""What importing and probing torch and the libraries showed. The audit's findings say why, where they can."""

import re
from collections.abc import Iterator

from ... import wording
from ...model.facts import Package
from ...model.report import Finding, Probe
from ...model.units import numbers
from ...probes.catalog import LIBRARIES
from ...repair import commands as fixes
from ...tables import wheels
from ..evidence import Evidence, by_device, describe
from ..registry import DEVICES, Kind, rule
from . import architectures, driver, install, kernels, loading
from .install import title

NO_TORCH = Kind(
    "torch-missing", "error", "torch", "The examined environment has no torch. Most often the wrong one is active."
)
NUMPY = Kind("numpy-mismatch", "error", "torch", "torch or spconv was built for NumPy 1, and NumPy 2 is installed.")
CUDNN = Kind("cudnn-mismatch", "error", "torch", "torch refuses the cuDNN that loads.", (loading.LIBRARY_SHADOWED,))
TORCH_IMPORT = Kind(
    "torch-import-failed", "error", "torch", "`import torch` raised or crashed.", (NO_TORCH, *loading.CANNOT_LOAD)
)
_GPU_CAUSES = (*kernels.GPU_FAULTS, driver.TOO_OLD, *architectures.NO_CODE)
TORCH_WRONG = Kind(
    "torch-probe-failed",
    "error",
    "torch",
    "torch's own operations were wrong, raised, crashed or hung.",
    (*_GPU_CAUSES, *loading.CANNOT_LOAD),
)
IMPORT = Kind(
    "extension-import-failed",
    "error",
    "extension",
    "Importing a library raised or crashed.",
    (*loading.CANNOT_LOAD, NUMPY),
)
WRONG = Kind(
    "extension-probe-failed",
    "error",
    "extension",
    "A library's public call was wrong, raised, crashed or hung, and the audit found no reason.",
    (*_GPU_CAUSES, TORCH_WRONG, *loading.CANNOT_LOAD, NUMPY),
)
SIDE_STREAM = Kind(
    "extension-side-stream",
    "warning",
    "extension",
    "A library fails only on a stream other than the default one (--deep).",
    _GPU_CAUSES,
)
PYG_DISABLED = Kind(
    "pyg-backend-disabled",
    "warning",
    "extension",
    "PyG has switched off an installed back end, and carries on without it.",
    (*loading.CANNOT_LOAD, IMPORT),
)
PYG_CLUSTER = Kind(
    "pyg-ignores-torch-cluster",
    "warning",
    "extension",
    "PyG 2.8 and later need pyg-lib 0.6 for fps and knn; torch_cluster does not help.",
)

#: Dependencies that libraries import without declaring them.
_DISTRIBUTIONS = {
    "cv2": "opencv-python-headless",
    "yaml": "pyyaml",
    "SharedArray": "SharedArray",
    "scipy": "scipy",
    "numpy": "numpy",
    "tqdm": "tqdm",
    "packaging": "packaging",
}


@rule
def torch_present(e: Evidence) -> Iterator[Finding]:
    if e.step("scan packages").status == "passed" and not e.facts.torch:
        fix = fixes.lines(
            "Activate the right environment, or name it with --python. To install torch in this one:",
            fixes.torch_for_gpus(e) if e.cards else fixes.pip(e, "install", "torch"),
        )
        yield NO_TORCH(
            "torch is not installed in this environment.",
            [f"examined: {e.facts.python.executable}"],
            fix,
            package="torch",
        )


@rule
def companions(e: Evidence) -> Iterator[Finding]:
    numpy, spconv = e.facts.package("numpy"), e.facts.package("spconv")
    if numpy and numbers(numpy.version) >= (2,):
        seen, fix = [f"numpy {numpy.version}", e.facts.unknown.get("torch.numpy_bridge")], fixes.pin(e, "numpy", "<2")
        too_old = () < numbers(e.torch.version) < wheels.NUMPY_2_SINCE and not e.torch.numpy_bridge
        if too_old or seen[1]:
            yield NUMPY(f"torch {e.torch.version} cannot exchange arrays with NumPy 2.", seen, fix, package="torch")
        elif spconv and () < numbers(spconv.version) < wheels.SPCONV_NUMPY_2_SINCE:
            yield NUMPY(
                f"{title(spconv)} crashes on arrays of NumPy 2.", seen, fix, package=spconv.name, layer="extension"
            )
    refusal = e.facts.unknown.get("torch.cudnn", "")
    if "incompatib" in refusal:
        yield CUDNN(
            "torch refuses the cuDNN that loads, so convolutions will fail.",
            [refusal[:300]],
            fixes.reinstall_torch(e),
            package="torch",
        )


def _dependency_failed(e: Evidence, package: Package) -> bool:
    row = LIBRARIES.get(package.module or "")
    return bool(row and any(e.step(f"import {name}").failed for name in row.needs))


@rule
def imports(e: Evidence) -> Iterator[Finding]:
    for step in filter(
        lambda step: step.status in ("error", "crashed"), map(e.step, ("import torch", "describe torch"))
    ):
        yield TORCH_IMPORT(
            f"`import torch` {'crashes' if step.status == 'crashed' else 'fails'}.",
            wording.step_failure(step),
            fixes.reinstall_torch(e),
            package="torch",
        )
    for package in e.facts.packages:
        row, step = LIBRARIES.get(package.module or ""), e.step(f"import {package.module}")
        if not row or step.status not in ("error", "crashed"):
            continue
        # A library may survive an exception in one that it merely uses, but never a crash.
        used = [e.step(f"import {name}") for name in row.uses]
        if _dependency_failed(e, package) or any(
            other.status == "crashed" or (other.failed and other.detail == step.detail) for other in used
        ):
            continue  # that library's finding is the cause
        absent = re.match(r"ModuleNotFoundError: No module named '(\w+)'", step.detail)
        if absent and absent[1] != row.name:
            known = _DISTRIBUTIONS.get(absent[1])
            fix = fixes.pip(e, "install", known) if known else install.fix_for_absent(e, absent[1])
        else:
            fix = fixes.reinstall(e, package)
        summary = f"Importing {title(package)} {'crashes' if step.status == 'crashed' else 'fails'}."
        yield IMPORT(summary, wording.step_failure(step), fix, package=package.name)


def _what_happened(probes: list[Probe]) -> str:
    status = "mismatch" if any(probe.mismatch for probe in probes) else probes[0].status
    sometimes = "sometimes " if all(probe.phase != "once" for probe in probes) else ""
    return sometimes + {"mismatch": "gives wrong answers", "timeout": "hangs", "crashed": "crashes"}.get(
        status, "fails"
    )


@rule
def answers(e: Evidence) -> Iterator[Finding]:
    for package in e.facts.packages:
        failed = [probe for probe in e.failures(package.module or "") if probe.phase != "squeezed"]
        for device, probes in by_device(failed).items():
            if package.module != "torch" and all(probe.phase == "side-stream" for probe in probes):
                summary = f"{title(package)} is right on the default stream of {DEVICES}, but not on a side stream."
                fix = (
                    "Call it outside torch.cuda.stream(), or synchronize before and after. Reinstalling will not help."
                )
                yield SIDE_STREAM(summary, describe(probes), fix, device=device, package=package.name)
                continue
            summary = f"{title(package)} {_what_happened(probes)} on {DEVICES}."
            kind = TORCH_WRONG if package.module == "torch" else WRONG
            yield kind(
                summary,
                describe(probes),
                fixes.reinstall(e, package, device != "cpu"),
                device=device,
                package=package.name,
            )


@rule
def pyg(e: Evidence) -> Iterator[Finding]:
    geometric, cluster, lib = map(e.facts.package, ("torch_geometric", "torch_cluster", "pyg_lib"))
    if not geometric:
        return
    ignores_cluster = numbers(geometric.version) >= (2, 8)
    if ignores_cluster and cluster and not (lib and numbers(lib.version) >= (0, 6)):
        seen = [f"{title(cluster)} is installed; {title(lib) + ' is too old' if lib else 'pyg-lib is not'}"]
        fix = fixes.lines(
            "Install pyg-lib 0.6 or later for this torch, or go back to a PyG that uses torch_cluster:",
            fixes.pip(e, "install", "torch-geometric<2.8"),
        )
        yield PYG_CLUSTER(
            f"{title(geometric)} ignores torch_cluster, so its fps and knn will fail.",
            seen,
            fix,
            package=geometric.name,
        )
    backends: list[Package] = list(filter(None, map(e.facts.package, geometric.disabled)))
    for backend in backends:
        if not (ignores_cluster and backend is cluster) and not _dependency_failed(e, backend):
            said = [warning[:300] for warning in geometric.warnings if backend.name in warning]
            seen = [f"PyG has disabled {backend.name}", *(said[:1] if e.loaded(backend) else [])]
            yield PYG_DISABLED(
                f"PyG does not use the installed {backend.name}.",
                seen,
                fixes.reinstall(e, backend),
                package=backend.name,
            )
