// A strict stand-in for libcuda.so.1. cuda.h gives each function its versioned name and checks its signature.
// A launch runs the host build of the real kernel, from the library that STANDIN_KERNELS names.

#include <cuda.h>
#include <elf.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "scenario.h"

struct CUctx_st { int gpu, file = -1; unsigned long long used = 0; CUresult sticky = CUDA_SUCCESS; };
struct CUmod_st { CUctx_st* context; std::string image; std::set<std::string> loaded; };
struct CUfunc_st { CUctx_st* context; std::string name; };
struct CUstream_st { CUctx_st* context; };
struct Block { size_t size; CUctx_st* context; };

static pid_t started_by;  // CUDA does not survive a fork
static std::vector<int> visible;
static std::map<int, CUctx_st> contexts;
static std::map<CUdeviceptr, Block> blocks;
static thread_local CUctx_st* current;

#define STARTED if (started_by != getpid()) return CUDA_ERROR_NOT_INITIALIZED
#define DEVICE(d) STARTED; if (d < 0 || d >= (int)visible.size()) return CUDA_ERROR_INVALID_DEVICE; const int gpu = visible[d]
#define CONTEXT STARTED; if (!current) return CUDA_ERROR_INVALID_CONTEXT; if (current->sticky) return current->sticky; \
    const int gpu = current->gpu; const std::string fault = setting("fault", gpu)

static bool owned(CUdeviceptr address, size_t size, CUctx_st* context) {
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return false;
    --after;
    return after->second.context == context && address + size <= after->first + after->second.size;
}

static void account(CUctx_st* context, long long bytes) {
    context->used += bytes;
    char text[32];
    if (lseek(context->file, 0, SEEK_SET) || write(context->file, text, sprintf(text, "%020llu", context->used)) < 0) abort();
    FILE* log = fopen(state_file("usage.log").c_str(), "a");
    fprintf(log, "%d %llu\n", context->gpu, context->used);
    fclose(log);
}

