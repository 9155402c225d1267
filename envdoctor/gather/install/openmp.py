"""Finds a second OpenMP runtime beside the one that torch brings for Windows."""

import os

from ..disk import names_in
from .environment import Environment

#: Intel's. conda-forge gives LLVM's this name too. Either ends the process if it meets another copy.
RUNTIME = "libiomp5md.dll"


def runtimes(environment: Environment) -> tuple[str, ...]:
    """Both copies, if NumPy would load conda's, as it does through MKL. Otherwise none."""
    folders = os.path.join(environment.torch_folder, "lib"), os.path.join(environment.survey.prefix, "Library", "bin")
    if not all(RUNTIME in names_in(folder) for folder in folders):
        return ()
    numpy = environment.get("numpy")
    blas = [each.release for each in environment.conda_packages if each.release.name in ("blas", "libblas")]
    if numpy and numpy.installer == "conda" and any("mkl" in (release.build or "") for release in blas):
        return tuple(os.path.join(folder, RUNTIME) for folder in folders)
    return ()
