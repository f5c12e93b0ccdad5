/* What differs between the builds of a kernel source, apart from the lanes themselves.
 *
 * A team works on one group: it is a thread block of several warps on CUDA, and on a CPU one
 * thread that stands for one warp. Kernel sources are C11 that is also valid C++. */
#ifndef HVD_LANES_TARGET_H
#define HVD_LANES_TARGET_H

#include <float.h>
#include <hvd/job.h>
#include <string.h>

#define UNROLLED _Pragma("GCC unroll 8")
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#define RARELY(condition) __builtin_expect(!!(condition), 0)

#if defined(__CUDACC__) || defined(BUILD_CUDA)

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define TARGET_CUDA
#define TARGET_NAME(name) name##_cuda
#define INLINE static __device__ __forceinline__
#define APART INLINE
#define BUSY_LOOP INLINE
#define CONSTANT static __constant__ const
#define TEAM_SHARED static __shared__
#define UNALIGNED
#define INDEPENDENT
#ifdef __CUDACC__
#undef UNROLLED
#define UNROLLED _Pragma("unroll")
#undef NOT_UNROLLED
#define NOT_UNROLLED _Pragma("unroll 1")
#endif

enum { TEAM_THREADS = 512, TEAM_WARPS = TEAM_THREADS / 32 };

/* On an H200 a third team is worth the registers that it costs: it encodes a quarter faster.
 * A source whose kernel would then spill defines NEEDS_REGISTERS ahead of its includes, or
 * NEEDS_ALL_REGISTERS for a single team. */
#ifdef NEEDS_ALL_REGISTERS
#define TEAMS_PER_PROCESSOR 1
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1200 && \
    !defined(NEEDS_REGISTERS)
#define TEAMS_PER_PROCESSOR 3
#else
#define TEAMS_PER_PROCESSOR 2
#endif

INLINE unsigned team_thread(void)
{
    return threadIdx.x;
}

INLINE void team_sync(void)
{
    __syncthreads();
}

/* Asks for 512 bytes, which may lie past the end of the buffer. */
INLINE void prefetch_block(const char *start)
{
#ifdef __CUDACC__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(start + threadIdx.x % 32 * 16));
#else
    (void)start;
#endif
}

template <class Argument>
static int launch_teams(void (*entry)(Argument), size_t teams, const Argument &argument,
                        void *stream)
{
    cudaLaunchConfig_t launch = {};
    launch.gridDim.x = teams ? (unsigned)teams : 1;
    launch.gridDim.y = launch.gridDim.z = launch.blockDim.y = launch.blockDim.z = 1;
    launch.blockDim.x = TEAM_THREADS;
    launch.stream = (cudaStream_t)stream;
    return cudaLaunchKernelEx(&launch, entry, argument);
}

/* As many jobs as fit a kernel's arguments. Each gets as many teams as the largest needs. */
template <class Job> struct job_batch {
    enum { ROOM = 4000 / sizeof(Job) < 32 ? 4000 / sizeof(Job) : 32 };
    unsigned teams_each;
    Job jobs[ROOM];
};

template <class Job, class Teams>
static int launch_chain(void (*entry)(job_batch<Job>), Teams teams, const Job *job, void *stream)
{
    int error = 0;
    while (job && !error) {
        job_batch<Job> batch = {1, {}};
        size_t count = 0;
        for (; job && count < job_batch<Job>::ROOM; job = job->next) {
            (batch.jobs[count++] = *job).next = NULL; /* it means nothing on the GPU */
            batch.teams_each = teams(job) > batch.teams_each ? teams(job) : batch.teams_each;
        }
        error = launch_teams(entry, count * batch.teams_each, batch, stream);
    }
    return error;
}

#define KERNEL_ENTRY static __global__ void __launch_bounds__(TEAM_THREADS, TEAMS_PER_PROCESSOR)

/* Defines the kernel `name`, in which a team runs body(job, index) for each index below `teams`.
 * An empty job still launches, which is how the kernel gets loaded ahead of its first use. */
