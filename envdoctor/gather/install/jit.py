"""What torch.utils.cpp_extension needs, and what its earlier builds have left behind."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator

from ...model.install import StaleBuild, UnusableSetuptools
from ...model.units import numbers
from ...platforms import WINDOWS, layout
from .. import imports, torch_files
from ..binaries import audit
from ..binaries.loader import Process
from ..disk import names_in, read_text
from .environment import Environment


class Builds:
    """Goes by the source of this torch's cpp_extension, and not by torch's version."""

    def __init__(self, environment: Environment) -> None:
        self.environment, self.torch_folder = environment, environment.torch_folder
        self.source = read_text(os.path.join(self.torch_folder, "utils/cpp_extension.py"))
        root = self._root()
        self.folders = [os.path.join(root, name) for name in sorted(names_in(root))]

    def _root(self) -> str:
        if chosen := os.environ.get("TORCH_EXTENSIONS_DIR"):
            return os.path.abspath(chosen)
        root = layout.torch_extensions()
        if "build_folder" not in self.source:
            return root
        major, minor = numbers(self.environment.survey.version)[:2]
        builds = torch_files.version_values(self.torch_folder)
        accelerator = "cpu"
        if builds.get("hip") and "f'rocm{" in self.source:
            accelerator = f"rocm{builds['hip']}"
        elif builds.get("cuda"):
            accelerator = f"cu{builds['cuda']}"
        return os.path.join(root, f"py{major}{minor}_{accelerator.replace('.', '')}")

    def unusable_setuptools(self) -> UnusableSetuptools | None:
        survey, setuptools = self.environment.survey, self.environment.get("setuptools")
        version = setuptools.version if setuptools else None
        if "\nfrom pkg_resources import packaging" in self.source:
            folder = imports.locate("pkg_resources", survey)
            if not folder:
                return UnusableSetuptools("pkg_resources", version)
            source = read_text(os.path.join(folder, "__init__.py"))
            if source and not re.search(r"^(from \S+ )?import packaging\b|^packaging =", source, re.MULTILINE):
                return UnusableSetuptools("pkg_resources.packaging", version)
        if "\nimport setuptools" in self.source and not imports.locate("setuptools", survey):
            return UnusableSetuptools("setuptools")
        return None

    def stale_locks(self) -> list[str]:
        """A FileBaton is held for as long as its file exists, and its owner keeps that file open."""
        if "FileBaton(" not in self.source:
            return []
        locks = [os.path.join(folder, "lock") for folder in self.folders if "lock" in names_in(folder)]
        in_use = _open_files() if locks else set()
        return [lock for lock in locks if os.path.realpath(lock) not in in_use and os.path.exists(lock)]

    def stale_builds(self, with_torch: Process) -> Iterator[StaleBuild]:
        """ninja builds again when torch's folder differs, or its headers are newer. conda and uv keep old dates."""
        for folder in self.folders:
            name = f"{os.path.basename(folder)}.so"
            if name not in names_in(folder):
                continue
            if f"{self.torch_folder}/include" not in read_text(os.path.join(folder, "build.ninja")):
                continue
            with contextlib.suppress(OSError):
                built = os.path.getmtime(os.path.join(folder, name))
                header = os.path.join(self.torch_folder, "include/ATen/ATen.h")
                if os.path.getmtime(header) <= built < os.path.getctime(header):
                    binary = audit.audit(os.path.join(folder, name), name, with_torch.copy())
                    faults = [fault.detail for fault in binary.faults if fault.kind in ("symbol", "abi")]
                    if faults:
                        yield StaleBuild(folder, faults[0])


def _open_files() -> set[str]:
    """Those of the processes that this user can see."""
    if not os.path.isdir("/proc/self/fd") or WINDOWS:
        import psutil

        processes = [each for each in psutil.process_iter(["name"]) if "python" in (each.info["name"] or "").lower()]
        return {
            os.path.realpath(file.path)
            for each in processes
            for file in each.as_dict(["open_files"])["open_files"] or ()
        }
    paths = set()
    for descriptor in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            paths.add(os.readlink(descriptor))
    return paths
