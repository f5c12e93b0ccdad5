/* Makes each mistake that the simulation claims to catch, in a process of its own, and reports in
 * TAP whether it was caught. Tests on the simulation are worth no more than this shows. */
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX

#include <cuda_runtime.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
extern "C" {
#include <nccl.h>
}

enum { THREADS = 128, BYTES = THREADS * sizeof(int) };

static int *on_device()
{
    void *made = nullptr;
    cudaMalloc(&made, BYTES);
    return static_cast<int *>(made);
}

static void launch(void (*kernel)(int *), int *buffer)
{
    cudaLaunchConfig_t config = {};
    config.blockDim.x = THREADS;
    cudaLaunchKernelEx(&config, kernel, buffer);
}

static void expect_ones(const int *values)
{
    for (int i = 0; i < THREADS; i++) {
        if (values[i] != 1) {
            fputs("garbage\n", stderr);
            abort();
        }
    }
}

/* Runs a kernel that should write ones. */
template <void (*kernel)(int *)> static void run()
{
    int *buffer = on_device(), result[THREADS];
    launch(kernel, buffer);
    cudaMemcpy(result, buffer, BYTES, cudaMemcpyDefault);
    expect_ones(result);
}

/* ---- Kernels ------------------------------------------------------------------------------- */

/* Each thread reads what the thread `distance` away wrote. */
static __device__ void swap(int *out, unsigned distance, void (*between)())
{
    static __shared__ int values[THREADS];
    values[threadIdx.x] = 1;
    between();
    out[threadIdx.x] = values[threadIdx.x ^ distance];
}

static __global__ void with_syncthreads(int *out)
{
    swap(out, 32, __syncthreads);
}

static __global__ void with_syncwarp(int *out)
{
    swap(out, 1, [] { __syncwarp(); });
}

static __global__ void without_syncthreads(int *out)
{
    swap(out, 32, [] { __syncwarp(); });
}

static __global__ void without_syncwarp(int *out)
{
    swap(out, 1, [] {});
}

static __global__ void divergent_shuffle(int *out)
{
    out[threadIdx.x] = threadIdx.x == 5 ? 1 : __shfl_xor_sync(UINT32_MAX, 1, 1);
}

static __global__ void divergent_barrier(int *out)
{
    if (threadIdx.x < 32)
        __syncthreads();
    out[threadIdx.x] = 1;
}

static __global__ void overrun(int *out)
{
    out[threadIdx.x + 1] = 1;
}

static __global__ void misaligned(int *out)
{
    *reinterpret_cast<int *>(reinterpret_cast<char *>(out) + threadIdx.x) = 1;
}

/* ---- Host code ----------------------------------------------------------------------------- */

static void stale_shared_memory()
{
    run<with_syncthreads>();
    run<without_syncthreads>();
}

static void host_reads_device()
{
    expect_ones(on_device());
}

static void kernel_gets_pageable()
{
    int pageable[THREADS];
    launch(with_syncthreads, pageable);
}

static void kernel_gets_other_gpu()
{
    int *buffer = on_device();
    cudaSetDevice(1);
    launch(with_syncthreads, buffer);
}

static void no_wait()
{
    void *pinned = nullptr;
    cudaHostAlloc(&pinned, BYTES, cudaHostAllocDefault);
    launch(with_syncthreads, static_cast<int *>(pinned));
    expect_ones(static_cast<int *>(pinned));
}

static void send_device()
{
    MPI_Request request;
    PMPI_Isend(on_device(), BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
}

/* Both ranks in this process; each reduces to a root of its own choice. */
static void reduce_among(const int (&gpus)[2], const int (&roots)[2])
{
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t comms[2];
    for (int rank = 0; rank < 2; rank++) {
        cudaSetDevice(gpus[rank]);
        ncclCommInitRankConfig(&comms[rank], 2, id, rank, &config);
    }
    for (int step = 0; step < 4; step++) {
        int rank = step % 2;
        cudaSetDevice(gpus[rank]);
        if (step >= 2)
            ncclReduce(on_device(), on_device(), THREADS, ncclInt32, ncclSum, roots[rank],
                       comms[rank], nullptr);
        ncclResult_t state = ncclInProgress;
        while (state == ncclInProgress)
            ncclCommGetAsyncError(comms[rank], &state);
        if (state != ncclSuccess) {
            fputs(ncclGetLastError(comms[rank]), stderr);
            abort();
        }
    }
}

static void nccl_roots_agree()
{
    reduce_among({0, 1}, {1, 1});
    cudaStreamSynchronize(nullptr);
}

static void nccl_roots_differ()
{
    reduce_among({0, 1}, {0, 1});
    cudaStreamSynchronize(nullptr);
}

static void nccl_shares_gpu()
{
    reduce_among({0, 0}, {0, 0});
}

static void nccl_beside_nccl()
{
    reduce_among({0, 1}, {0, 0});
    reduce_among({0, 1}, {0, 0});
}

static void nccl_aborts_from(int gpu)
{
    ncclUniqueId id;
    ncclComm_t comm = nullptr;
    ncclGetUniqueId(&id);
    cudaSetDevice(1);
    ncclCommInitRank(&comm, 1, id, 0);
    cudaSetDevice(gpu);
    ncclCommAbort(comm);
}

static void query_beside_capture(cudaStreamCaptureMode mode)
{
    cudaStream_t captured = nullptr, other = nullptr;
    cudaGraph_t graph = nullptr;
    cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal);
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaStreamQuery(other);
    if (cudaError_t ended = cudaStreamEndCapture(captured, &graph)) {
        fputs(cudaGetErrorString(ended), stderr);
        abort();
    }
}

