#include "contender.h"

#include "../common/job.h"
#include "../common/types.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

static const memory *staged_from;
static void *staging;

static MPI_Datatype mpi_type(hvd_type type)
{
    switch (type) {
    case HVD_FLOAT32: return MPI_FLOAT;
    case HVD_FLOAT64: return MPI_DOUBLE;
    case HVD_INT8: return MPI_INT8_T;
    case HVD_INT16: return MPI_INT16_T;
    case HVD_INT32: return MPI_INT32_T;
    case HVD_INT64: return MPI_INT64_T;
    case HVD_UINT8: return MPI_UINT8_T;
    case HVD_UINT16: return MPI_UINT16_T;
    case HVD_UINT32: return MPI_UINT32_T;
    case HVD_UINT64: return MPI_UINT64_T;
    case HVD_BOOL: return MPI_C_BOOL;
    default: return MPI_DATATYPE_NULL;
    }
}

static MPI_Op mpi_op(const call *wanted)
{
    bool logical = wanted->type == HVD_BOOL;
    switch (wanted->op) {
    case HVD_MIN: return logical ? MPI_LAND : MPI_MIN;
    case HVD_MAX: return logical ? MPI_LOR : MPI_MAX;
    case HVD_PRODUCT: return logical ? MPI_LAND : MPI_PROD;
    default: return logical ? MPI_LOR : MPI_SUM;
    }
}

static const char *mpi_cannot(const call *wanted)
{
    if (timed != ALLREDUCE && wanted->count > INT_MAX)
        return "MPI's counts are int";
    return mpi_type(wanted->type) == MPI_DATATYPE_NULL ? "MPI has no 16-bit floats" : NULL;
}

/* In pieces, because MPI's counts are int. */
static void run_allreduce(const call *wanted)
{
    size_t done = 0;
    do {
        size_t count = wanted->count - done < INT_MAX ? wanted->count - done : INT_MAX;
        size_t offset = done * types[wanted->type].size;
        const void *input = (const char *)wanted->input + offset;
        MPI_Allreduce(wanted->input == wanted->output ? MPI_IN_PLACE : input,
                      (char *)wanted->output + offset, (int)count, mpi_type(wanted->type),
                      mpi_op(wanted), job_group());
        done += count;
    } while (done < wanted->count);
}

static void run_direct(const contender *self, const call *wanted)
{
    (void)self;
    MPI_Datatype type = mpi_type(wanted->type);
    size_t size = types[wanted->type].size;
    int each = (int)share_count(wanted);
    bool in_place = wanted->input == wanted->output, is_root = hvd_rank() == wanted->root;
    const void *input = in_place ? MPI_IN_PLACE : wanted->input;
    void *output = wanted->output;
    if (timed == ALLREDUCE) {
        run_allreduce(wanted);
    } else if (timed == REDUCE) {
        MPI_Reduce(is_root ? input : wanted->input, is_root ? output : NULL, (int)wanted->count,
                   type, mpi_op(wanted), wanted->root, job_group());
    } else if (timed == BROADCAST) {
        MPI_Bcast(is_root ? (void *)wanted->input : output, (int)wanted->count, type, wanted->root,
                  job_group());
        if (is_root && !in_place)
            copy_now(wanted->place, output, input, wanted->count * size);
    } else if (timed == ALLGATHER) {
        MPI_Allgather(in_place ? input : own_share(wanted, input), each, type, output, each, type,
                      job_group());
    } else if (timed == ALLTOALL) {
        MPI_Alltoall(input, each, type, output, each, type, job_group());
    } else {
        MPI_Reduce_scatter_block(input, in_place ? output : own_share(wanted, output), each, type,
                                 mpi_op(wanted), job_group());
    }
}

static void run_staged(const contender *self, const call *wanted)
{
    size_t bytes = wanted->count * types[wanted->type].size;
    call on_host = *wanted;
    on_host.input = on_host.output = staging;
    size_t share = share_count(wanted) * types[wanted->type].size;
    if (timed == ALLGATHER)
        copy_now(wanted->place, own_share(wanted, staging), own_share(wanted, wanted->input),
                 share);
    else if (timed != BROADCAST || hvd_rank() == wanted->root)
        copy_now(wanted->place, staging, wanted->input, bytes);
    run_direct(self, &on_host);
    if (timed == REDUCESCATTER)
        copy_now(wanted->place, own_share(wanted, wanted->output), staging, share);
    else if (timed != REDUCE || hvd_rank() == wanted->root)
        copy_now(wanted->place, wanted->output, staging, bytes);
}

static void release_staging(void)
{
    staged_from->release_pinned(staging);
}

/* Looked up at run time, since not every MPI has this extension. */
static bool is_cuda_aware(void)
{
    int (*query)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    return query && query() == 1;
}

contender mpi_contender(const memory *place, size_t max_bytes)
{
    static char how[128];
    snprintf(how, sizeof how, "%s%s", timed_names.mpi, place->on_gpu ? ", CUDA-aware" : "");
    contender mpi = {.name = "MPI",
                     .how = how,
                     .sums_for_average = true,
                     .cannot = mpi_cannot,
                     .run = run_direct};
    if (place->on_gpu && !on_all_ranks(is_cuda_aware())) {
        staged_from = place;
        staging = place->allocate_pinned(max_bytes);
        snprintf(how, sizeof how, "%s, staged through pinned memory (this MPI is not CUDA-aware)",
                 timed_names.mpi);
        mpi.run = run_staged;
        mpi.close = release_staging;
    }
    return mpi;
}
