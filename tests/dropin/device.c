/* Device buffers, on the simulated GPU. Its MPI cannot reduce device memory, so PMPI_Allreduce is
 * replaced here by one that can, as a CUDA-aware MPI's would. */
#include "tests/dropin/sums.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <hvd_mpi.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { BYTES = LARGE * sizeof(float) };

static void *on_gpu;

__attribute__((visibility("default"))) int PMPI_Allreduce(const void *sendbuf, void *recvbuf,
                                                          int count, MPI_Datatype datatype,
                                                          MPI_Op op, MPI_Comm comm)
{
    static float staged[LARGE];
    __typeof__(PMPI_Allreduce) *mpis = dlsym(RTLD_NEXT, "PMPI_Allreduce");
    if (recvbuf != on_gpu)
        return mpis(sendbuf, recvbuf, count, datatype, op, comm);
    CHECK(sendbuf == MPI_IN_PLACE);
    CHECK(cudaMemcpy(staged, on_gpu, BYTES, cudaMemcpyDeviceToHost) == cudaSuccess);
    int code = mpis(MPI_IN_PLACE, staged, count, datatype, op, comm);
    CHECK(cudaMemcpy(on_gpu, staged, BYTES, cudaMemcpyHostToDevice) == cudaSuccess);
    return code;
}

static void sum(bool device, bool blocking)
{
    float *values = terms(WORLD, LARGE, sizeof *values, 1);
    void *buffer = device ? on_gpu : values;
    CHECK(cudaMemcpy(on_gpu, values, BYTES, cudaMemcpyHostToDevice) == cudaSuccess);
    if (blocking) {
        hvd_mpi_allreduce(MPI_IN_PLACE, buffer, LARGE, MPI_FLOAT, MPI_SUM, WORLD);
    } else {
        MPI_Request request;
        hvd_mpi_iallreduce(MPI_IN_PLACE, buffer, LARGE, MPI_FLOAT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (device)
        CHECK(cudaMemcpy(values, on_gpu, BYTES, cudaMemcpyDeviceToHost) == cudaSuccess);
    CHECK(sum_error(WORLD, values, LARGE, sizeof *values, 1) == 0);
    free(values);
}

static void blocking_only(void)
{
    CHECK(cudaSetDevice(world_rank) == cudaSuccess && cudaMalloc(&on_gpu, BYTES) == cudaSuccess);
    sum(true, true);
    sum(world_rank == 0, true);
}

static void buffers(void)
{
    blocking_only();
    sum(true, false);
    sum(world_rank == 0, false);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {{"buffers", buffers}, {"blocking", blocking_only}, {0}};
    return run_case(argc, argv, cases);
}
