"""What the names in a project mean: of its folders, of its files, and of the packages that it lists."""

import re

#: A folder or a list of requirements that training does not need.
AUXILIARY = re.compile(
    r"(^|[-_.])(docs?|readthedocs|rtd|tests?|testing|dev|develop|development|lint|ci|optional|extras?|examples?|demos?"
    r"|benchmarks?|notebooks?|tutorials?|docker|build)($|[-_.])"
)
MAIN_SCRIPT = re.compile(r"(train|pretrain|main)([-_].*)?\.py")
SIDE_SCRIPT = re.compile(AUXILIARY.pattern + r"|^(conftest|noxfile|versioneer|hubconf)\.py")
OTHER_PLATFORM = re.compile(r"(^|[-_.])(cpu|mac|macos|osx|mps|win|windows|rocm|amd|xpu|npu|tpu|jetson|colab)($|[-_.])")
VENDORED = re.compile(r"(third|3rd)[-_]?party|_?vendor(ed)?|extern(als?)?|deps|dependencies|submodules", re.IGNORECASE)
#: A checkout works without these, even where its main list has them.
TOOLS = re.compile(
    r"(pytest|flake8|sphinx|mkdocs|jupyter|types|mypy)(-.*)?|sphinx.*|jupyterlab.*|black|isort|ruff|pylint|yapf|tox"
    r"|autopep8|pre-commit|coverage|codecov|twine|build|wheel|pip|notebook|ipykernel|ipdb|pkg-resources"
    r"|argparse|dataclasses|typing|pathlib"  # in the standard library
)
#: Needed only while something is compiled.
BUILD_TOOLS = ("setuptools", "ninja", "cmake", "cython", "pybind11")
#: These come with a build of torch, or with conda's Python, and differ from one build to the next.
FOUNDATIONS = re.compile(r"nvidia-.*-cu\d+|nvidia-(cu|nccl|nv(jit|shmem|tx)).*|(pytorch-)?triton|mkl(-.*)?|intel-.*")
#: conda packages that are no Python packages, and whose work the system or a wheel may do.
CONDA_SYSTEM = re.compile(
    r"-.*|lib(?!rosa).*|cuda.*|cudnn|nccl|pytorch-(cuda|mutex)|cpuonly|(gcc|gxx|sysroot|binutils)(-.*)?|.*compilers?"
    r"|cmake|make|ninja|git|ffmpeg|blas|yaml|openssl|ca-certificates|setuptools"
)
#: conda's name -> the name on PyPI. Those of the libraries that envdoctor probes are in their manifests.
FROM_CONDA = {
    "pytorch": "torch",
    "pytorch-gpu": "torch",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "matplotlib-base": "matplotlib",
}
#: Distribution -> import name, where the two differ.
MODULES = {
    "opencv-python": "cv2",
    "pillow": "PIL",
    "pyyaml": "yaml",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}
#: Modules that do nothing without another package, which they import.
IMPORTS_FOR = {"torch.utils.tensorboard": "tensorboard"}
#: Builds of one project that are published under several names.
VARIANT = re.compile(r"(-(contrib|headless|gpu|cpu|simd|nightly|binary|full|cu\d+|cuda\d+x?))+(?=-|$)")
#: A distribution for one version of CUDA, such as cupy-cuda12x or nixl-cu13.
CUDA_IN_NAME = re.compile(r"(?P<project>.+)-cu(?:da)?(?P<major>1\d)[\dx]?")
