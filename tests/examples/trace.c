/* Preloaded to show a benchmark's barriers, and how far past a cache line its buffers start. */
#include <dlfcn.h>
#include <hvd.h>
#include <mpi.h>
#include <stdio.h>

__attribute__((visibility("default"))) int MPI_Barrier(MPI_Comm comm)
{
    fputs("|", stderr);
    return PMPI_Barrier(comm);
}

hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    __typeof__(hvd_allreduce) *real = (__typeof__(real))dlsym(RTLD_NEXT, "hvd_allreduce");
    fprintf(stderr, "(%d,%d)", (int)((uintptr_t)input % 64), (int)((uintptr_t)output % 64));
    return real(input, output, count, type, op, options);
}
