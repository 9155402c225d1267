"""Every cause that `explain` can name, and the findings of `check` that bear on it."""

from typing import Literal, NamedTuple

from ..model.report import Layer

#: What a check must have seen for the lack of a finding to rule a cause out. None: today's state never does.
Sight = Literal["install", "import", "gpu", "toolkit"] | None


class Cause(NamedTuple):
    layer: Layer
    summary: str
    step: str
    findings: str = ""  # the ids that confirm it
    sight: Sight = None


_CHECK = "Run `envdoctor check` where it failed; it gives the command that repairs it."
_RUN = "Run the script as `envdoctor run SCRIPT ARGS`, which stops at the first invalid input and names it."
_ADMIN = "Run `envdoctor check --deep` on that machine, and look for Xid lines in dmesg."

CAUSES = {
    # Data
    "index-out-of-range": Cause(
        "data", "An index is past the end: an edge_index beyond the node count, or a bad scatter or batch index.", _RUN
    ),
    "label-out-of-range": Cause("data", "A label is negative, or not below the number of classes.", _RUN),
    "embedding-out-of-range": Cause("data", "An id is negative, or not below the size of its embedding table.", _RUN),
    "invalid-values": Cause(
        "data",
        "Values are NaN, infinite, or outside the range that the operation takes.",
        "Find the first NaN with torch.autograd.detect_anomaly(), and check the range of the inputs and targets.",
    ),
    "empty-tensor": Cause("data", "An empty tensor reached an operation that needs at least one element.", _RUN),
    "coordinate-order": Cause(
        "data",
        "The batch index is in the wrong column: torchsparse 2.1 wants it first, and earlier versions last.",
        _RUN,
    ),
    "sites-vanished": Cause(
        "data", "A strided sparse layer dropped every site, as it does with a thin, small or negative cloud.", _RUN
    ),
    "frame-without-boxes": Cause(
        "data", "A frame has no boxes left after filtering, or no point inside any box.", _RUN
    ),
    "bad-tensor-layout": Cause("data", "A tensor has the wrong type, shape or order for the operation.", _RUN),
    "damaged-data-file": Cause(
        "data",
        "A data or checkpoint file is cut short, or has another layout than expected.",
        "Run `envdoctor data` on the file or its folder, then make or download it again.",
    ),
    "size-from-data": Cause(
        "data",
        "The size asked for is absurd, so the GPU is not merely full. It follows from a huge index or a dense N x N "
        "tensor.",
        _RUN,
    ),
    "input-too-large": Cause(
        "data",
        "An input is larger than the kernel's launch or its 32-bit indices allow.",
        "Print the shapes at the failing call, and split the input.",
    ),
    # Memory
    "out-of-memory": Cause(
        "memory",
        "The job needs more GPU memory than there is.",
        "Use a smaller batch or input, mixed precision or checkpointing.",
    ),
    "gpu-shared": Cause(
        "memory",
        "Another process held the GPU's memory at the time.",
        "Start the job with `envdoctor check --quick --min-free-memory 90%`, and choose an idle GPU.",
        "memory-crowded memory-exhausted",
    ),
    "hidden-out-of-memory": Cause(
        "memory",
        "GPU memory ran out inside a library that does not say so, and it failed in another way.",
        "Try a smaller batch on a GPU of your own. `envdoctor check --deep` tries to provoke it.",
        "memory-crowded memory-exhausted",
    ),
    "host-out-of-memory": Cause(
        "memory",
        "The machine or the job's cgroup ran out of host memory.",
        "Ask for more memory, or use fewer DataLoader workers. For a build, set MAX_JOBS=1.",
        "memory-host-limit",
    ),
    # Extensions
    "extension-missing-arch": Cause(
        "extension",
        "An extension has no code for this GPU, so its kernels fail or silently do nothing.",
        _CHECK,
        "extension-missing-arch",
        "gpu",
    ),
    "extension-cpu-only": Cause(
        "extension", "An extension was built without CUDA.", _CHECK, "extension-cpu-only", "install"
    ),
    "extension-other-torch": Cause(
        "extension",
        "An extension was built for another version or C++ ABI of torch.",
        _CHECK,
        "extension-torch-mismatch extension-abi-mismatch extension-import-failed",
        "install",
    ),
    "extension-other-cuda": Cause(
        "extension",
        "An extension was built for another CUDA than torch, and needs its libraries.",
        _CHECK,
        "extension-cuda-mismatch library-missing",
        "install",
    ),
    "extension-not-built": Cause(
        "extension",
        "The compiled part of a package was never built for this Python, or a checkout hides the install.",
        _CHECK,
        "package-not-built package-shadowed",
        "import",
    ),
    "extension-missing": Cause(
        "extension",
        "A compiled package that this call needs is not installed, or is not the version that it needs.",
        "Install it for this torch: `envdoctor check --require NAME` gives the command.",
        "pyg-ignores-torch-cluster pyg-backend-disabled package-rivals",
    ),
    "extension-damaged": Cause(
        "extension",
        "A shared library is cut short, or two installs lie over each other.",
        _CHECK,
        "binary-truncated package-rivals package-duplicate",
        "install",
    ),
    "extension-numpy": Cause(
        "extension",
        "An extension was built for NumPy 1, and NumPy 2 is installed.",
        "Install 'numpy<2', or a newer build of the extension.",
        "numpy-mismatch",
    ),
    "extension-source-too-old": Cause(
        "extension",
        "The extension's source does not fit this version of torch or CUDA.",
        "Use a newer revision of the extension, or the torch that it was written for.",
    ),
    "extension-kernel-bug": Cause(
        "extension",
        "A kernel of an extension read or wrote out of bounds, or ran on the wrong GPU.",
        "Run with CUDA_LAUNCH_BLOCKING=1: a CUDA traceback often blames a later line. On any GPU but the first, call "
        "torch.cuda.set_device first.",
        "extension-probe-failed",
    ),
    # torch
    "torch-missing-arch": Cause(
        "torch", "This build of torch has no code for this GPU.", _CHECK, "torch-missing-arch", "gpu"
    ),
    "torch-cpu-only": Cause(
        "torch",
        "torch is a CPU build.",
        "Install a CUDA build: `envdoctor check --target GPU` gives the command.",
        "torch-cpu-only",
        "gpu",
    ),
    "torch-missing": Cause(
        "torch",
        "torch is not installed in the environment that ran.",
        "Activate the right environment. To build an extension, give pip --no-build-isolation.",
        "torch-missing",
    ),
    "torch-damaged": Cause(
        "torch",
        "torch's install is incomplete, or mixed from several versions of it or its libraries.",
        _CHECK,
        "torch-import-failed library-missing binary-truncated package-shadowed package-duplicate package-not-built "
        "torch-probe-failed",
        "import",
    ),
    "torch-numpy": Cause(
        "torch",
        "torch was built for NumPy 1, and NumPy 2 is installed.",
        "Install 'numpy<2', or torch 2.3 or later.",
        "numpy-mismatch",
        "import",
    ),
    "torch-too-old": Cause(
        "torch",
        "The code or the file needs another version of torch.",
        "Install the torch that the package or the file was made for.",
    ),
    # GPU
    "gpu-hardware": Cause(
        "gpu",
        "The GPU has a hardware fault.",
        _ADMIN,
        "gpu-ecc-errors gpu-remap-failed gpu-lost gpu-reset-required gpu-xid gpu-wrong-answer gpu-hang "
        "gpu-kernel-failed",
    ),
    "gpu-too-old": Cause(
        "gpu",
        "This generation of GPU lacks a feature that the code needs.",
        "Use a newer GPU, or turn the feature off (float16 for bfloat16, plain attention for flash).",
        "gpu-too-old",
    ),
    "gpu-taken": Cause(
        "gpu",
        "The GPU is in exclusive mode, and another process had it.",
        "Give each process a GPU of its own. `nvidia-smi -q -d COMPUTE` shows the mode.",
        "gpu-unavailable",
    ),
    "gpu-watchdog": Cause(
        "gpu",
        "The GPU drives a display, and its watchdog ended a long kernel.",
        "Use a GPU with no display, or smaller inputs.",
    ),
    # Driver
    "driver-too-old": Cause(
        "driver", "The driver is too old for this version of CUDA.", _CHECK, "driver-too-old", "gpu"
    ),
    "driver-ptx-too-new": Cause(
        "driver",
        "The code is PTX from a newer CUDA than the driver can compile.",
        "Upgrade the driver, or install a build for the CUDA version that nvidia-smi shows.",
        "driver-ptx-too-new driver-too-old",
    ),
    "driver-mismatch": Cause(
        "driver",
        "The driver was upgraded, and its old kernel module is still loaded.",
        "Reboot the machine.",
        "driver-mismatch",
    ),
    "driver-missing": Cause(
        "driver",
        "No NVIDIA driver is loaded, or this process cannot reach it.",
        "Check that nvidia-smi works there. On a cluster, run on a GPU node.",
        "driver-missing",
        "gpu",
    ),
    "driver-stub": Cause(
        "driver",
        "A toolkit's stub libcuda was loaded in place of the driver's.",
        "Take the stubs folder off LD_LIBRARY_PATH and out of any RPATH.",
        "driver-stub",
    ),
    "driver-compat": Cause(
        "driver",
        "A forward-compatible libcuda was loaded on a GPU that does not allow it.",
        "Upgrade the host's driver, or use an image for an older CUDA.",
        "driver-compat-unsupported",
        "gpu",
    ),
    "driver-not-ready": Cause(
        "driver",
        "Fabric Manager is not running, or is another version than the driver.",
        "Start nvidia-fabricmanager on the host.",
        "driver-not-ready",
    ),
    "driver-stuck": Cause(
        "driver",
        "The driver was in a bad state, as after a suspend or an earlier crash.",
        "Reload nvidia_uvm, or reboot.",
        "driver-init-failed driver-unresponsive driver-rejects-kernels",
    ),
    # Toolkit
    "nvcc-torch-mismatch": Cause(
        "toolkit",
        "nvcc is another version of CUDA than torch was built with.",
        _CHECK,
        "nvcc-torch-mismatch cuda-home-conflict",
        "toolkit",
    ),
    "toolkit-missing": Cause(
        "toolkit", "No complete CUDA toolkit was found.", _CHECK, "toolkit-missing cuda-home-invalid", "toolkit"
    ),
    "compiler-unsupported": Cause(
        "toolkit",
        "The host compiler is missing, or too new or too old for nvcc or torch.",
        _CHECK,
        "compiler-unsupported toolkit-build-failed",
    ),
    "nvcc-unsupported-gpu": Cause(
        "toolkit",
        "The CUDA compiler does not know the architecture that it was asked for.",
        "Use a toolkit that knows this GPU, or name only architectures that it knows in TORCH_CUDA_ARCH_LIST or "
        "setup.py.",
        "nvcc-unsupported-gpu nvcc-torch-mismatch",
    ),
    "arch-list": Cause(
        "toolkit",
        "TORCH_CUDA_ARCH_LIST is wrong, or is unset on a machine with no GPU.",
        "Set it to the GPU's capability, as in TORCH_CUDA_ARCH_LIST=9.0.",
        "arch-list-wrong",
    ),
    "header-missing": Cause(
        "toolkit",
        "A header, library or tool that the build needs is not installed.",
        "Install the development package that has the file named in the error.",
        "python-headers-missing cuda-home-invalid",
    ),
    "build-failed": Cause(
        "toolkit",
        "A build failed, and the log shows no error that envdoctor knows.",
        "Look above for the compiler's first error. `envdoctor check --deep` tries a build of its own.",
        "toolkit-build-failed compiler-unsupported nvcc-torch-mismatch cuda-home-invalid",
    ),
    # System
    "no-gpu-visible": Cause(
        "system",
        "The process saw no GPU, or not the one asked for: CUDA_VISIBLE_DEVICES, or the job's allocation.",
        "Print CUDA_VISIBLE_DEVICES inside the script, and check that the job asks for GPUs. They are numbered from 0.",
        "visible-devices-invalid too-few-gpus gpus-hidden",
    ),
    "container-without-gpu": Cause(
        "system",
        "The container was started without its GPU, or lost it.",
        "Start it with --gpus all or --nv. The host needs the NVIDIA container toolkit.",
        "container-without-gpu",
    ),
    "library-shadowed": Cause(
        "system",
        "Another copy of a CUDA or system library was loaded ahead of the environment's own.",
        "Unset LD_LIBRARY_PATH, or unload the CUDA and cuDNN modules.",
        "library-shadowed cudnn-mismatch",
    ),
    "glibc-too-old": Cause(
        "system", "A binary needs a newer glibc than the system has.", _CHECK, "glibc-too-old", "install"
    ),
    "libstdcxx-too-old": Cause(
        "system", "A binary needs a newer libstdc++ than the one that loads.", _CHECK, "libstdcxx-too-old", "import"
    ),
    "system-library-missing": Cause(
        "system",
        "A library of the operating system is not installed, or two copies of OpenMP clash.",
        "Install the package that has the library named in the error, and keep to one installer.",
        "library-missing",
    ),
    "shm-too-small": Cause(
        "system",
        "Shared memory ran out.",
        "Start the container with --shm-size=8g or --ipc=host, or use fewer workers.",
        "shm-too-small",
    ),
    "resource-limit": Cause(
        "system", "A limit on open files, locked memory or disk space was reached.", "Check `ulimit -a` and `df -h`."
    ),
    "fork-after-cuda": Cause(
        "system",
        "CUDA was used in a process forked after CUDA had started.",
        "Keep CUDA out of DataLoader workers, or use the 'spawn' start method.",
    ),
    "peer-to-peer": Cause(
        "system",
        "Direct copies between GPUs do not work, often because of the IOMMU or PCIe ACS.",
        "Try NCCL_P2P_DISABLE=1. `envdoctor check --deep` verifies those copies.",
    ),
    "network": Cause(
        "system",
        "The ranks could not reach each other.",
        "Run `envdoctor check --distributed` under the same launcher. Check MASTER_ADDR, MASTER_PORT and "
        "NCCL_SOCKET_IFNAME.",
    ),
    "rank-lost": Cause(
        "system",
        "Another rank died, hung or took another path, and this one waited for it.",
        "Read the other ranks' logs for an earlier error. `envdoctor check --distributed` tests the links.",
    ),
    "ranks-share-gpu": Cause(
        "system",
        "Two ranks were put on one GPU.",
        "Call torch.cuda.set_device(LOCAL_RANK), and start no more ranks than GPUs.",
    ),
    "cpu-too-old": Cause(
        "system",
        "A binary uses instructions that this CPU lacks.",
        "Build it on the oldest node that will run it, without -march=native.",
    ),
}
