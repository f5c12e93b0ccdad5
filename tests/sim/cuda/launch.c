/* Checks a kernel's launch and queues it. */
#include "tests/sim/cuda/gpu.h"

#include <sim_kernel.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct launch {
    work work;
    sim_kernel kernel;
    max_align_t arguments[];
} launch;

/* Whatever in the arguments is a valid address here is taken for a pointer that the kernel will
 * follow. Sizes, seeds and floats lie outside the range in which Linux maps anything. */
static void check_pointers(const char *arguments, size_t bytes)
{
    for (size_t at = 0; at + sizeof(char *) <= bytes; at += sizeof(char *)) {
        char *word;
        memcpy(&word, arguments + at, sizeof word);
        if ((uintptr_t)word <= UINT32_MAX)
            continue;
        unsigned char resident;
        if (sim_place(word, 0) != PAGEABLE ||
            mincore(word - (uintptr_t)word % (size_t)sysconf(_SC_PAGESIZE), 1, &resident) == 0)
            sim_reach(sim_device(), word, 0, "a kernel");
    }
}

static bool run_launch(work *queued)
{
    launch *self = (launch *)queued;
    if (sim_fails("running kernel"))
        sim_crash();
    else
        sim_run_grid(&self->kernel, self->arguments);
    return true;
}

cudaError_t sim_launch(const sim_kernel *kernel, const void *arguments, size_t bytes,
                       cudaStream_t handle)
{
    SIM_CALL("cudaLaunchKernelEx");
    if (!kernel->blocks || kernel->blocks > INT32_MAX || !kernel->threads ||
        kernel->threads > SIM_MAX_THREADS)
        return sim_error(cudaErrorInvalidConfiguration);
    cudaStream_t stream = sim_stream(handle);
    if (sim_stream_device(stream) != sim_device())
        return sim_error(cudaErrorInvalidResourceHandle);
    check_pointers(arguments, bytes);

    launch *added = sim_zeroed(sizeof *added + bytes);
    *added = (launch){.work.run = run_launch, .kernel = *kernel};
    memcpy(added->arguments, arguments, bytes);
    sim_queue(stream, &added->work);
    return cudaSuccess;
}
