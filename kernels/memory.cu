// The memory test of --deep. Driven by probes/stress/squeeze.py.

// Each word depends on its own address, so two addresses that alias one cell are caught as well as a stuck bit.
__device__ inline u64 pattern(const u64* word, u64 salt) { return ((u64)word * 0x9e3779b97f4a7c15ull) ^ salt; }

KERNEL memory_fill(u64* words, i64 count, u64 salt) {
    GRID_STRIDE(i, count) words[i] = pattern(words + i, salt);
}

// tally[0] counts the words checked, so a launch that does nothing cannot pass. tally[1] counts the wrong ones.
KERNEL memory_verify(const u64* words, i64 count, u64 salt, u64* tally) {
    u64 checked = 0, wrong = 0;
    GRID_STRIDE(i, count) {
        checked += 1;
        wrong += words[i] != pattern(words + i, salt);
    }
    if (checked) atomicAdd(tally, checked);
    if (wrong) atomicAdd(tally + 1, wrong);
}
