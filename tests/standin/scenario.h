// What the stand-in libcuda and NVML share: the scenario, and who is using each GPU.
//
// STANDIN holds words such as "gpus=8 fault@1=flip"; a key with @N is for one GPU, in NVML's numbering.
// STANDIN_STATE is a folder with a file "<gpu>.<pid>" for each context. It holds the bytes in use, and counts for as
// long as its owner keeps it locked. A file "<gpu>.tenant" stands for a process of somebody else.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <string>
#include <vector>

#include "system.h"

static const unsigned long long MIB = 1 << 20;

static std::string setting(const std::string& key, int gpu = -1, const char* fallback = "") {
    const std::string all = std::string(" ") + (getenv("STANDIN") ? getenv("STANDIN") : "") + " ";
    for (const std::string& prefix : {" " + key + "@" + std::to_string(gpu) + "=", " " + key + "="}) {
        size_t at = all.find(prefix);
        if (at != std::string::npos) return all.substr(at + prefix.size(), all.find(' ', at + 1) - at - prefix.size());
    }
    return fallback;
}

static long long number(const char* key, int gpu = -1, const char* fallback = "0") {
    return strtoll(setting(key, gpu, fallback).c_str(), nullptr, 0);
}

static int gpu_count() { return number("gpus", -1, "1"); }
static unsigned long long total_memory(int gpu) { return number("total", gpu, "81920") * MIB; }
static unsigned long long reserved_memory(int gpu) { return total_memory(gpu) / 160; }

// For a call that the scenario makes hang or crash, or gives an error code or a realistic wait.
static int disturb(const char* key, int gpu = -1) {
    const std::string how = setting(key, gpu, "0");
    while (how == "hang") sleep(1);
    if (how == "crash") abort();
    usleep(1000 * number((std::string(key) + "_ms").c_str(), gpu));
    return atoi(how.c_str());
}

static std::string state_file(const std::string& name) { return std::string(getenv("STANDIN_STATE")) + "/" + name; }

struct User { unsigned pid; unsigned long long bytes; };

static std::vector<User> users(int gpu) {
    std::vector<User> found;
    if (number("tenant", gpu)) found.push_back({1, number("tenant", gpu) * MIB});
    DIR* folder = opendir(getenv("STANDIN_STATE"));
    while (dirent* entry = readdir(folder)) {
        int owner;
        char who[32], text[32] = "";
        if (sscanf(entry->d_name, "%d.%31s", &owner, who) != 2 || owner != gpu) continue;
        const int file = open(state_file(entry->d_name).c_str(), O_RDONLY | O_CLOEXEC);
        if ((!strcmp(who, "tenant") || !lock(file, false)) && read(file, text, 31) > 0)
            found.push_back({atoi(who) ? (unsigned)atoi(who) : 1u, strtoull(text, nullptr, 10)});
        close(file);
    }
    closedir(folder);
    return found;
}

static unsigned long long free_memory(int gpu) {
    unsigned long long used = reserved_memory(gpu);
    for (const User& user : users(gpu)) used += user.bytes;
    return used < total_memory(gpu) ? total_memory(gpu) - used : 0;
}

static void uuid_bytes(int gpu, bool instance, unsigned char* bytes) {
    for (int i = 0; i < 16; ++i) bytes[i] = 0xc0 + i;
    bytes[0] = 0xa0 + gpu;
    bytes[15] = instance;
}