#define DEFINE_KERNEL(name, job_type, body, teams)                      \
    KERNEL_ENTRY name##_entry(const __grid_constant__ job_type job)     \
    {                                                                   \
        if (blockIdx.x < (teams)(&job))                                 \
            body(&job, blockIdx.x);                                     \
    }                                                                   \
    extern "C" int TARGET_NAME(name)(const job_type *job, void *stream) \
    {                                                                   \
        return launch_teams(name##_entry, (teams)(job), *job, stream);  \
    }

/* The same for a job that is chained to others by `next`. They share launches. */
#define DEFINE_CHAINED_KERNEL(name, job_type, body, teams)                       \
    KERNEL_ENTRY name##_entry(const __grid_constant__ job_batch<job_type> batch) \
    {                                                                            \
        const job_type *job = &batch.jobs[blockIdx.x / batch.teams_each];        \
        if (blockIdx.x % batch.teams_each < (teams)(job))                        \
            body(job, blockIdx.x % batch.teams_each);                            \
    }                                                                            \
    extern "C" int TARGET_NAME(name)(const job_type *job, void *stream)          \
    {                                                                            \
        return launch_chain(name##_entry, teams, job, stream);                   \
    }

#else

#if defined(BUILD_AVX2)
#define TARGET_NAME(name) name##_avx2
#elif defined(BUILD_AVX512)
#define TARGET_NAME(name) name##_avx512
#elif defined(BUILD_NEON)
#define TARGET_NAME(name) name##_neon
#else
#define TARGET_NAME(name) name##_scalar
#define TARGET_SCALAR /* this build of a source also holds what is not a kernel */
#endif

#ifdef TARGET_SCALAR
/* Inlining everything would take ten times as long to compile. */
#define INLINE static __attribute__((unused))
#else
#define INLINE EVERYWHERE
#endif
/* For a long loop, or long code that few calls need. On a CPU it is compiled once and not inlined,
 * which keeps the build fast and leaves the registers to the common case. */
#define APART static __attribute__((noinline, unused))
/* The same for a loop that most values go through. Even plain C inlines what that calls. */
#define BUSY_LOOP APART __attribute__((flatten))
#define CONSTANT static const
#define TEAM_SHARED _Alignas(64)
#define UNALIGNED __attribute__((aligned(1), may_alias))
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

enum { TEAM_THREADS = 1, TEAM_WARPS = 1 };

INLINE unsigned team_thread(void)
{
    return 0;
}

INLINE void team_sync(void)
{
}

INLINE void prefetch_block(const char *start)
{
    UNROLLED
    for (size_t line = 0; line < 8; line++)
        __builtin_prefetch(start + 64 * line);
}

#define DEFINE_HOST_KERNEL(name, job_type, body, teams, following)     \
    int TARGET_NAME(name)(const job_type *job, void *stream);          \
    int TARGET_NAME(name)(const job_type *job, void *stream)           \
    {                                                                  \
        (void)stream;                                                  \
        for (; job; job = (following)) {                               \
            const job_type copy = *job; /* which no store can alias */ \
            for (size_t index = 0; index < (teams)(&copy); index++)    \
                body(&copy, index);                                    \
        }                                                              \
        return 0;                                                      \
    }
#define DEFINE_KERNEL(name, job_type, body, teams) \
    DEFINE_HOST_KERNEL(name, job_type, body, teams, NULL)
#define DEFINE_CHAINED_KERNEL(name, job_type, body, teams) \
    DEFINE_HOST_KERNEL(name, job_type, body, teams, job->next)

/* The builds of kernel `name`, as a table by lane set. Those left out of the library are NULL. */
#define DECLARE_KERNELS(type, name)                                                           \
    __attribute__((weak, visibility("hidden"))) type name##_avx2, name##_avx512, name##_neon, \
        name##_cuda
#define KERNELS(name)                                                       \
    {                                                                       \
        name##_scalar, name##_avx2, name##_avx512, name##_neon, name##_cuda \
    }

#endif

#ifdef __CUDACC__

/* Through a shuffle, the compiler knows that all lanes have the same. */
INLINE unsigned team_warp(void)
{
    return __shfl_sync(0xffffffffU, team_thread() / 32, 0);
}

/* Keeps an address in a register, where ptxas would work it out again for every block. */
#define PIN_ADDRESS(pointer)                                                                 \
    do {                                                                                     \
        (pointer) =                                                                          \
            (__typeof__(pointer))__shfl_sync(0xffffffffU, (unsigned long long)(pointer), 0); \
        __builtin_assume(__isGlobal(pointer));                                               \
    } while (0)

#else

INLINE unsigned team_warp(void)
{
    return team_thread() / 32;
}

#define PIN_ADDRESS(pointer) (void)0

#endif

/* Callers' buffers need no alignment on the host. */
typedef float UNALIGNED any_float;
typedef double UNALIGNED any_double;
typedef uint16_t UNALIGNED any_u16;
typedef uint32_t UNALIGNED any_u32;
typedef uint64_t UNALIGNED any_u64;

/* With three teams there are no registers for what would stay alive around a large loop. */
#if defined(__CUDACC__) && TEAMS_PER_PROCESSOR == 3
#define UNROLLED_IF_CRAMPED UNROLLED
#else
#define UNROLLED_IF_CRAMPED NOT_UNROLLED
#endif

#endif
