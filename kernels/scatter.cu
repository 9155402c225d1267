// Scatter max and min, with the position of each winner. Reference: probes/ops/scatter.py.
// Four launches: clear, reduce, locate, finish. An empty segment gets the value 0 and the position `count`.

template <bool MAX>
__device__ inline bool beats(float challenger, float holder) {
    return MAX ? challenger > holder : challenger < holder;
}

// CUDA has no atomic max or min for floats, so extensions build one from compare-and-swap.
template <bool MAX>
__device__ inline void reduce(const float* src, const i64* index, i64 count, float* values) {
    GRID_STRIDE(i, count) {
        int* slot = (int*)(values + index[i]);
        int seen = __float_as_int(MAX ? -FLOAT_MAX : FLOAT_MAX);
        while (beats<MAX>(src[i], __int_as_float(seen))) {
            const int found = atomicCAS(slot, seen, __float_as_int(src[i]));
            if (found == seen) break;
            seen = found;
        }
    }
}

KERNEL scatter_clear(i64 count, i64 segments, i64 sign, float* values, i64* arg) {
    GRID_STRIDE(segment, segments) {
        values[segment] = sign > 0 ? -FLOAT_MAX : FLOAT_MAX;
        arg[segment] = count;
    }
}

KERNEL scatter_max(const float* src, const i64* index, i64 count, float* values) {
    reduce<true>(src, index, count, values);
}

KERNEL scatter_min(const float* src, const i64* index, i64 count, float* values) {
    reduce<false>(src, index, count, values);
}

// The lowest position wins a tie, whatever order the threads run in.
KERNEL scatter_locate(const float* src, const i64* index, i64 count, const float* values, i64* arg) {
    GRID_STRIDE(i, count) {
        if (src[i] == values[index[i]]) atomicMin((u64*)(arg + index[i]), (u64)i);
    }
}

KERNEL scatter_finish(i64 count, i64 segments, const i64* arg, float* values) {
    GRID_STRIDE(segment, segments) {
        if (arg[segment] == count) values[segment] = 0.0f;
    }
}
