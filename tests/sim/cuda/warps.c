/* Runs a grid, with a fiber per thread, in the least helpful order that CUDA allows: a lane runs
 * alone until it must meet others, a warp runs alone until __syncthreads, and which lane, warp or
 * block goes first changes at random. So code that lacks a barrier reads stale data. */
#include "tests/sim/cuda/fiber.h"
#include "tests/sim/cuda/gpu.h"

#include <sim_kernel.h>
#include <string.h>

sim_index threadIdx, blockIdx, blockDim, gridDim;

typedef struct arrival {
    uint64_t value, answer;
    uint64_t purpose; /* kind and mask, in which lanes must agree */
    unsigned source;
} arrival;

static const sim_kernel *running;
static const void *running_arguments;
static fiber scheduler, threads[SIM_MAX_THREADS];
static unsigned exited;

/* The warp that is running; the masks have a bit per lane. */
static struct {
    unsigned first_thread;
    bool backward;
    uint32_t ready, meeting;
    arrival lanes[SIM_WARP];
} warp;

static fiber *pick(void)
{
    if (!warp.ready)
        return &scheduler;
    int lane = warp.backward ? SIM_WARP - 1 - __builtin_clz(warp.ready) : __builtin_ctz(warp.ready);
    threadIdx.x = warp.first_thread + (unsigned)lane;
    return &threads[threadIdx.x];
}

static void suspend(void)
{
    fiber *self = &threads[threadIdx.x];
    warp.ready &= ~(1U << threadIdx.x % SIM_WARP);
    fiber_switch(self, pick());
}

static void answer(sim_meeting kind, uint32_t mask, uint64_t purpose)
{
    uint32_t ballot = 0;
    for (uint32_t left = kind == SIM_BALLOT ? mask : 0; left; left &= left - 1)
        ballot |= warp.lanes[__builtin_ctz(left)].value ? left & -left : 0;
    for (uint32_t left = mask; left; left &= left - 1) {
        arrival *lane = &warp.lanes[__builtin_ctz(left)];
        if (lane->purpose != purpose)
            sim_die("lanes diverge: they meet in different warp functions, or with other masks");
        if (!(mask >> lane->source & 1))
            sim_die("a shuffle reads lane %u, which is not in its mask", lane->source);
        lane->answer = kind == SIM_BALLOT ? ballot : warp.lanes[lane->source].value;
    }
    warp.meeting &= ~mask;
    warp.ready |= mask;
}

uint64_t sim_meet(sim_meeting kind, uint32_t mask, uint64_t value, unsigned source)
{
    unsigned lane = threadIdx.x % SIM_WARP;
    if (!(mask >> lane & 1))
        sim_die("lane %u calls a warp function with a mask that leaves it out", lane);
    arrival *mine = &warp.lanes[lane];
    *mine = (arrival){.value = value, .purpose = (uint64_t)kind << 32 | mask, .source = source};
    warp.meeting |= 1U << lane;
    if ((warp.meeting & mask) == mask)
        answer(kind, mask, mine->purpose);
    else
        suspend();
    return mine->answer;
}

void sim_barrier(void)
{
    suspend();
}

static void run_thread(void)
{
    running->call(running->function, running_arguments);
    exited++;
    suspend();
}

static void run_warp(unsigned index)
{
    warp.first_thread = index * SIM_WARP;
    unsigned lanes = blockDim.x - warp.first_thread;
    warp.ready = lanes >= SIM_WARP ? UINT32_MAX : (1U << lanes) - 1;
    warp.backward = sim_random(2);
    fiber_switch(&scheduler, pick());
    if (warp.meeting)
        sim_die("lanes diverge: %#x wait in a warp function that others never reach", warp.meeting);
}

static void in_some_order(unsigned count, void (*run)(unsigned index))
{
    unsigned start = sim_random(count);
    bool backward = sim_random(2);
    for (unsigned i = 0; i < count; i++)
        run((start + (backward ? count - i : i)) % count);
}

static void run_block(unsigned index)
{
    blockIdx.x = index;
    if (running->shared_bytes)
        memset(running->shared, POISON, running->shared_bytes);
    for (unsigned i = 0; i < blockDim.x; i++)
        fiber_prepare(&threads[i], run_thread);
    for (exited = 0; !exited;)
        in_some_order((blockDim.x + SIM_WARP - 1) / SIM_WARP, run_warp);
    if (exited != blockDim.x)
        sim_die("threads diverge: %u have returned while others wait in __syncthreads", exited);
}

void sim_run_grid(const sim_kernel *kernel, const void *arguments)
{
    running = kernel;
    running_arguments = arguments;
    gridDim.x = kernel->blocks;
    blockDim.x = kernel->threads;
    in_some_order(kernel->blocks, run_block);
}
