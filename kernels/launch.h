// Calls a kernel by name from host code, with its parameters as cuLaunchKernel takes them: an array of pointers.
// The includer defines run_kernel(kernel, grid, block, arguments...) for its kind of device.

#include <string.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

template <int... I> struct Indices {};
template <int N, int... I> struct Count : Count<N - 1, N - 1, I...> {};
template <int... I> struct Count<0, I...> : Indices<I...> {};

template <class... A, int... I>
static int unpack(void (*kernel)(A...), unsigned grid, unsigned block, void** params, Indices<I...>) {
    return run_kernel(kernel, grid, block, *(A*)params[I]...);
}

template <class... A>
static int unpack(void (*kernel)(A...), unsigned grid, unsigned block, void** params) {
    return unpack(kernel, grid, block, params, Count<sizeof...(A)>());
}

// Returns 0, a CUDA runtime error, or -1 for an unknown name. probes/sources.py defines EACH_KERNEL.
extern "C" EXPORTED int envdoctor_launch(const char* name, unsigned grid, unsigned block, void** params) {
#define LAUNCH(kernel) if (!strcmp(name, #kernel)) return unpack(kernel, grid, block, params);
    EACH_KERNEL(LAUNCH)
    return -1;
}
