"""What a rehearsal of the hardware proof needs beyond the stand-in driver."""

import importlib.metadata
import importlib.util
import shlex
import shutil
import sys
import tarfile
from pathlib import Path

from ...support import user_envs

HERE = Path(__file__).parent

SETUP = """
import os
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

sm = os.environ["TORCH_CUDA_ARCH_LIST"].replace(".", "")
extensions = [CppExtension(f"{module}._{{name}}_cuda", [f"sm_{{sm}}.cpp"], extra_link_args=["-Wl,--no-as-needed"]) for name in {names}]
build = BuildExtension.with_options(no_python_abi_suffix=True, use_ninja=False)
setup(name="{module}", version="{version}", packages=["{module}"], ext_modules=extensions, cmdclass={{"build_ext": build}})
"""
#: Follows a library's source. If its binary has no code for the GPU, its calls there leave their outputs unwritten.
NO_KERNELS = """
import glob

def unwritten(function):
    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        if torch.pretended_gpu is None or torch.has_code_for_gpu(glob.glob(__path__[0] + "/*.so")[0]):
            return result
        if isinstance(result, tuple):
            return tuple(torch.full_like(each, -1) for each in result)
        return torch.full_like(result, -1)
    return call

for name in {functions}:
    globals()[name] = unwritten(globals()[name])
"""
LIBRARIES = {
    "torch_cluster": ("1.6.3", HERE.parents[1] / "support/fake_cluster.py", ["random_walk", "fps"]),
    "torch_scatter": ("2.1.2", HERE / "fake_scatter.py", ["scatter_max", "scatter_min", "segment_max_coo", "segment_min_coo", "segment_max_csr", "segment_min_csr"]),
}  # fmt: skip


def write_programs(folder):
    """A folder for PATH, with nvidia-smi and compute-sanitizer."""
    for name in ("nvidia-smi", "compute-sanitizer"):
        command = shlex.join([sys.executable, str(HERE / f"{name.replace('-', '_')}.py")])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


def make_environment(folder):
    """An environment that can build extensions, and whose torch takes the stand-in GPUs for real."""
    user_env = user_envs.UserEnv(folder).add_working_torch()
    with (user_env.site / "torch/__init__.py").open("a") as init:
        init.write((HERE / "pretend_more.py").read_text())
    entry_points = importlib.metadata.distribution("torch").read_text("entry_points.txt")  # they register gloo
    (next(user_env.site.glob("torch-*.dist-info")) / "entry_points.txt").write_text(entry_points)
    for name in ("setuptools", "_distutils_hack"):
        (user_env.site / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
    return user_env


def write_sdists(folder):
    """Small source distributions that are named and laid out as the real ones, and build in a second."""
    for module, (version, source, functions) in LIBRARIES.items():
        root = folder / f"{module}-{version}"
        (root / module).mkdir(parents=True)
        (root / module / "__init__.py").write_text(source.read_text() + NO_KERNELS.format(functions=functions))
        (root / "setup.py").write_text(SETUP.format(module=module, version=version, names=["first", "second"]))
        for target in ("sm_80", "sm_90"):
            code = ",".join(map(str, user_envs.fatbin(target)))
            (root / f"{target}.cpp").write_text(
                f'__attribute__((section(".nv_fatbin"), used, aligned(8))) const unsigned char code[] = {{{code}}};\n'
                f'__attribute__((used)) const char flags[] = "-arch {target}";\n'
            )
        with tarfile.open(f"{root}.tar.gz", "w:gz") as archive:
            archive.add(root, root.name)
        shutil.rmtree(root)
    return folder
