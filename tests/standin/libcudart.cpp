// A stand-in for the part of the CUDA runtime that keeps each thread's last error.

static thread_local int last_error = 0;

extern "C" {
// Stands for a launch that fails with this code, or succeeds with 0.
void standinLaunch(int code) {
    if (code) last_error = code;
}
int cudaPeekAtLastError() { return last_error; }
int cudaGetLastError() {
    int code = last_error;
    last_error = 0;
    return code;
}
const char* cudaGetErrorString(int code) {
    return code == 209 ? "no kernel image is available for execution on the device" : "another error";
}
}
