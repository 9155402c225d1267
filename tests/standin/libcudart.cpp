// A stand-in for the part of the CUDA runtime that keeps each thread's last error.

static thread_local int pending = 0;

extern "C" {
// Stands for a launch that fails with this code, or succeeds with 0.
void standinLaunch(int code) {
    if (code) pending = code;
}
int cudaPeekAtLastError() { return pending; }
int cudaGetLastError() {
    int code = pending;
    pending = 0;
    return code;
}
const char* cudaGetErrorString(int code) {
    return code == 209 ? "no kernel image is available for execution on the device" : "another error";
}
}
