"""A source checkout of a real CUDA extension that, like torch_cluster, never checks a launch."""

import shutil
from pathlib import Path

from envdoctor.probes import sources

SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

extension = CUDAExtension("torch_cluster._rw_cuda", ["kernels.cu"], extra_compile_args={"cxx": [], "nvcc": []})
setup(name="torch_cluster", version="1.6.3", packages=["torch_cluster"], ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
INIT = """
import glob
import torch
from .on_cpu import fps, random_walk as walk_on_cpu

torch.ops.load_library(glob.glob(__path__[0] + "/_rw_cuda*.so")[0])

def random_walk(row, col, start, walk_length, num_nodes):
    if not row.is_cuda:
        return walk_on_cpu(row, col, start, walk_length, num_nodes)
    rowptr = torch.cat([row.new_zeros(1), torch.bincount(row, minlength=num_nodes).cumsum(0)])
    walks = row.new_full((len(start), walk_length + 1), -1)
    params = [rowptr.data_ptr(), col.data_ptr(), start.data_ptr(), len(start), walk_length, 5, walks.data_ptr()]
    torch.ops.envdoctor.launch("random_walk", 8, 128, params)
    return walks
"""


def write_checkout(folder: Path) -> Path:
    (folder / "torch_cluster").mkdir(parents=True)
    for name, text in {
        "setup.py": SETUP,
        "kernels.cu": sources.extension(cuda=True),
        "torch_cluster/__init__.py": INIT,
    }.items():
        (folder / name).write_text(text)
    shutil.copy(Path(__file__).with_name("fake_cluster.py"), folder / "torch_cluster/on_cpu.py")
    return folder


def write_kernels(folder: Path) -> Path:
    """The kernels alone, for nvcc."""
    (folder / "kernels.cu").write_text(sources.kernels())
    return folder / "kernels.cu"
