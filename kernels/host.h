// Lets a C++ compiler build the kernels for the CPU. Blocks run one after another. Within a block each thread is
// a fiber that runs up to its next barrier, so atomics need no lock and every run takes the same course.

#include <string.h>

#define __global__
#define __device__
#define __shared__ static

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

inline int __float_as_int(float value) { int bits; memcpy(&bits, &value, 4); return bits; }
inline float __int_as_float(int bits) { float value; memcpy(&value, &bits, 4); return value; }
template <class T> T atomicCAS(T* at, T expected, T value) { T old = *at; if (old == expected) *at = value; return old; }
template <class T> T atomicMin(T* at, T value) { T old = *at; if (value < old) *at = value; return old; }
template <class T> T atomicAdd(T* at, T value) { T old = *at; *at += value; return old; }

static unsigned fiber_count;
static bool waiting;  // the fiber that ran last stopped at a barrier
static void (*thread_body)(void*);
static void* thread_closure;

static void fiber_main() {
    thread_body(thread_closure);
    waiting = false;
}

static void make_fiber(unsigned thread) {
    prepare_fiber(thread);
    fiber_count = thread + 1;
}

// CUDA requires every thread of a block to reach a barrier, so the next thread is always there to take over.
inline void __syncthreads() {
    const unsigned me = threadIdx.x++;
    if (threadIdx.x == fiber_count && fiber_count < blockDim.x) make_fiber(threadIdx.x);
    waiting = true;
    switch_fiber(me, threadIdx.x < blockDim.x ? threadIdx.x : unsigned(SCHEDULER));
}

static void run_block() {
    make_fiber(0);
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x = waiting ? 0 : threadIdx.x + 1) {
        if (threadIdx.x < fiber_count) switch_fiber(SCHEDULER, threadIdx.x);
        else thread_body(thread_closure);  // thread 0 met no barrier, so the others need no fiber
    }
}

template <class... P, class... A>
static int run_kernel(void (*kernel)(P...), unsigned grid, unsigned block, A... arguments) {
    auto body = [&] { kernel(arguments...); };
    thread_closure = &body;
    thread_body = [](void* closure) { (*(decltype(body)*)closure)(); };
    gridDim.x = grid;
    blockDim.x = block;
    for (blockIdx.x = 0; blockIdx.x < grid; ++blockIdx.x) run_block();
    return 0;
}
