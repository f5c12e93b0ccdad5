/* Linked between the library and its surroundings with ld's --wrap: makes any MPI CUDA-aware, or
 * strictly not so, and hides NCCL. Like a real CUDA-aware MPI this knows nothing of streams, and
 * owns a buffer from the start of a transfer to its end. */
#include "tests/sim/cuda/gpu.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name
WRAPPED(dlopen);
WRAPPED(PMPI_Isend);
WRAPPED(PMPI_Irecv);
WRAPPED(PMPI_Test);
WRAPPED(PMPI_Testsome);
__attribute__((visibility("default"))) int MPIX_Query_cuda_support(void);

typedef struct transfer {
    MPI_Request request;
    bool receives;
    unsigned char *device;
    size_t bytes;
    struct transfer *next;
    unsigned char host[];
} transfer;

static transfer *transfers;

void *__wrap_dlopen(const char *name, int flags)
{
    bool hidden = name && strstr(name, "libnccl") && sim_setting("SIM_NO_NCCL", 0);
    return __real_dlopen(hidden ? "/nonexistent/libnccl.so.2" : name, flags);
}

int MPIX_Query_cuda_support(void)
{
    return (int)sim_setting("SIM_CUDA_AWARE", 0);
}

/* NULL for host memory. */
static transfer *begin(const void *buffer, int count, MPI_Datatype type, bool receives)
{
    SIM_LOCKED;
    size_t bytes = (size_t)count;
    if (!bytes || sim_place(buffer, bytes) < 0)
        return NULL;
    if (!MPIX_Query_cuda_support())
        sim_die("device memory was given to an MPI that is not CUDA-aware");
    if (type != MPI_BYTE)
        sim_die("only MPI_BYTE is simulated for device memory");
    sim_traffic(sim_place(buffer, bytes), NULL, 1);
    sim_dawdle_if_slow("mpi");
    transfer *made = sim_zeroed(sizeof *made + bytes);
    *made = (transfer){MPI_REQUEST_NULL, receives, (unsigned char *)buffer, bytes, transfers};
    sim_memory_open(true);
    memcpy(made->host, buffer, bytes);
    if (receives)
        memset(made->device, POISON, bytes);
    sim_memory_open(false);
    return transfers = made;
}

static void end(MPI_Request request)
{
    transfer **link = &transfers;
    while (*link && (*link)->request != request)
        link = &(*link)->next;
    transfer *done = *link;
    if (!done)
        return;
    SIM_LOCKED;
    sim_memory_open(true);
    if (done->receives ? done->device[0] != POISON ||
                             memcmp(done->device, done->device + 1, done->bytes - 1) != 0
                       : memcmp(done->device, done->host, done->bytes) != 0)
        sim_die("the GPU wrote to a buffer while MPI was %s it",
                done->receives ? "filling" : "sending");
    if (done->receives)
        memcpy(done->device, done->host, done->bytes);
    sim_memory_open(false);
    sim_traffic(sim_place(done->device, done->bytes), NULL, -1);
    *link = done->next;
    free(done);
}

int __wrap_PMPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    transfer *made = begin(buffer, count, type, false);
    if (!made)
        return __real_PMPI_Isend(buffer, count, type, to, tag, comm, request);
    /* Synchronous, since sends that complete at once may all share one handle. */
    int code = PMPI_Issend(made->host, count, type, to, tag, comm, request);
    made->request = *request;
    return code;
}

int __wrap_PMPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                      MPI_Request *request)
{
    transfer *made = begin(buffer, count, type, true);
    int code = __real_PMPI_Irecv(made ? made->host : buffer, count, type, from, tag, comm, request);
    if (made)
        made->request = *request;
    return code;
}

int __wrap_PMPI_Test(MPI_Request *request, int *done, MPI_Status *status)
{
    MPI_Request before = *request;
    int code = __real_PMPI_Test(request, done, status);
    if (*request != before)
        end(before);
    return code;
}

int __wrap_PMPI_Testsome(int count, MPI_Request *requests, int *done, int *indices,
                         MPI_Status *statuses)
{
    size_t bytes = (size_t)count * sizeof(MPI_Request);
    MPI_Request *before = memcpy(sim_zeroed(bytes + 1), requests, bytes);
    int code = __real_PMPI_Testsome(count, requests, done, indices, statuses);
    for (int i = 0; i < count; i++)
        if (requests[i] != before[i])
            end(before[i]);
    free(before);
    return code;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
