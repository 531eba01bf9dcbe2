// Enough of CUDA to run the solver's source without a GPU. Each thread of a block is a coroutine. They take turns, and
// each runs until it exchanges a value with the others, so all exchanges are barriers here.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

using std::max;
using std::min;
struct float2 { float x, y; };
struct double2 { double x, y; };
static struct { unsigned x; } threadIdx, blockIdx;
static ucontext_t scheduler, threads[THREADS];
static int offered[2][THREADS], exchanges[THREADS];

// Return every thread's value. Two buffers take turns, so that no thread overwrites what another has yet to read.
static const int* exchange(int value) {
    int* values = offered[exchanges[threadIdx.x]++ % 2];
    values[threadIdx.x] = value;
    swapcontext(&threads[threadIdx.x], &scheduler);
    return values;
}

static int __shfl_xor_sync(unsigned, int value, int gap) { return exchange(value)[threadIdx.x ^ gap]; }

static unsigned __ballot_sync(unsigned, bool vote) {
    const int* votes = exchange(vote) + threadIdx.x / 32 * 32;
    unsigned bits = 0;
    for (int lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane]) << lane;
    return bits;
}

static bool __syncthreads_or(bool vote) {
    const int* votes = exchange(vote);
    return std::count(votes, votes + THREADS, 1);
}

static int __float_as_int(float value) {
    int bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

#define __device__
#define __global__
#define __shared__ static
#define __launch_bounds__(threads)
#define __syncthreads() exchange(0)
#define __ffs __builtin_ffs
#define __ldg(pointer) (*(pointer))
#define __fdividef(a, b) ((a) / (b))
#include "solver.cu"

static std::function<void()> work;
static int running;

static void run_thread() {
    work();
    --running;
}

extern "C" void launch(int blocks, COMPLEX* points, double* bound, int rows, float tolerance, int steps, double* betas, float* gradients) {
    constexpr size_t STACK_BYTES = 1 << 16;
    std::vector<char> stacks(THREADS * STACK_BYTES);
    work = [&] { smo(points, bound, rows, tolerance, steps, betas, gradients); };
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        for (int thread = 0; thread < THREADS; ++thread) {
            getcontext(&threads[thread]);
            threads[thread].uc_stack = {&stacks[thread * STACK_BYTES], 0, STACK_BYTES};
            threads[thread].uc_link = &scheduler;
            makecontext(&threads[thread], run_thread, 0);
        }
        for (running = THREADS; running;)
            for (threadIdx.x = 0; threadIdx.x < THREADS; ++threadIdx.x) swapcontext(&scheduler, &threads[threadIdx.x]);
    }
}
