/* Mistakes with asynchronous calls end in an error, and never in a crash or a silent wait. */
#include "tests/mpi/capture.h"
#include "tests/mpi/tensors.h"

#include <pthread.h>
#include <stdatomic.h>

static hvd_status try_submit(const tensor *t, hvd_handle *handle)
{
    hvd_options options = tensor_options(t);
    return hvd_allreduce_async(t->buffer, t->buffer, t->count, t->type, HVD_SUM, &options, handle);
}

/* The last rank has not waited for the first call when it submits the second. */
static void fail_second_submission_on_last_rank(tensor *t)
{
    tensor_submit(t);
    for (int done = 0; !done;)
        CHECK_OK(hvd_poll_for(t->handle, 1, &done));
    if (world_is_last())
        CHECK_STATUS(try_submit(t, &(hvd_handle){0}), HVD_ERR_ARGUMENT);
    tensor_finish(t);
    tensor_fill(t, 1);
}

static void check_call_fails(tensor *t, const char *words)
{
    tensor_submit(t);
    CHECK_STATUS(hvd_wait(t->handle), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), words);
    tensor_check(t, (uint64_t)1 << world.rank);
}

CASE(mistakes, a_failed_submission_can_be_made_again)
{
    START();
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    fail_second_submission_on_last_rank(&t);
    if (!world_is_last())
        tensor_submit(&t);
    CHECK_OK(hvd_barrier(NULL));
    if (world_is_last())
        tensor_submit(&t);
    tensor_finish(&t);
    tensor_free(&t);
}

CASE(mistakes, a_failed_submission_and_a_shutdown_fail_the_others_call)
{
    for (int in_set = 0; in_set < 2; in_set++) {
        START();
        int ranks[MAX_RANKS];
        for (int rank = 0; rank < world.size; rank++)
            ranks[rank] = rank;
        tensor t = tensor_make(0, 100, HVD_FLOAT32);
        if (in_set)
            CHECK_OK(hvd_add_process_set(ranks, world.size, &t.options.process_set));
        fail_second_submission_on_last_rank(&t);
        if (!world_is_last())
            check_call_fails(&t, "\"layer.0\" is still in flight");
        stop();
        tensor_free(&t);
    }
}

CASE(mistakes, a_failed_submission_fails_the_call_that_stalls_on_it)
{
    start("HVD_STALL_WARNING=0.2");
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    *t.name = '\0';
    if (world_is_last())
        CHECK_STATUS(try_submit(&t, NULL), HVD_ERR_ARGUMENT);
    else
        check_call_fails(&t, "the handle is NULL");
    CHECK_OK(hvd_barrier(NULL));
    tensor_submit(&t); /* calls without a name are still in step */
    tensor_finish(&t);
    tensor_free(&t);
}

typedef struct poller {
    hvd_handle handle;
    atomic_bool started;
    hvd_status status;
    int done;
} poller;

static void *poll_until_done(void *argument)
{
    poller *p = argument;
    p->started = true;
    p->status = hvd_poll_for(p->handle, 60, &p->done);
    return NULL;
}

/* The second call is likely to get the memory of the first, and to look unfinished there. */
static void poll_beside_wait(tensor *first, tensor *second)
{
    pause_for(world.rank == 0 ? 0 : 0.04);
    tensor_submit(first);
    poller p = {.handle = first->handle};
    pthread_t other;
    CHECK(pthread_create(&other, NULL, poll_until_done, &p) == 0);
    while (!p.started)
        pause_for(0.005);
    CHECK_OK(hvd_group_start());
    CHECK_OK(hvd_wait(first->handle));
    tensor_submit(second);
    CHECK(pthread_join(other, NULL) == 0);
    CHECK_OK(hvd_group_end());
    CHECK(p.status == HVD_OK ? p.done : p.status == HVD_ERR_ARGUMENT); /* if the wait came first */
    tensor_check(first, EVERY_RANK);
    tensor_finish(second);
}

CASE(mistakes, one_thread_may_poll_while_another_waits)
{
    START();
    for (int round = 0; round < 8; round++) {
        tensor both[] = {tensor_make(0, 100, HVD_FLOAT32), tensor_make(1, 100, HVD_FLOAT32)};
        poll_beside_wait(&both[0], &both[1]);
        tensor_free(&both[0]);
        tensor_free(&both[1]);
    }
}

static void *allocate_and_call_back(size_t count, void *room)
{
    CHECK(count == (size_t)world.size);
    hvd_statistics stats = HVD_STATISTICS_INIT;
    CHECK_STATUS(hvd_stats(&stats), HVD_ERR_STATE);
    CHECK_STATUS(hvd_barrier(NULL), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "allocator");
    CHECK_STATUS(hvd_shutdown(), HVD_ERR_STATE);
    return room;
}

CASE(mistakes, an_allocator_that_calls_the_library_gets_an_error)
{
    START();
    int all[MAX_RANKS] = {0};
    CHECK_OK(hvd_allgather(&world.rank, 1, HVD_INT32,
                           &(hvd_room){.allocate = allocate_and_call_back, .argument = all}, NULL));
    for (int rank = 0; rank < world.size; rank++)
        CHECK(all[rank] == rank);
}

static void *wait_in_vain(void *argument)
{
    CHECK_STATUS(hvd_wait(((const tensor *)argument)->handle), HVD_ERR_TIMEOUT);
    CHECK_CONTAINS(hvd_last_error(), "\"layer.0\" is waiting for this rank's main thread");
    return NULL;
}

CASE(funneled, a_wait_that_the_main_thread_never_serves_warns_and_times_out)
{
    start("HVD_LINK=1gbit HVD_STALL_WARNING=0.2 HVD_TIMEOUT=1");
    static tensor t; /* after a final error it is never freed */
    t = tensor_make(0, 100, HVD_FLOAT32);
    tensor_submit(&t);
    capture errors;
    capture_begin(&errors, stderr);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, wait_in_vain, &t) == 0 && pthread_join(other, NULL) == 0);
    CHECK_CONTAINS(capture_end(&errors), "is waiting for this rank's main thread");
    CHECK_STATUS(hvd_barrier(NULL), HVD_ERR_STATE);
}

/* It ends MPI, so it must be the last case of its launch. No other rank makes this rank's call. */
CASE(finalized, without_a_shutdown_fails_the_calls_in_flight)
{
    START();
    static tensor t;
    t = tensor_make(world.rank, 100, HVD_FLOAT32);
    tensor_submit(&t);
    pause_for(0.05);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    pause_for(0.05); /* for the thread to call MPI, if it would */
    int done = 0;
    CHECK_OK(hvd_poll(t.handle, &done));
    CHECK(done);
    CHECK_STATUS(hvd_wait(t.handle), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "MPI has been finalized");
    CHECK_STATUS(try_submit(&t, &t.handle), HVD_ERR_STATE);
}