CUresult cuDriverGetVersion(int* version) { *version = number("cuda", -1, "13050"); return CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult code, const char** name) {
#define NAME(error) case error: *name = #error; return CUDA_SUCCESS;
    switch (code) {
        NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_OUT_OF_MEMORY) NAME(CUDA_ERROR_NOT_INITIALIZED)
        NAME(CUDA_ERROR_DEVICE_UNAVAILABLE) NAME(CUDA_ERROR_NO_DEVICE) NAME(CUDA_ERROR_INVALID_DEVICE)
        NAME(CUDA_ERROR_INVALID_CONTEXT) NAME(CUDA_ERROR_NO_BINARY_FOR_GPU) NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
        NAME(CUDA_ERROR_SYSTEM_NOT_READY) NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH) NAME(CUDA_ERROR_UNKNOWN)
        NAME(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE) NAME(CUDA_ERROR_INVALID_HANDLE) NAME(CUDA_ERROR_NOT_FOUND)
        default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuInit(unsigned flags) {
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (started_by) return started_by == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
    if (int code = disturb("init")) return (CUresult)code;
    std::vector<int> order;  // "reverse" numbers them against NVML, as fastest-first can
    for (int gpu = 0; gpu < gpu_count(); ++gpu)
        if (!number("lost", gpu) && !number("denied", gpu)) order.insert(number("reverse") ? order.begin() : order.end(), gpu);
    visible = order;
    if (const char* list = getenv("CUDA_VISIBLE_DEVICES")) {
        visible.clear();
        std::stringstream entries(list);
        for (std::string entry; getline(entries, entry, ',') && isdigit(entry[0]) && stoul(entry) < order.size();) {
            if (count(visible.begin(), visible.end(), order[stoi(entry)])) return CUDA_ERROR_INVALID_DEVICE;
            visible.push_back(order[stoi(entry)]);
        }
    }
    if (visible.empty()) return CUDA_ERROR_NO_DEVICE;
    started_by = getpid();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { STARTED; *count = visible.size(); return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { DEVICE(ordinal); *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice d) { DEVICE(d); *bytes = total_memory(gpu); return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice d) { DEVICE(d); snprintf(name, size, "Stand-in GPU"); return CUDA_SUCCESS; }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice d, CUdevice peer) { DEVICE(d); *can = d != peer; return CUDA_SUCCESS; }

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice d) {
    DEVICE(d);
    uuid_bytes(gpu, number("mig", gpu), (unsigned char*)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice d) {
    DEVICE(d);
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = number("sm", gpu, "90") / 10; break;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = number("sm", gpu, "90") % 10; break;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: *value = number("mode", gpu); break;
        case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = number("integrated", gpu); break;
        case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES: *value = number("coherent", gpu); break;
        default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice d) {
    DEVICE(d);
    if (!contexts.count(gpu)) {
        if (int code = disturb("context", gpu)) return (CUresult)code;
        if (number("mode", gpu) == CU_COMPUTEMODE_PROHIBITED) return CUDA_ERROR_UNKNOWN;
        // With "mps", the tenant is the MPS server. It alone holds the GPU, and its clients work through it.
        const bool taken = !users(gpu).empty() && !number("mps", gpu);
        if (number("mode", gpu) == CU_COMPUTEMODE_EXCLUSIVE_PROCESS && taken) return CUDA_ERROR_DEVICE_UNAVAILABLE;
        const unsigned long long cost = total_memory(gpu) / 160;
        if (free_memory(gpu) < cost) return CUDA_ERROR_OUT_OF_MEMORY;
        contexts[gpu].gpu = gpu;
        const std::string name = std::to_string(gpu) + "." + std::to_string(getpid());
        contexts[gpu].file = open(state_file(name).c_str(), O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
        lock(contexts[gpu].file, true);
        account(&contexts[gpu], cost);
    }
    *context = &contexts[gpu];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { STARTED; current = context; return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { CONTEXT; return CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) { CONTEXT; return peer == current || flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned) { CONTEXT; *stream = new CUstream_st{current}; return CUDA_SUCCESS; }
CUresult cuMemGetInfo(size_t* free, size_t* total) { CONTEXT; *free = free_memory(gpu); *total = total_memory(gpu); return CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
    CONTEXT;
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    const size_t pages = (size + 2 * MIB - 1) / (2 * MIB) * 2 * MIB;
    if (fault == "oom" || pages > free_memory(gpu)) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = (CUdeviceptr)malloc(size);
    blocks[*address] = {size, current};
    account(current, pages);
    if (size > 32 * MIB && fault == "newcomer") {  // somebody arrives as soon as the squeeze begins
        FILE* file = fopen(state_file(std::to_string(gpu) + ".tenant").c_str(), "w");
        fprintf(file, "%llu", 200 * MIB);
        fclose(file);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    CONTEXT;
    if (!blocks.count(address)) return CUDA_ERROR_INVALID_VALUE;
    account(blocks[address].context, -(long long)((blocks[address].size + 2 * MIB - 1) / (2 * MIB) * 2 * MIB));
    blocks.erase(address);
    free((void*)address);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
    CONTEXT;
    if (!owned(to, size, current)) return CUDA_ERROR_INVALID_VALUE;
    memcpy((void*)to, from, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
    CONTEXT;
    if (!owned(from, size, current)) return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, (void*)from, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext receiver, CUdeviceptr from, CUcontext sender, size_t size) {
    CONTEXT;
    if (!owned(to, size, receiver) || !owned(from, size, sender)) return CUDA_ERROR_INVALID_VALUE;
    if (setting("fault", receiver->gpu) != "iommu") memcpy((void*)to, (void*)from, size);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    CONTEXT;
    const int sm = number("sm", gpu, "90");
    const Elf64_Ehdr* elf = (const Elf64_Ehdr*)image;
    size_t size;
    if (!memcmp(image, ELFMAG, SELFMAG)) {
        const int built = (elf->e_ident[EI_ABIVERSION] >= 8 ? elf->e_flags >> 8 : elf->e_flags) & 0xff;
        if (elf->e_machine != EM_CUDA) return CUDA_ERROR_INVALID_IMAGE;
        if (built / 10 != sm / 10 || built > sm) return CUDA_ERROR_NO_BINARY_FOR_GPU;
        size = elf->e_shoff;
    } else {
        const char* target = strstr((const char*)image, ".target sm_");
        if (!target || atoi(target + 11) > sm) return CUDA_ERROR_INVALID_PTX;
        size = strlen((const char*)image);
    }
    if (fault == "noimage") return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = new CUmod_st{current, std::string((const char*)image, size)};
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    CONTEXT;
    if (module->image.find(name) == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    // Lazy loading, the default since CUDA 12.2: the first look-up of a kernel loads it, which takes memory.
    if (!module->loaded.count(name) && free_memory(gpu) < 2 * MIB) return CUDA_ERROR_OUT_OF_MEMORY;
    module->loaded.insert(name);
    *function = new CUfunc_st{module->context, name};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned grid_y, unsigned grid_z, unsigned block, unsigned block_y,
                        unsigned block_z, unsigned, CUstream stream, void** params, void** extra) {
    CONTEXT;
    if (function->context != current || (stream && stream->context != current)) return CUDA_ERROR_INVALID_HANDLE;
    if (!grid || !block || block > 1024 || grid_y * grid_z * block_y * block_z != 1 || extra) return CUDA_ERROR_INVALID_VALUE;
    const char* kernels = getenv("STANDIN_KERNELS");
    static const auto launch = (int (*)(const char*, unsigned, unsigned, void**))function_in(kernels, "envdoctor_launch");
    static const auto signature = (const char* (*)(const char*))function_in(kernels, "standin_signature");

    const std::string& name = function->name;
    unsigned char* output = nullptr;  // the last pointer
    for (const char* kind = signature(name.c_str()), *first = kind; *kind; ++kind) {
        if (*kind != 'p') continue;
        output = *(unsigned char**)params[kind - first];
        if (!owned((CUdeviceptr)output, 0, current)) current->sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    const bool afflicted = name.find(setting("kernel", gpu)) == 0;
    const std::string now = afflicted ? fault : "";
    if (afflicted) disturb("launch", gpu);
    if (now == "sticky") current->sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (current->sticky || now == "noop") return CUDA_SUCCESS;  // a launch is asynchronous

    static unsigned answers;
    const bool memory = name.find("memory") == 0, last = name == "random_walk" || name == "scatter_finish" || name == "fps";
    // One thread walks the memory in order, which a CPU does many times faster.
    launch(name.c_str(), memory ? 1 : grid, memory ? 1 : block, params);
    if (last && (now == "flip" || (now == "flaky" && ++answers % 40 == 0) || (now == "sidestream" && stream))) output[0] ^= 1;
    if (last && now == "stray") output[-1] = 0;
    if (last && now == "partial") memset(output, 0xa5, 8);
    if (name == "memory_fill" && now == "weakcell") output[4096] ^= 4;
    return CUDA_SUCCESS;
}
