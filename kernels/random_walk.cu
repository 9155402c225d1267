// Uniform random walks on a CSR graph, one thread a walker. Reference: probes/ops/random_walk.py.

// A counter-based generator: a draw depends on its position alone, so every device takes the same walk.
__device__ inline unsigned draw(i64 seed, i64 counter) {
    unsigned x = (unsigned)(seed + counter);
    x = (x ^ (x >> 16)) * 0x21f0aaadu;
    x = (x ^ (x >> 15)) * 0x735a2d97u;
    return x ^ (x >> 15);
}

KERNEL random_walk(const i64* __restrict__ rowptr, const i64* __restrict__ col, const i64* __restrict__ start,
                   i64 walkers, i64 length, i64 seed, i64* __restrict__ walks) {
    GRID_STRIDE(walker, walkers) {
        i64* path = walks + walker * (length + 1);
        i64 node = start[walker];
        path[0] = node;
        for (i64 step = 0; step < length; ++step) {
            const i64 first = rowptr[node];
            const i64 degree = rowptr[node + 1] - first;
            if (degree > 0) node = col[first + draw(seed, walker * length + step) % degree];
            path[step + 1] = node;
        }
    }
}
