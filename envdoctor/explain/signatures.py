"""What errors look like, and their causes, the likeliest first.

A phrase is matched word by word, ignoring case and punctuation other than `_`.
`*` stands for any text on the line, `^` and `$`
for its ends, and `|` separates alternatives. Where two signatures match one line, the earlier row wins.
"""

from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    ERROR = 0
    VAGUE = 1  # also follows from other errors, so any of those wins
    WARNING = 2  # a job can go on after it


class Signature(NamedTuple):
    phrases: str
    causes: str
    level: Level = Level.ERROR
    in_extension: str = ""  # the causes when the frames show a compiled extension
    library: str = ""  # it applies only when the frames or the line name one of these
    upstream: str | None = None


#: In place of a library's name: any installed package, and any that looks as if it had compiled parts.
INSTALLED, COMPILED = "installed", "compiled"
S, VAGUE, WARNING = Signature, Level.VAGUE, Level.WARNING

#: Packages with compiled kernels of their own, by the folder that their frames show.
EXTENSIONS = [
    "torch_cluster", "torch_scatter", "torch_sparse", "torch_spline_conv", "pyg_lib", "libpyg", "torchsparse",
    "spconv", "cumm", "pcdet", "pointnet2_ops", "pointnet2", "pointops", "pytorch3d", "mmcv", "mmdet3d",
    "torchvision", "torchaudio", "flash_attn", "flash_attn_2_cuda", "xformers", "MinkowskiEngine",
    "MinkowskiEngineBackend", "detectron2", "maskrcnn_benchmark", "apex", "deepspeed", "bitsandbytes", "dgl",
    "kaolin", "tinycudann", "nvdiffrast", "gsplat", "diff_gaussian_rasterization", "simple_knn", "nerfacc", "open3d",
    "vllm", "mamba_ssm", "causal_conv1d", "natten", "groundingdino", "MultiScaleDeformableAttention", "chamfer",
    "knn_cuda", "torch_points_kernels", "transformer_engine", "torchcodec", "torchtext", "cupy",
]  # fmt: skip

_EMPTY = (
    "Expected reduction dim * to have non-zero size | cannot perform reduction function * with no elements"
    " | Expected reduction dim to be specified for input.numel() == 0 | zero-size array to reduction operation"
    " | cannot reshape tensor of 0 elements | cannot perform reduction over * size 0"
)
_TORCH_API = (
    "module torch has no attribute | module torch.* has no attribute | cannot import name * from torch $"
    " | cannot import name * from torch. * | No module named torch.*"
)
_GRAPHS = "torch_geometric torch_scatter torch_sparse torch_cluster pyg_lib dgl"

