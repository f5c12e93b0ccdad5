/* CUDA C++'s keywords, built-ins and launch, for a host compiler. */
#ifndef SIM_CUDA_RUNTIME_H
#define SIM_CUDA_RUNTIME_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus

#include <math.h>
#include <sim_kernel.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): CUDA's names */

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Blocks run one at a time, so `static __shared__` can be a static. The section is poisoned before
 * each block. */
#define __shared__ __attribute__((section("sim_shared")))
extern "C" char __start_sim_shared[] __attribute__((weak, visibility("hidden")));
extern "C" char __stop_sim_shared[] __attribute__((weak, visibility("hidden")));

template <class To, class From> static inline To sim_bits(From from)
{
    To to{};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

/* ---- Warps and blocks ---------------------------------------------------------------------- */

static inline unsigned sim_lane()
{
    return threadIdx.x % SIM_WARP;
}

/* A lane whose source is outside the warp keeps its own value. */
template <class T>
static inline T sim_shuffle(sim_meeting kind, unsigned mask, T value, unsigned source)
{
    return sim_bits<T>(
        sim_meet(kind, mask, sim_bits<uint64_t>(value), source < SIM_WARP ? source : sim_lane()));
}

template <class T> static inline T __shfl_sync(unsigned mask, T value, int source)
{
    return sim_shuffle(SIM_SHUFFLE, mask, value, (unsigned)source % SIM_WARP);
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int flipped)
{
    return sim_shuffle(SIM_SHUFFLE_XOR, mask, value, sim_lane() ^ (unsigned)flipped);
}

template <class T> static inline T __shfl_up_sync(unsigned mask, T value, unsigned distance)
{
    return sim_shuffle(SIM_SHUFFLE_UP, mask, value, sim_lane() - distance);
}

template <class T> static inline T __shfl_down_sync(unsigned mask, T value, unsigned distance)
{
    return sim_shuffle(SIM_SHUFFLE_DOWN, mask, value, sim_lane() + distance);
}

static inline unsigned __ballot_sync(unsigned mask, int vote)
{
    return (unsigned)sim_meet(SIM_BALLOT, mask, vote != 0, sim_lane());
}

static inline int __any_sync(unsigned mask, int vote)
{
    return __ballot_sync(mask, vote) != 0;
}

static inline void __syncwarp(unsigned mask = UINT32_MAX)
{
    sim_meet(SIM_SYNCWARP, mask, 0, sim_lane());
}

static inline void __syncthreads()
{
    sim_barrier();
}

/* A thread runs alone until it meets others, so any update is atomic. */
static inline unsigned atomicAdd(unsigned *to, unsigned added)
{
    return (*to += added) - added;
}

static inline unsigned atomicXor(unsigned *to, unsigned bits)
{
    return (*to ^= bits) ^ bits;
}

static inline unsigned atomicOr(unsigned *to, unsigned bits)
{
    unsigned old = *to;
    *to = old | bits;
    return old;
}

/* ---- Bits ---------------------------------------------------------------------------------- */

#define __popc __builtin_popcount
#define __float_as_uint sim_bits<unsigned, float>
#define __float_as_int sim_bits<int, float>
#define __uint_as_float sim_bits<float, unsigned>
#define __int_as_float sim_bits<float, int>
#define __double_as_longlong sim_bits<long long, double>
#define __longlong_as_double sim_bits<double, long long>

/* ---- Launching ----------------------------------------------------------------------------- */

struct dim3 {
    unsigned x = 1, y = 1, z = 1;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    cudaStream_t stream;
};

template <class Job>
static cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Job),
                                      const Job &job)
{
    if (config->gridDim.y * config->gridDim.z * config->blockDim.y * config->blockDim.z != 1)
        return cudaErrorInvalidConfiguration; /* only x is simulated */
    Job cleared = job;
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&cleared);
#endif
    auto call = [](void (*function)(), const void *arguments) {
        reinterpret_cast<void (*)(Job)>(function)(*static_cast<const Job *>(arguments));
    };
    size_t shared_bytes = (uintptr_t)__stop_sim_shared - (uintptr_t)__start_sim_shared;
    sim_kernel described = {call,
                            reinterpret_cast<void (*)()>(kernel),
                            __start_sim_shared,
                            shared_bytes,
                            config->gridDim.x,
                            config->blockDim.x};
    return sim_launch(&described, &cleared, sizeof cleared, config->stream);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif

#endif
