"""Builds a wheel into dist/ with the setup.py of the current folder, MAX_JOBS extensions at a time.

torch-cluster and torch-scatter turn ninja off and compile one file after another, which takes many minutes.
`build_ext --parallel` is no way out: its threads share one compiler object, which torch switches between nvcc and c++.
So each extension gets a process of its own. The sources and the flags are the package's own.
"""

import multiprocessing
import os
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import setuptools

run_setup = setuptools.setup
arguments: dict[str, Any] = {}


def build_extension(number: int) -> None:
    """A build that was stopped goes on from the extensions that it had finished, and trusts no other file."""
    extension = arguments["ext_modules"][number]
    finished = Path("build", f"{extension.name}.finished")
    if not finished.exists():
        run_setup(**{**arguments, "ext_modules": [extension]}, script_args=["build_ext", "--force"])
        finished.touch()


def main() -> None:
    setuptools.setup = arguments.update
    runpy.run_path("setup.py", run_name="__main__")
    with ProcessPoolExecutor(int(os.environ["MAX_JOBS"]), multiprocessing.get_context("fork")) as pool:
        list(pool.map(build_extension, range(len(arguments["ext_modules"]))))
    run_setup(**arguments, script_args=["build_py", "bdist_wheel", "--skip-build"])


if __name__ == "__main__":
    main()