SIGNATURES = (
    # The five failures that envdoctor was built for.
    S(
        "Trying to create tensor with negative dimension",
        "hidden-out-of-memory gpu-shared extension-missing-arch",
        library="torch_cluster pyg_lib",
        upstream="fps reads its output's length back from the GPU and does not check the copy "
        "(rusty1s/pytorch_cluster#125). Retrying, or more free memory, works around it.",
    ),
    S(
        _EMPTY,
        "coordinate-order sites-vanished empty-tensor extension-missing-arch",
        library="torchsparse",
        upstream="The layer that crashes is the one after the layer that emptied the tensor. 2.1 changed coordinates "
        "to (batch, x, y, z) (mit-han-lab/torchsparse#218).",
    ),
    S(
        _EMPTY,
        "frame-without-boxes empty-tensor",
        library="pcdet mmdet3d",
        upstream="Before 0.5.0, OpenPCDet looked for empty frames before its class and range filters "
        "(open-mmlab/OpenPCDet#330, fixed in 0e84f82).",
    ),
    S("Your points vanished here | N > 0 assert faild", "sites-vanished empty-tensor"),
    S(
        "pyg-lib * is required | requires pyg-lib | requires the pyg-lib | requires either the pyg-lib"
        " | requires torch-cluster | requires the torch-cluster | requires torch-sparse | requires either pyg-lib"
        " | requires torch-scatter | requires torch-spline-conv",
        "extension-missing",
        upstream="From 2.8, PyG ignores torch_cluster: its fps, knn and Node2Vec need pyg-lib 0.6 or later.",
    ),
    # Asserts in kernels, and their counterparts on the CPU.
    S(
        "t >= 0 && t < n_classes | cur_target >= 0 && cur_target < n_classes | IndexError: Target * is out of bounds"
        " | Class values must be smaller than num_classes | Class values must be non-negative",
        "label-out-of-range",
    ),
    S("index out of range in self", "index-out-of-range embedding-out-of-range", library=_GRAPHS),
    S("index out of range in self", "embedding-out-of-range index-out-of-range"),
    S(
        "srcIndex < srcSelectDimSize | vectorized gather kernel index out of bounds",
        "index-out-of-range embedding-out-of-range",
    ),
    S(
        "Assertion * index out of bounds | dstIndex < dstAddDimSize | Assertion * indexValue >= 0"
        " | Invalid index in scatter* | Invalid index in gather"
        " | Encountered an index error. Please ensure that all indices | Found indices in edge_index that are larger"
        " | Found negative indices in edge_index | Encountered a CUDA error. Please ensure that all indices"
        " | edge_index contains larger indices | edge_index contains negative indices"
        " | RuntimeError: index * is out of bounds for dimension | size is inconsistent with indices",
        "index-out-of-range",
    ),
    S("IndexError: index * is out of bounds for dimension * with size 0", "empty-tensor index-out-of-range"),
    S("IndexError: index * is out of bounds for dimension", "index-out-of-range"),
    S(
        "input_val >= zero && input_val <= one | target_val >= zero && target_val <= one"
        " | Assertion * input >= 0. && input <= 1 | all elements of * should be between 0 and 1"
        " | probability tensor contains either | invalid multinomial distribution"
        " | matrix contains invalid numeric entries | returned nan values in its | Input contains NaN"
        " | bboxes should have positive height and width | bounding boxes should have positive height and width"
        " | contain Inf/NaN | Loss became infinite or NaN | Loss is nan, stopping training"
        " | Expected parameter * to satisfy the constraint | found invalid values | contains non-finite values"
        " | contain nan or inf | contains nan or inf | is non-finite, so it cannot be clipped"
        " | input matrix contained non-finite | cannot convert float NaN to integer",
        "invalid-values",
    ),
    S(
        "device-side assert triggered | cudaErrorAssert | CUDA_ERROR_ASSERT",
        "index-out-of-range label-out-of-range embedding-out-of-range invalid-values",
        upstream="CUDA reports this late, so the line in the traceback is seldom the culprit. On the CPU, the same "
        "input gives a plain error.",
    ),
    S(
        f"{_EMPTY} | Expected more than 1 value per channel when training | selected index k out of range",
        "empty-tensor",
        in_extension="empty-tensor extension-missing-arch",
    ),
    S(
        "Expected edge_index to be of integer type | Expected edge_index to be two-dimensional"
        " | Expected edge_index to have size 2 | only supports integer tensors of shape"
        " | must be a contiguous tensor | must be contiguous | expected scalar type Int but found"
        " | Encountered tensor with size * in dimension * but expected size | is not sorted | must be a float tensor"
        " | must be an int tensor | must be a CUDA tensor | must be CUDA tensor | CPU not supported"
        " | expected scalar type * but found | RuntimeError: * not implemented for | Input mismatch"
        " | dtype == torch.int32 | only support int32 | Invalid feature size | coordinates must be"
        " | only support fp16 and bf16 data type | your out spatial shape * reach zero",
        "bad-tensor-layout",
        library=" ".join((*EXTENSIONS, "torch_geometric")),
    ),
    S(
        "Expected dtype int64 for index | tensors used as indices must be long"
        " | Expected tensor for argument * indices to have one of the following scalar types"
        " | expected scalar type Long but found | nll_loss* not implemented for | must be a contiguous tensor"
        " | multi-target not supported",
        "bad-tensor-layout",
    ),
    S("expected scalar type * but found * data_ptr", "bad-tensor-layout"),
    S("returned an invalid gradient at index * got [0", "empty-tensor"),
    S(
        "Function _Rasterize* returned an invalid gradient | GaussianRasterizationSettings* keyword argument"
        " | GaussianRasterizationSettings* missing * required",
        "extension-missing",
    ),
    S(
        "exceed int32 range | exceeds int32 range | more than INT_MAX elements"
        " | only supports * with less than INT_MAX | numeric_limits<int>::max() assert faild",
        "input-too-large",
    ),
    S("cannot reshape array of size", "damaged-data-file", library="pcdet mmdet3d"),
    S(
        "image file is truncated | BadZipFile | Ran out of input | truncated file: eof",
        "damaged-data-file",
        library=INSTALLED,
    ),
    S(
        "PytorchStreamReader failed | unexpected EOF, expected * more bytes | pickle data was truncated"
        " | UnpicklingError: invalid load key | storage has wrong size | Error while deserializing header",
        "damaged-data-file",
    ),
    S(
        "invalid configuration argument | canUse32BitIndexMath | input tensor must fit into 32-bit index math"
        " | numel: integer multiplication overflow",
        "empty-tensor input-too-large extension-kernel-bug",
    ),
    S(
        "Trying to create tensor with negative dimension | Storage size calculation overflowed",
        "size-from-data",
        in_extension="extension-missing-arch hidden-out-of-memory size-from-data",
    ),
    # Hardware.
    S(
        "uncorrectable ECC error | cudaErrorECCUncorrectable | CUDA_ERROR_ECC_UNCORRECTABLE"
        " | uncorrectable NVLink error | fallen off the bus | GPU is lost"
        " | Unable to determine the device handle for | GPU requires reset | hardware stack error"
        " | Invalid access of peer GPU memory over nvlink | NVRM: Xid * 79 | NVRM: Xid * 48 | NVRM: Xid * 94"
        " | NVRM: Xid * 95 | NVRM: Xid * 119 | NVRM: Xid * 74 | RmInitAdapter failed | NVRM: Xid * 63"
        " | NVRM: Xid * 64 | NVRM: Xid * 120 | infoROM is corrupted | Uncorrected ECC | double bit ECC error"
        " | GPU has been lost",
        "gpu-hardware",
    ),
    S(
        "only supports Ampere GPUs or newer | Bfloat16 is only supported on GPUs with"
        " | Current CUDA Device does not support bfloat16 | too old to be supported by the triton"
        " | requires .target sm_80 or higher | is only supported on CUDA devices with compute capability"
        " | requires device with capability | is not supported for the current GPU | CUBLAS_STATUS_ARCH_MISMATCH"
        " | CUDNN_STATUS_ARCH_MISMATCH | out of resource: shared memory | too many resources requested for launch"
        " | You need Ampere+ GPU | fp8e4nv * not supported",
        "gpu-too-old",
    ),
    S(
        "device(s) is/are busy or unavailable | devices are busy or unavailable | CUDA_ERROR_DEVICE_UNAVAILABLE"
        " | cudaErrorDevicesUnavailable | exclusive-thread device already in use",
        "gpu-taken gpu-shared driver-stuck",
    ),
    S("the launch timed out and was terminated | CUDA_ERROR_LAUNCH_TIMEOUT", "gpu-watchdog gpu-hardware"),
    # The driver.
    S(
        "driver/library version mismatch | unsupported display driver / cuda driver combination"
        " | CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | NVRM: API mismatch | kernel version * does not match DSO version",
        "driver-mismatch",
    ),
    S(
        "forward compatibility was attempted on non supported HW | CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
        "driver-compat driver-mismatch",
    ),
    S("system not yet initialized | CUDA_ERROR_SYSTEM_NOT_READY | cudaErrorSystemNotReady", "driver-not-ready"),
    S(
        "driver is a stub library | CUDA_ERROR_STUB_LIBRARY | cudaErrorStubLibrary"
        " | You should always run with libnvidia-ml.so that is installed",
        "driver-stub",
    ),
    S(
        "NVIDIA driver on your system is too old | API call is not supported in the installed CUDA driver"
        " | unsatisfied condition: cuda >= | undefined symbol: cuTensorMap* | undefined symbol: nvml*"
        " | device kernel image is invalid",
        "driver-too-old",
    ),
    S(
        "CUDA driver version is insufficient | cudaErrorInsufficientDriver",
        "driver-too-old driver-missing container-without-gpu",
    ),
    S(
        "PTX was compiled with an unsupported toolchain | cudaErrorUnsupportedPtxVersion"
        " | CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
        "driver-ptx-too-new",
    ),
    S(
        "Found no NVIDIA driver on your system | communicate with the NVIDIA driver"
        " | libcuda.so.1: cannot open shared object | libcuda.so: cannot open shared object"
        " | libnvidia-ml.so.1: cannot open shared object | nvml error: driver not loaded"
        " | NVML Shared Library Not Found | The NVIDIA Driver was not detected | PTX JIT compiler library not found"
        " | Module nvidia not found | nvidia-smi: command not found | Failed to initialize NVML: Driver Not Loaded"
        " | modprobe: ERROR: could not insert nvidia* | is not supported by the NVIDIA * driver",
        "driver-missing container-without-gpu",
    ),
    S(
        "could not select device driver | Failed to initialize NVML: Unknown Error"
        " | unknown or invalid runtime name: nvidia | GPU access blocked by the operating system"
        " | Failed to initialize NVML: Insufficient Permissions | nvidia-container-cli: mount error"
        " | failed to discover GPU vendor | unresolvable CDI devices",
        "container-without-gpu",
    ),
    S(
        "CUDA unknown error | cuInit * CUDA_ERROR_UNKNOWN | CUDA driver initialization failed"
        " | Error 304: OS call failed | Error 500: named symbol not found",
        "driver-stuck no-gpu-visible gpu-hardware",
    ),
    S(
        "Can't initialize NVML | NVML_SUCCESS == * nvmlInit*",
        "driver-mismatch driver-missing container-without-gpu",
        WARNING,
    ),
    S("MPS client failed to connect | Error 805 | Invalid generic resource (gres) specification", "no-gpu-visible"),
    S(
        "cuda runtime error (999) | cuda runtime error (30) | error=999 | Error 999 | cudaErrorUnknown",
        "driver-stuck gpu-hardware",
    ),
    S(
        "eglInitialize() failed | libEGL_nvidia* cannot open | libnvoptix* cannot open | libnvcuvid* cannot open"
        " | libnvidia-* cannot open",
        "driver-missing container-without-gpu",
    ),
    # Which GPUs the process sees.
    S("Cannot re-initialize CUDA in forked subprocess", "fork-after-cuda"),
    S("CUDA error: initialization error", "fork-after-cuda driver-stuck"),
    S(
        "invalid device ordinal | CUDA_ERROR_INVALID_DEVICE | device >= 0 && device < num_gpus"
        " | AssertionError: Invalid device id"
        " | Attempting to deserialize object on CUDA device * but torch.cuda.device_count | But your machine only has",
        "no-gpu-visible",
    ),
    S(
        "No CUDA GPUs are available | no CUDA-capable device is detected | CUDA_ERROR_NO_DEVICE | cudaErrorNoDevice"
        " | ProcessGroupNCCL is only supported with GPUs | No supported gpu backend found"
        " | deserialize object on a CUDA device but torch.cuda.is_available",
        "no-gpu-visible driver-missing container-without-gpu torch-cpu-only",
    ),
    # Code for the GPU.
    S(
        "Torch not compiled with CUDA enabled | PyTorch is not linked with support for cuda"
        " | torch._C has no attribute _cuda_* | Distributed package doesn't have NCCL built in"
        " | Cannot initialize CUDA without ATen_cuda library"
        " | Could not run aten::* with arguments from the CUDA backend",
        "torch-cpu-only",
    ),
    S(
        "Not compiled with CUDA support | Not compiled with GPU support | is not compiled with GPU"
        " | implementation for device * not found | compiled without GPU support"
        " | Could not run * with arguments from the CUDA backend | not implemented for CPU ONLY build"
        " | compiled with CPU_ONLY flag | Device API cuda is not enabled | Device API gpu is not enabled"
        " | wasn't build with CUDA support | only available in cuda version",
        "extension-cpu-only",
    ),
    S(
        "CUDA kernel failed * no kernel image | error in * no kernel image"
        " | CUDA kernel failed * invalid device function | error in * invalid device function"
        " | cudaCheckError() failed * no kernel image | cudaCheckError() failed * invalid device function"
        " | GPUassert: no kernel image",
        "extension-missing-arch",
    ),
    S(
        "no kernel image is available | cudaErrorNoKernelImageForDevice | CUDA_ERROR_NO_BINARY_FOR_GPU",
        "torch-missing-arch extension-missing-arch",
        in_extension="extension-missing-arch torch-missing-arch",
    ),
    S(
        "invalid device function | cudaErrorInvalidDeviceFunction | invalid device symbol",
        "extension-missing-arch extension-other-cuda torch-missing-arch",
    ),
    S(
        "is not compatible with the current PyTorch installation | PyTorch no longer supports this GPU"
        " | Minimum and Maximum cuda capability supported | which is of cuda capability"
        " | was built for * compute capabilit*",
        "torch-missing-arch",
        WARNING,
    ),
    S(
        "nvrtc: error: invalid value for --gpu-architecture | nvrtc: error: failed to open * builtins",
        "torch-missing-arch torch-damaged",
    ),
    S(
        "Could not find compatible * extension for compute capability | was not compiled for * sm_*"
        " | no * kernel* for * compute capability",
        "extension-missing-arch",
    ),
    # The loader.
    S(
        "torch_extensions * cannot open shared object",
        "extension-not-built build-failed",
        upstream="A build at run time failed earlier. Delete ~/.cache/torch_extensions, and read the first build's "
        "error.",
    ),
    S(
        "generic_type * is already defined | generic_type * referenced unknown base type",
        "extension-damaged extension-other-torch",
    ),
    S("The paging file is too small | failed to map segment from shared object", "host-out-of-memory"),
    S("version GLIBC_* not found", "glibc-too-old"),
    S(
        "version GLIBCXX_* not found | version CXXABI_* not found"
        " | undefined symbol: _ZSt28__throw_bad_array_new_length*",
        "libstdcxx-too-old",
    ),
    S(
        "undefined symbol: __nvJitLink* | cuDNN version incompatibility | undefined symbol: cublasLt*"
        " | symbol cublasLt* not defined | libcudnn* undefined symbol | libcublas* undefined symbol"
        " | version libcu* not defined in file | version libcu* not found | CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH"
        " | CUDNN_STATUS_VERSION_MISMATCH | CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED",
        "library-shadowed torch-damaged",
    ),
    S(
        "undefined symbol: iJIT_*",
        "torch-damaged",
        upstream="MKL 2024.1 dropped these symbols. Install 'mkl<2024.1', or a newer torch (pytorch/pytorch#123097).",
    ),
    S(
        "libtorch_* undefined symbol | torch/_C* undefined symbol | libc10* undefined symbol"
        " | libshm.so: undefined symbol",
        "torch-damaged library-shadowed",
    ),
    S("Failed to load image Python extension", "extension-other-torch", WARNING),
    S(
        "undefined symbol: _ZN*c10* | undefined symbol: _ZN*2at* | undefined symbol: _ZN*torch*"
        " | undefined symbol: _ZN*caffe2* | undefined symbol: _ZT*torch* | undefined symbol: _ZT*c10*"
        " | undefined symbol: THP* | Symbol not found: __ZN* | operator torchvision::nms does not exist"
        " | Couldn't load custom C++ ops | torchvision has no attribute extension"
        " | xFormers can't load C++/CUDA extensions | libtorch_cuda_c*.so: cannot open shared object"
        " | No such operator torch* | _OpNamespace * has no attribute | DLL load failed while importing _C"
        " | DLL load failed while importing _ext | Cannot find DGL C++",
        "extension-other-torch extension-other-cuda",
    ),
    S(
        "compiled with different CUDA versions | compiled with different CUDA major versions"
        " | undefined symbol: __cuda* | undefined symbol: cuda* | CUDA Setup failed despite"
        " | libc10_cuda.so: cannot open shared object | libtorch_cuda.so: cannot open shared object",
        "extension-other-cuda",
    ),
    S(
        "libcu*.so*: cannot open shared object | libnv*.so*: cannot open shared object"
        " | libnccl*: cannot open shared object | libmkl*: cannot open shared object"
        " | libcu* not found in the system path | Could not load library libcudnn* | Unable to load any of libcudnn*",
        "torch-damaged extension-other-cuda library-shadowed",
        in_extension="extension-other-cuda torch-damaged",
    ),
    S(
        "libc10.so: cannot open shared object | libtorch*.so: cannot open shared object",
        "extension-other-torch torch-damaged",
        upstream="An extension finds torch's libraries only if torch is imported first.",
    ),
    S(
        "file too short | invalid ELF header | ELF load command past end of file"
        " | generic_type * is already registered | Only a single TORCH_LIBRARY can be used",
        "extension-damaged torch-damaged",
    ),
    S(
        "ImportError: * cannot open shared object file | OSError: * cannot open shared object file"
        " | but found libiomp5* already initialized | is incompatible with libgomp*"
        " | cannot allocate memory in static TLS block | cannot enable executable stack",
        "system-library-missing",
    ),
    S("undefined symbol", "extension-other-torch library-shadowed", VAGUE),
    S(
        "No module named torch._C | Failed to load PyTorch C extensions"
        " | Error loading * torch* or one of its dependencies | partially initialized module torch has no",
        "torch-damaged",
    ),
    S("No module named torch $", "torch-missing"),
    S(
        "cannot import name _C | No module named *._C $ | No module named *._ext $ | No module named *_cuda $"
        " | name _C is not defined | Could not find module _*_cpu | Could not find module _version*"
        " | No module named torchsparse.backend | No module named pcdet.version | No module named *core_cc*"
        " | Failed to load custom C++ ops | No module named *_C $",
        "extension-not-built extension-other-torch",
    ),
    S(
        " | ".join(f"No module named {name} $" for name in EXTENSIONS)
        + " | MMCV==* is used but incompatible | module spconv has no attribute",
        "extension-missing",
    ),
    S(
        "The data object was created by an older version of PyG | _ext has no attribute | _C has no attribute"
        " | miss in module _ext",
        "extension-missing extension-not-built",
    ),
    S("An issue occurred while importing", "extension-other-torch extension-other-cuda", WARNING),
    S(
        "ImportError: cannot import name | ImportError: DLL load failed | incompatible function arguments",
        "extension-missing extension-damaged extension-other-torch",
        VAGUE,
        library=" ".join(EXTENSIONS),
    ),
    S(
        "cannot import name *_cuda | cannot import name *_ext",
        "extension-not-built extension-other-torch",
        library=COMPILED,
    ),
    S("module * has no attribute *_cuda", "extension-cpu-only", library=COMPILED),
    S("Could not find a version that satisfies the requirement *", "extension-missing", library=" ".join(EXTENSIONS)),
    # NumPy 2.
    S("RuntimeError: Numpy is not available | Could not infer dtype of numpy.*", "torch-numpy"),
    S(
        "numpy.core.multiarray failed to import | numpy.dtype size changed | numpy.ndarray size changed"
        " | module compiled against API version",
        "extension-numpy torch-numpy",
    ),
    S("compiled using NumPy 1.x cannot be run in | Failed to initialize NumPy", "torch-numpy extension-numpy", WARNING),
    S(
        "Attempted to read a PyTorch file with version | Dynamo is not supported on Python"
        " | we now require users to upgrade torch",
        "torch-too-old",
    ),
    S(
        _TORCH_API,
        "extension-other-torch torch-too-old",
        library="torchvision torchaudio torchtext xformers flash_attn",
    ),
    S(_TORCH_API, "torch-too-old torch-damaged", library=INSTALLED),
    S("Disabling PyTorch because PyTorch * is required", "torch-too-old", WARNING),
    S(
        "Could not find a version that satisfies the requirement torch $"
        " | Could not find a version that satisfies the requirement torch from"
        " | Could not find a version that satisfies the requirement torch 1"
        " | Could not find a version that satisfies the requirement torch 2"
        " | Cannot find a working triton installation | requires the PyTorch library but it was not found",
        "torch-missing torch-too-old",
    ),
    # Builds.
    S(
        "mismatches the version that was used to compile | does not match the version torch was compiled with"
        " | does not match the version used to compile Pytorch | is only supported on CUDA * and above"
        " | CUDA compiler and CUDA toolkit headers are incompatible | Unsupported .version * current version is",
        "nvcc-torch-mismatch",
    ),
    S(
        "unsupported GNU version | unsupported clang version | unsupported Microsoft Visual Studio version"
        " | greater than the maximum required version by CUDA | less than the minimum required version by CUDA"
        " | parameter packs not expanded with | or later compatible compiler is required | too old version of GCC"
        " | You need C++* to compile PyTorch | unrecognized command * option -std=*"
        " | Value c++* is not defined for option std | cannot execute cc1plus | error trying to exec cc1plus"
        " | Microsoft Visual C++ * is required | Failed to find C compiler | No working C++ compiler found"
        " | Cannot find compiler cl.exe | Command where cl returned | identifier _Float32 is undefined"
        " | command gcc failed: No such file | command g++ failed: No such file | Command which c++ returned"
        " | exception specification is incompatible with",
        "compiler-unsupported",
    ),
    S("Unsupported gpu architecture | Value sm_* is not defined for option gpu-name", "nvcc-unsupported-gpu"),
    S("Unknown CUDA arch | arch_list[-1] += +PTX", "arch-list"),
    S(
        "CUDA_HOME environment variable is not set | CUDA_HOME does not exist | nvcc was not found | nvcc: not found"
        " | nvcc: command not found | nvcc: No such file | No such file or directory: *nvcc"
        " | nvcc failed: No such file | cuda_runtime*.h: No such file | cuda.h: No such file"
        " | cusparse.h: No such file | cublas*.h: No such file | cusolver*.h: No such file | thrust/*: No such file"
        " | nv/target: No such file | crt/host_*: No such file | cannot find -lcud*"
        " | No CMAKE_CUDA_COMPILER could be found | cicc: not found | Could not find nvcc | libcuda.so cannot found",
        "toolkit-missing",
    ),
    S(
        "THC/*: No such file | TH/TH*: No such file | AT_CHECK was not declared | identifier AT_CHECK is undefined"
        " | THCState_* was not declared | identifier THC* is undefined | torch.utils.ffi is deprecated"
        " | error: * DeprecatedTypeProperties | namespace thrust has no member | No module named torch._six"
        " | ATen/*: No such file | Legacy autograd function with non-static forward"
        " | identifier FLT_MAX is undefined | error: * is not a member of at | error: * is not a member of c10"
        " | No module named torchvision.transforms.functional_tensor",
        "extension-source-too-old",
    ),
    S(
        "fatal error: * No such file or directory | fatal error: * file not found | Cannot open include file"
        " | Ninja is required to load C++ extensions | ld: cannot find -l*",
        "header-missing",
    ),
    S(
        "ptxas fatal | ptxas * error | cicc died | nvcc error | undefined reference to"
        " | is not a supported wheel on this platform",
        "build-failed nvcc-torch-mismatch",
        VAGUE,
    ),
    S(
        "Killed signal terminated program | internal compiler error: Killed | virtual memory exhausted",
        "host-out-of-memory",
    ),
    S(
        "Error compiling objects for extension | Error building extension | ninja: build stopped"
        " | nvcc failed with exit | nvcc fatal",
        "build-failed extension-source-too-old",
        VAGUE,
    ),
    # Memory.
    S(
        "ibv_reg_mr* failed | ibv_create_* failed | RLIMIT_MEMLOCK | can't start new thread | pthread_create failed"
        " | Thread creation failed",
        "resource-limit",
    ),
    S(
        "insufficient shared memory | killed by signal: Bus error | unable to write to file /torch_*"
        " | out of shared memory | Error while creating shared memory segment | failed to extend /dev/shm"
        " | unable to allocate shared memory",
        "shm-too-small",
    ),
    S(
        "DefaultCPUAllocator: can't allocate memory | DefaultCPUAllocator: not enough memory | oom-kill event*"
        " | Out of memory: Killed process | OOMKilled | task * Out Of Memory $ | Cannot allocate memory"
        " | Exceeded job memory limit | _ArrayMemoryError | killed by signal: Killed",
        "host-out-of-memory",
    ),
    S("CUDA error: out of memory | Error 2: out of memory | Cuda failure * out of memory", "gpu-shared out-of-memory"),
    S(
        "CUDA out of memory | OutOfMemoryError | CUDA_ERROR_OUT_OF_MEMORY | cudaErrorMemoryAllocation"
        " | GPUassert: out of memory | cuda runtime error * out of memory | cuda* out of memory"
        " | CUBLAS_STATUS_ALLOC_FAILED | CUDNN_STATUS_ALLOC_FAILED | CUSPARSE_STATUS_INSUFFICIENT_RESOURCES"
        " | cuda execution failed with error 2 $",
        "out-of-memory gpu-shared",
    ),
    S(
        "Too many open files | received 0 items of ancdata | No space left on device | Disk quota exceeded",
        "resource-limit",
        VAGUE,
    ),
    # Faults that a kernel leaves behind. CUDA reports them late.
    S(
        "illegal memory access | CUDA_ERROR_ILLEGAL_ADDRESS | cudaErrorIllegalAddress | misaligned address"
        " | cuda execution failed with error 700",
        "index-out-of-range extension-kernel-bug hidden-out-of-memory gpu-hardware",
        in_extension="extension-kernel-bug index-out-of-range hidden-out-of-memory extension-missing-arch",
    ),
    S(
        "unspecified launch failure | illegal instruction was encountered | CUDA error: unknown error"
        " | CUDA_ERROR_LAUNCH_FAILED",
        "gpu-hardware driver-stuck extension-kernel-bug index-out-of-range",
    ),
    S("cudaMalloc failed", "out-of-memory driver-stub gpu-shared", VAGUE),
    S(
        "CUBLAS_STATUS_NOT_INITIALIZED | CUDNN_STATUS_NOT_INITIALIZED | CUDNN_STATUS_INTERNAL_ERROR"
        " | Unable to find a valid cuDNN algorithm | CUSOLVER_STATUS_INTERNAL_ERROR | CUFFT_INTERNAL_ERROR"
        " | NVML_SUCCESS == r INTERNAL ASSERT FAILED",
        "hidden-out-of-memory gpu-shared index-out-of-range library-shadowed torch-missing-arch",
        VAGUE,
    ),
    S(
        "CUBLAS_STATUS_EXECUTION_FAILED | CUDNN_STATUS_EXECUTION_FAILED | CUDNN_STATUS_MAPPING_ERROR"
        " | CUBLAS_STATUS_INTERNAL_ERROR | CUSPARSE_STATUS_*",
        "torch-missing-arch index-out-of-range hidden-out-of-memory library-shadowed",
        VAGUE,
    ),
    S(
        "unable to find an engine to execute this computation | CUBLAS_STATUS_INVALID_VALUE"
        " | CUBLAS_STATUS_NOT_SUPPORTED",
        "library-shadowed hidden-out-of-memory gpu-too-old",
        VAGUE,
    ),
    S(
        "CUDNN_STATUS_NOT_SUPPORTED | CUDNN_STATUS_BAD_PARAM",
        "input-too-large bad-tensor-layout hidden-out-of-memory",
        VAGUE,
    ),
    # Several processes.
    S("Duplicate GPU detected", "ranks-share-gpu no-gpu-visible"),
    S(
        "peer access is not supported between these two devices | peer mapping resources exhausted"
        " | doesn't support faster communication broadband via P2P | IO_PAGE_FAULT",
        "peer-to-peer",
    ),
    S(
        "no socket interface found | NET/IB : Got completion * error | Unable to find address for"
        " | server socket has failed to listen",
        "network",
    ),
    S(
        "ncclSystemError | unhandled system error | ncclInternalError | Gloo connectFullMesh failed"
        " | client socket has timed out | DistStoreError | RendezvousConnectionError | RendezvousTimeoutError"
        " | Timed out initializing process group | NCCL WARN * connect* | NCCL WARN NET | NCCL WARN socket*"
        " | NCCL WARN Bootstrap | DistNetworkError | client socket has failed to connect"
        " | RuntimeError: Socket Timeout | EADDRINUSE | RuntimeError: Address already in use",
        "network shm-too-small rank-lost",
        VAGUE,
    ),
    S(
        "Watchdog caught collective operation timeout | ncclRemoteError | NCCL communicator was aborted"
        " | gloo* Connection closed by peer | gloo* Connection reset by peer",
        "rank-lost peer-to-peer network",
        VAGUE,
    ),
    S("ncclUnhandledCudaError | unhandled cuda error", "hidden-out-of-memory driver-too-old peer-to-peer", VAGUE),
    S("NCCL error | ncclInvalidUsage | NCCL failure", "network ranks-share-gpu shm-too-small", VAGUE),
    S(
        "RuntimeError: CUDA error | AcceleratorError: CUDA error | cuda runtime error | CUDA kernel failed"
        " | cuDNN error",
        "extension-kernel-bug index-out-of-range driver-stuck gpu-hardware",
        VAGUE,
    ),
    # Deaths with no message.
    S(
        "Floating point exception | Signal 8 (SIGFPE)",
        "extension-numpy empty-tensor",
        VAGUE,
        upstream="spconv and cumm from before NumPy 2 die this way on it (open-mmlab/OpenPCDet#1642).",
    ),
    S("Illegal instruction (core dumped) | Signal 4 (SIGILL)", "cpu-too-old", VAGUE),
    S("Bus error (core dumped) | Signal 7 (SIGBUS)", "shm-too-small extension-damaged", VAGUE),
    S(
        "Segmentation fault | Signal 11 (SIGSEGV) | terminated with signal SIGSEGV | free(): invalid pointer",
        "extension-other-torch extension-other-cuda index-out-of-range library-shadowed",
        VAGUE,
    ),
    S(
        "^ Killed $ | line * Killed | Signal 9 (SIGKILL) | exitcode: -9 | return code = -9 | exit code 137"
        " | died with Signals.SIGKILL | terminated with signal SIGKILL | std::bad_alloc | ^ MemoryError",
        "host-out-of-memory",
        VAGUE,
    ),
    S("DataLoader worker * exited unexpectedly", "host-out-of-memory shm-too-small", VAGUE),
)