static void free_export(bool importer_closes)
{
    void *memory = nullptr;
    cudaIpcMemHandle_t handle;
    cudaMalloc(&memory, 1 << 16);
    cudaIpcGetMemHandle(&handle, memory);
    if (fork() == 0) {
        cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess);
        if (importer_closes)
            cudaIpcCloseMemHandle(memory);
        _exit(0);
    }
    wait(nullptr);
    cudaFree(memory);
}

static void nccl_beside_mpi()
{
    setenv("SIM_CUDA_AWARE", "1", 1);
    reduce_among({0, 1}, {0, 0});
    send_device();
}

/* ---- The table ----------------------------------------------------------------------------- */

struct trap {
    const char *name;
    void (*run)();
    int signal; /* 0 for the right code that a mistake is made from */
    const char *says;
};

static constexpr trap traps[] = {
    {"with __syncthreads", run<with_syncthreads>, 0, ""},
    {"without __syncthreads", stale_shared_memory, SIGABRT, "garbage"},
    {"with __syncwarp", run<with_syncwarp>, 0, ""},
    {"without __syncwarp", run<without_syncwarp>, SIGABRT, "garbage"},
    {"a divergent shuffle", run<divergent_shuffle>, SIGABRT, "lanes diverge"},
    {"a divergent barrier", run<divergent_barrier>, SIGABRT, "threads diverge"},
    {"a kernel overruns", run<overrun>, SIGSEGV, ""},
#ifdef __x86_64__
    {"a misaligned store", run<misaligned>, SIGILL, ""},
#else
    {"a misaligned store", run<misaligned>, SIGTRAP, ""},
#endif
    {"the host reads device memory", host_reads_device, SIGSEGV, ""},
    {"a kernel gets pageable memory", kernel_gets_pageable, SIGABRT, "not pinned"},
    {"a kernel gets another GPU's memory", kernel_gets_other_gpu, SIGABRT, "memory of GPU 0"},
    {"no wait for a kernel", no_wait, SIGABRT, "garbage"},
    {"a device-wide wait", [] { cudaDeviceSynchronize(); }, SIGABRT, "unrelated streams"},
    {"plain MPI gets device memory", send_device, SIGABRT, "not CUDA-aware"},
    {"NCCL ranks agree", nccl_roots_agree, 0, ""},
    {"NCCL ranks disagree", nccl_roots_differ, SIGABRT, "calls differ"},
    {"NCCL ranks share a GPU", nccl_shares_gpu, SIGABRT, "share a GPU"},
    {"NCCL beside CUDA-aware MPI", nccl_beside_mpi, SIGABRT, "can deadlock"},
    {"NCCL beside NCCL", nccl_beside_nccl, SIGABRT, "two NCCL communicators"},
    {"NCCL aborts on its own GPU", [] { nccl_aborts_from(1); }, 0, ""},
    {"NCCL aborts on another", [] { nccl_aborts_from(0); }, SIGABRT, "makes a context"},
    {"a relaxed query beside a capture", [] { query_beside_capture(cudaStreamCaptureModeRelaxed); },
     0, ""},
    {"a plain one", [] { query_beside_capture(cudaStreamCaptureModeGlobal); }, SIGABRT, "capture"},
    {"an export outlasts its import", [] { free_export(true); }, 0, ""},
    {"an import outlasts its export", [] { free_export(false); }, SIGABRT, "had it mapped"},
};

static bool ends_as_listed(const trap &t)
{
    int ends[2];
    fflush(stdout);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return false;
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        alarm(20);
        t.run();
        _exit(0);
    }
    close(ends[1]);
    int status = 0;
    waitpid(child, &status, 0);
    char said[512] = "";
    bool heard = read(ends[0], said, sizeof said - 1) >= 0 && strstr(said, t.says);
    close(ends[0]);
    return heard && (t.signal ? WIFSIGNALED(status) && WTERMSIG(status) == t.signal : !status);
}

int main()
{
    const rlimit none = {};
    setrlimit(RLIMIT_CORE, &none);
    int number = 0, failures = 0;
    for (const trap &t : traps) {
        bool passed = ends_as_listed(t);
        failures += !passed;
        printf("%s %d - %s\n", passed ? "ok" : "not ok", ++number, t.name);
    }
    return failures != 0;
}
