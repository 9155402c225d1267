// What the stand-ins ask of the system. MinGW builds them for Windows, as nvcuda.dll and nvml.dll.

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>

#define O_CLOEXEC O_NOINHERIT

// A lock on Windows also keeps readers out, so it is on a byte far past the text.
static bool lock(int file, bool exclusive) {
    OVERLAPPED at = {};
    at.Offset = 1 << 20;
    return LockFileEx((HANDLE)_get_osfhandle(file), exclusive ? LOCKFILE_EXCLUSIVE_LOCK : LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &at);
}
static void* function_in(const char* library, const char* name) { return (void*)GetProcAddress(LoadLibraryA(library), name); }

#else

#include <dlfcn.h>
#include <sys/file.h>

static bool lock(int file, bool exclusive) { return !flock(file, exclusive ? LOCK_EX : LOCK_SH | LOCK_NB); }
static void* function_in(const char* library, const char* name) { return dlsym(dlopen(library, RTLD_NOW), name); }

#endif
