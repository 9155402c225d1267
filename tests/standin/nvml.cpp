// A stand-in for libnvidia-ml.so.1. "lacks=memory,processes,health" makes it as poor as on WSL2 or a Jetson.

#define NVML_LIB_EXPORT
#include <nvml.h>

#include "scenario.h"

struct nvmlDevice_st { int gpu; bool instance; };
static bool started;

#define STARTED if (!started) return NVML_ERROR_UNINITIALIZED
#define DEVICE(topic) STARTED; const int gpu = device->gpu; \
    if (setting("lacks", gpu).find(topic) != std::string::npos) return NVML_ERROR_NOT_SUPPORTED
// Under MIG, only an instance may be asked about memory and processes.
#define TENANCY(topic) DEVICE(topic); if (number("mig", gpu) && !device->instance) return NVML_ERROR_NO_PERMISSION

nvmlReturn_t nvmlInitWithFlags(unsigned) {
    const int code = disturb("nvml");
    started = !code;
    return (nvmlReturn_t)code;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
    STARTED;
    snprintf(version, size, "%s", setting("driver", -1, "620.10").c_str());
    return NVML_SUCCESS;
}

const char* nvmlErrorString(nvmlReturn_t) { return "Stand-in error"; }
nvmlReturn_t nvmlDeviceGetCount(unsigned* count) { STARTED; *count = gpu_count(); return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
    STARTED;
    // "handle" is the error for this call, where it is not the usual one. "denied" is a GPU outside the job's cgroup.
    if (number("handle", index)) return (nvmlReturn_t)number("handle", index);
    if (number("lost", index)) return NVML_ERROR_GPU_IS_LOST;
    if (number("denied", index)) return NVML_ERROR_NO_PERMISSION;
    *device = new nvmlDevice_st{(int)index, false};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) { DEVICE("name"); snprintf(name, size, number("garbled", gpu) ? "\xf8\x95" : "Stand-in GPU"); return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned) {
    DEVICE("uuid");
    unsigned char bytes[16];
    uuid_bytes(gpu, device->instance, bytes);
    if (!number("integrated", gpu)) text += sprintf(text, device->instance ? "MIG-" : "GPU-");  // a Jetson has no prefix
    for (int i = 0; i < 16; ++i) text += sprintf(text, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", bytes[i]);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
    DEVICE("capability");
    *major = number("sm", gpu, "90") / 10;
    *minor = number("sm", gpu, "90") % 10;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) { DEVICE("pci"); *pci = {}; pci->bus = 0x10 + gpu; return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
    TENANCY("memory");
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = total_memory(gpu);
    memory->reserved = reserved_memory(gpu);
    memory->free = free_memory(gpu);
    memory->used = memory->total - memory->free - memory->reserved;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* processes) {
    TENANCY("processes");
    const std::vector<User> found = number("hidden", gpu) ? std::vector<User>() : users(gpu);  // as in a container
    const unsigned room = *count;
    *count = found.size();
    if (room < found.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (const User& user : found) *processes++ = {user.pid, number("wddm", gpu) ? (unsigned long long)NVML_VALUE_NOT_AVAILABLE : user.bytes};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t device, nvmlEnableState_t* on) { DEVICE("health"); *on = (nvmlEnableState_t)number("display", gpu); return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetDriverModel(nvmlDevice_t device, nvmlDriverModel_t* model, nvmlDriverModel_t* pending) { DEVICE("model"); *model = *pending = number("wddm", gpu) ? NVML_DRIVER_WDDM : NVML_DRIVER_WDM; return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* mode, unsigned* pending) { DEVICE("health"); *mode = *pending = number("mig", gpu); return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) { DEVICE("health"); *count = 7; return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* instance) {
    DEVICE("health");
    if (index != 2) return NVML_ERROR_NOT_FOUND;
    *instance = new nvmlDevice_st{gpu, true};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long* count) {
    DEVICE("health");
    // Every card has a history. Only fresh, uncorrected errors come from the scenario.
    *count = type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counter == NVML_VOLATILE_ECC ? number("ecc", gpu) : 17;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected, unsigned* pending, unsigned* failed) {
    DEVICE("health");
    if (number("mig", gpu)) return NVML_ERROR_NOT_SUPPORTED;
    *corrected = *uncorrected = 3;
    *pending = number("remap_pending", gpu);
    *failed = number("remap_failed", gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* reasons) {
    DEVICE("health");
    static int calls;
    *reasons = calls++ && number("flicker", gpu) ? 0 : number("clocks", gpu, "0x5");  // idle, and the power cap
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* values) {
    DEVICE("health");
    for (nvmlFieldValue_t* field = values; field < values + count; ++field) {
        const bool known = field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION && !setting("recovery", gpu).empty();
        field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->value.uiVal = known ? number("recovery", gpu) : 1;  // junk, unless the entry says otherwise
    }
    return NVML_SUCCESS;
}
