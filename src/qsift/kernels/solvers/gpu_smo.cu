// Sequential minimal optimisation, as smo.py describes it, with one thread block for each candidate.
//
// Thread t owns the rows t, t + THREADS, and so on. Their gradients stay in its registers, and no other thread touches
// their betas. A step needs two barriers: one to agree on each row of its pair.
//
// gpu_smo.py defines:
//   THREADS, ROWS_PER_THREAD  the block's shape. THREADS is a multiple of 32, and ROWS_PER_THREAD at most 32.
//   AMPLITUDES                if above 0, `points` holds states, amplitudes x rows for each candidate, and each thread
//                             keeps its rows' states in registers. If 0, it holds their overlaps, rows x rows.
//   COMPLEX                   the type of `points`: float2, or double2 for overlaps.
//   FLAT                      the least curvature, which stands for that along two equal states.

#define FOR_OWN_ROWS _Pragma("unroll") for (int k = 0, row = threadIdx.x; k < ROWS_PER_THREAD; ++k, row += THREADS)

constexpr int LANES = 32, WARPS = THREADS / LANES;
constexpr unsigned ALL_LANES = 0xffffffff;
// The merit of a row that cannot move in the direction looked for.
constexpr float BARRED = -1e30f;

// A row that may be one of the step's pair, with all that other threads need to know of it.
struct Choice {
    float merit, gradient, distance;
    int row;
    double room;  // How far its beta can move.
};

// Return the first lane of the warp that has the greatest merit.
__device__ int best_lane(float merit) {
    int key = __float_as_int(merit);
    key ^= (key >> 31) & 0x7fffffff;  // The integers are now in the order of the floats.
#if __CUDA_ARCH__ >= 800
    const int greatest = __reduce_max_sync(ALL_LANES, key);
#else
    int greatest = key;
    for (int gap = LANES / 2; gap; gap /= 2) greatest = max(greatest, __shfl_xor_sync(ALL_LANES, greatest, gap));
#endif
    return __ffs(__ballot_sync(ALL_LANES, key == greatest)) - 1;
}

// Return the best of the warps' choices.
__device__ Choice best_of(const Choice* of_warps) {
    return of_warps[best_lane(of_warps[threadIdx.x % LANES % WARPS].merit) % WARPS];
}

// Gives 1 - |<phi_other|phi_row>|^2 for a thread's own rows.
struct Distances {
    const COMPLEX* points;
    int rows;
#if AMPLITUDES
    float2 states[ROWS_PER_THREAD][AMPLITUDES];

    __device__ Distances(const COMPLEX* all, int rows) : points(all + size_t(blockIdx.x) * AMPLITUDES * rows), rows(rows) {
        FOR_OWN_ROWS {
#pragma unroll
            for (int a = 0; a < AMPLITUDES; ++a) states[k][a] = points[a * rows + min(row, rows - 1)];
        }
    }

    __device__ void from(int other, float* out) const {
        float real[ROWS_PER_THREAD] = {}, imag[ROWS_PER_THREAD] = {};
#pragma unroll
        for (int a = 0; a < AMPLITUDES; ++a) {
            const float2 bra = __ldg(points + a * rows + other);
            FOR_OWN_ROWS {
                real[k] = fmaf(bra.x, states[k][a].x, fmaf(bra.y, states[k][a].y, real[k]));
                imag[k] = fmaf(bra.x, states[k][a].y, fmaf(-bra.y, states[k][a].x, imag[k]));
            }
        }
        FOR_OWN_ROWS out[k] = 1 - real[k] * real[k] - imag[k] * imag[k];
    }
#else
    __device__ Distances(const COMPLEX* all, int rows) : points(all + size_t(blockIdx.x) * rows * rows), rows(rows) {}

    __device__ void from(int other, float* out) const {
        FOR_OWN_ROWS {
            const COMPLEX overlap = points[size_t(other) * rows + min(row, rows - 1)];
            out[k] = 1 - overlap.x * overlap.x - overlap.y * overlap.y;
        }
    }
#endif
};

// `bound` is y_t C_t. `betas`, which start at 0, and `gradients` are candidates x rows. The gradients of a candidate
// that does not converge are left as they were.
extern "C" __global__ void __launch_bounds__(THREADS) smo(
    const COMPLEX* points, const double* bound, int rows, float tolerance, int max_steps, double* betas, float* gradients
) {
    __shared__ Choice rising[WARPS], falling[WARPS];
    const int warp = threadIdx.x / LANES, lane = threadIdx.x % LANES;
    const Distances distances(points, rows);
    double* const beta = betas + size_t(blockIdx.x) * rows;
    float gradient[ROWS_PER_THREAD], from_i[ROWS_PER_THREAD], from_j[ROWS_PER_THREAD];
    unsigned can_rise = 0, can_fall = 0;  // Bit k is for the thread's row k.
    FOR_OWN_ROWS {
        const double limit = row < rows ? bound[row] : 0;
        gradient[k] = limit > 0 ? 1 : -1;
        can_rise |= unsigned(limit > 0) << k;
        can_fall |= unsigned(limit < 0) << k;
    }

    for (int step = 0; step < max_steps; ++step) {
        // Row i is the steepest that can rise.
        Choice own = {BARRED};
        FOR_OWN_ROWS if (can_rise >> k & 1 && gradient[k] > own.merit) own = {gradient[k], gradient[k], 0, row};
        own.room = own.merit > BARRED ? fmax(bound[own.row], 0.0) - beta[own.row] : 0;
        if (lane == best_lane(own.merit)) rising[warp] = own;
        __syncthreads();
        const Choice i = best_of(rising);

        // Row j can fall, and gains most beside it: (difference of gradients)^2 / curvature.
        distances.from(i.row, from_i);
        own = {BARRED};
        bool violates = false;
        FOR_OWN_ROWS {
            const float gap = can_fall >> k & 1 ? i.merit - gradient[k] : 0;
            const float gain = __fdividef(gap * gap, fmaxf(from_i[k], FLAT));
            if (gap > 0 && gain > own.merit) own = {gain, gradient[k], from_i[k], row};
            violates |= gap >= tolerance;
        }
        own.room = own.merit > BARRED ? beta[own.row] - fmin(bound[own.row], 0.0) : 0;
        if (lane == best_lane(own.merit)) falling[warp] = own;
        if (!__syncthreads_or(violates)) {
            FOR_OWN_ROWS if (row < rows) gradients[size_t(blockIdx.x) * rows + row] = gradient[k];
            return;
        }
        const Choice j = best_of(falling);

        distances.from(j.row, from_j);
        const double unbounded = __fdividef(i.gradient - j.gradient, fmaxf(2 * j.distance, FLAT));
        const double move = fmin(unbounded, fmin(i.room, j.room));
        FOR_OWN_ROWS gradient[k] = fmaf(from_i[k] - from_j[k], float(move), gradient[k]);
        if (i.row % THREADS == threadIdx.x) {
            const unsigned bit = 1u << i.row / THREADS;
            beta[i.row] = fmax(bound[i.row], 0.0) - (i.room - move);  // Exactly at its bound if it used all its room.
            can_fall |= bit;
            if (move == i.room) can_rise &= ~bit;
        }
        if (j.row % THREADS == threadIdx.x) {
            const unsigned bit = 1u << j.row / THREADS;
            beta[j.row] = fmin(bound[j.row], 0.0) + (j.room - move);
            can_rise |= bit;
            if (move == j.room) can_fall &= ~bit;
        }
    }
}
