/* What calls ask of CUDA and NCCL once the GPU is open. */
#include "tests/device/gpu.h"
#include "tests/mpi/tensors.h"
#include "tests/sim/sim.h"

enum { TENSORS = 16 };

static int launches_for(int count)
{
    tensor all[TENSORS];
    for (int i = 0; i < count; i++) {
        all[i] = tensor_make(i, 1024, HVD_FLOAT32);
        all[i].options.codec = "q4";
    }
    CHECK_CUDA(cudaStreamSynchronize(NULL));
    sim_inject(NULL, 0);
    CHECK_OK(hvd_group_start());
    for (int i = 0; i < count; i++)
        tensor_submit(&all[i]);
    CHECK_OK(hvd_group_end());
    for (int i = 0; i < count; i++)
        CHECK_OK(hvd_wait(all[i].handle));
    int launches = sim_passes("cudaLaunchKernelEx") + sim_passes("cudaMemcpyAsync");
    sim_disarm();
    for (int i = 0; i < count; i++)
        tensor_free(&all[i]);
    return launches;
}

CASE(costs, small_calls_share_launches)
{
    start("HVD_SELECTIVE=0");
    launches_for(1);
    int one = launches_for(1), many = launches_for(TENSORS);
    CHECK_THAT(one > 0 && many <= 2 * one, "%d launches for one call, and %d for many", one, many);
}

/* Each of these would wait for the program's kernels, or could, with the progress lock held. */
CASE(costs, state_waits_for_nothing)
{
    static const char *const waiting[] = {"cudaMalloc", "cudaFree", "cudaStreamSynchronize"};
    start("HVD_SELECTIVE=0");
    trial_run((trial){.count = 1000});
    tensor t = tensor_make(0, 20000, HVD_FLOAT32);
    t.options.codec = "topk:0.1";
    sim_inject(NULL, 0);
    CHECK_OK(tensor_reduce(&t, HVD_SUM));
    CHECK_OK(hvd_state_mark(NULL));
    CHECK_OK(tensor_reduce(&t, HVD_SUM));
    CHECK_OK(hvd_state_rollback(NULL));
    CHECK_OK(hvd_state_drop(NULL));
    CHECK(sim_passes("cudaMallocAsync") > 0);
    CHECK(sim_passes("cudaFreeAsync") == sim_passes("cudaMallocAsync"));
    for (size_t i = 0; i < LENGTH(waiting); i++)
        CHECK_THAT(sim_passes(waiting[i]) == 0, "it called %s", waiting[i]);
    sim_disarm();
    tensor_free(&t);
}

CASE(costs, nccl_starts_no_threads)
{
    START();
    sim_inject(NULL, 0);
    CHECK_TEXT(trial_run((trial){.count = 100000}).stats.node_link, "nccl");
    CHECK(sim_passes("ncclGroupEnd") > 0 && sim_passes(SIM_GROUP_THREAD) == 0);
    sim_disarm();
}
