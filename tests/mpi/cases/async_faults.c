/* Asynchronous calls that some ranks make late, or never. Three ranks or more. */
#include "tests/mpi/capture.h"
#include "tests/mpi/tensors.h"

/* The late rank is in the library all the while, waiting for a barrier that others come to only
 * after the warning. So it is named for lacking the call, not for being silent. */
CASE(async_stall, names_the_tensors_and_the_rank_that_lacks_them)
{
    start("HVD_STALL_WARNING=0.8 HVD_TIMEOUT=0");
    tensor first = tensor_make(1, 100, HVD_FLOAT32), second = tensor_make(2, 100, HVD_FLOAT32);
    int done = 0;
    world_barrier();
    capture errors;
    capture_begin(&errors, stderr);
    if (world.rank != 1) {
        tensor_submit(&first);
        tensor_submit(&second);
        CHECK_OK(hvd_poll_for(first.handle, 1.6, &done));
    }
    CHECK_OK(hvd_barrier(NULL));
    if (world.rank == 1) {
        tensor_submit(&second);
        tensor_submit(&first);
    }
    tensor_finish(&first);
    tensor_finish(&second);
    capture_end(&errors);
    CHECK(!done);
    if (world.rank == 1) {
        CHECK_CONTAINS(errors.text, "barrier (call 1) is waiting for ranks 0, 2");
    } else if (*errors.text) {
        CHECK_CONTAINS(errors.text,
                       "allreduce \"layer.1\" is waiting for rank 1; also unmatched: \"layer.2\"");
    }
    CHECK(world_sum(world.rank != 1 && *errors.text) == 1);
    tensor_free(&first);
    tensor_free(&second);
}

/* These end in a final error, so their buffers are never freed: MPI may still hold them. */

CASE(async_timeout, fails_every_call_in_flight_and_is_final)
{
    start("HOROVOD_STALL_SHUTDOWN_TIME_SECONDS=1");
    static tensor first, second;
    first = tensor_make(1, 100, HVD_FLOAT32);
    second = tensor_make(2, 100, HVD_FLOAT32);
    world_barrier();
    if (world.rank != 1) {
        tensor_submit(&first);
        tensor_submit(&second);
        CHECK_STATUS(hvd_wait(second.handle), HVD_ERR_TIMEOUT);
        CHECK_STATUS(hvd_wait(first.handle), HVD_ERR_TIMEOUT);
        CHECK_CONTAINS(hvd_last_error(), "allreduce \"layer.1\" is waiting for rank 1;");
        tensor_submit(&first);
        CHECK_STATUS(hvd_wait(first.handle), HVD_ERR_STATE);
        CHECK_OK(hvd_shutdown());
    }
    world_barrier();
    if (world.rank == 1) {
        tensor_submit(&first);
        CHECK_STATUS(hvd_wait(first.handle), HVD_ERR_TIMEOUT);
    }
}

CASE(async_timeout, in_a_set_does_not_leave_other_ranks_stuck_in_shutdown)
{
    start("HVD_TIMEOUT=1");
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set((int[]){0, 2}, 2, &set));
    static tensor t;
    t = tensor_make(1, 100, HVD_FLOAT32);
    t.options.process_set = set;
    if (world.rank == 0) {
        tensor_submit(&t);
        CHECK_STATUS(hvd_wait(t.handle), HVD_ERR_TIMEOUT);
        CHECK_OK(hvd_shutdown());
    }
    world_barrier();
    if (world.rank != 0)
        CHECK_STATUS(hvd_shutdown(), HVD_ERR_TIMEOUT);
    CHECK_CONTAINS(hvd_last_error(),
                   "in process set 1, allreduce \"layer.1\" is waiting for rank 1");
}
