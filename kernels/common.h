// Shared by every kernel. Nothing here or in the kernels includes a toolkit header, because NVRTC has none.

typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define FLOAT_MAX 3.402823466e+38f

#define GRID_STRIDE(i, count) \
    for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += (i64)gridDim.x * blockDim.x)
