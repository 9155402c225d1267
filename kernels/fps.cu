// Farthest point sampling over a ragged batch of 3D clouds, one block a cloud. Reference: probes/ops/fps.py.

#define FPS_THREADS 128  // the block size; a power of two

KERNEL fps(const float* __restrict__ points, const i64* __restrict__ ptr, const i64* __restrict__ out_ptr,
           const i64* __restrict__ start, i64 clouds, float* nearest, i64* picked) {
    __shared__ float far_distance[FPS_THREADS];
    __shared__ i64 far_point[FPS_THREADS];
    const unsigned thread = threadIdx.x;

    for (i64 cloud = blockIdx.x; cloud < clouds; cloud += gridDim.x) {
        const i64 first = ptr[cloud], end = ptr[cloud + 1];
        for (i64 i = first + thread; i < end; i += FPS_THREADS) nearest[i] = FLOAT_MAX;

        i64 last = first + start[cloud];
        for (i64 slot = out_ptr[cloud]; slot < out_ptr[cloud + 1]; ++slot) {
            if (thread == 0) picked[slot] = last;

            float best = -1.0f;
            i64 best_point = end;
            for (i64 i = first + thread; i < end; i += FPS_THREADS) {
                float distance = 0.0f;
                for (int axis = 0; axis < 3; ++axis) {
                    const float gap = points[3 * i + axis] - points[3 * last + axis];
                    distance += gap * gap;
                }
                if (distance < nearest[i]) nearest[i] = distance;
                if (nearest[i] > best) {
                    best = nearest[i];
                    best_point = i;
                }
            }
            far_distance[thread] = best;
            far_point[thread] = best_point;
            __syncthreads();

            // Tree reduction to the farthest point. The lowest index wins a tie.
            for (unsigned half = FPS_THREADS / 2; half > 0; half /= 2) {
                if (thread < half) {
                    const float mine = far_distance[thread], theirs = far_distance[thread + half];
                    if (theirs > mine || (theirs == mine && far_point[thread + half] < far_point[thread])) {
                        far_distance[thread] = theirs;
                        far_point[thread] = far_point[thread + half];
                    }
                }
                __syncthreads();
            }
            last = far_point[0];
            __syncthreads();
        }
    }
}
