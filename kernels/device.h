// Launches a kernel as a torch extension does: through the CUDA runtime, on torch's current stream.

#include <c10/cuda/CUDAStream.h>

template <class... P, class... A>
static int run_kernel(void (*kernel)(P...), unsigned grid, unsigned block, A... arguments) {
    kernel<<<grid, block, 0, c10::cuda::getCurrentCUDAStream()>>>(arguments...);
    return cudaGetLastError();
}
