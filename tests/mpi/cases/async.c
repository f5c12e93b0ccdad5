/* Asynchronous calls match by name, whatever the order and the timing. Two ranks or more. */
#include "tests/mpi/tensors.h"

#include <pthread.h>
#include <stdlib.h>

enum { TENSORS = 20 };

static size_t size_of(int number)
{
    static const size_t sizes[] = {1, 130, 1000, 4096, 0, 9000, 2500};
    return number % 9 == 8 ? 30000 + scaled(200000) : sizes[number % LENGTH(sizes)];
}

static void submit_shuffled(tensor *all, int count, uint64_t seed, bool pauses)
{
    int *order = host_alloc((size_t)count * sizeof *order);
    shuffle(order, count, mix(seed, (uint64_t)world.rank));
    for (int i = 0; i < count; i++) {
        if (pauses)
            pause_at_random(mix(seed, (uint64_t)i));
        tensor_submit(&all[order[i]]);
    }
    free(order);
}

CASE(async, any_order_type_size_and_priority)
{
    START();
    tensor all[TENSORS];
    for (int i = 0; i < TENSORS; i++) {
        all[i] = tensor_make(i, size_of(i), (hvd_type)(i % HVD_UINT8));
        all[i].options = (hvd_options){.priority = i % 3, .algorithm = i / 4 % ALGORITHMS};
    }
    for (uint64_t step = 0; step < 6; step++) {
        for (int i = 0; i < TENSORS; i++)
            tensor_fill(&all[i], step * TENSORS + i);
        submit_shuffled(all, TENSORS, step, step % 2);
        for (int i = 0; i < TENSORS; i++)
            tensor_finish(&all[i]);
    }
    for (int i = 0; i < TENSORS; i++)
        tensor_free(&all[i]);
}

/* Run 0 makes blocking calls, one at a time. */
static uint64_t digest_of_run(int run)
{
    static const char *const codecs[] = {"q4",   "q1",      "bf16",      "onebit,momentum=0.5",
                                         "none", "abs:0.5", "qsgd-mn:4", "rel:0.05"};
    start("HVD_SELECTIVE=0 HVD_ALGORITHM=%s HVD_DEPTH=%d", "ring", 1 + run % 3 * 3);
    tensor all[TENSORS];
    uint64_t digest = 0;
    for (int i = 0; i < TENSORS; i++) {
        all[i] = tensor_make(i, size_of(i), i % 5 ? HVD_FLOAT32 : HVD_FLOAT64);
        all[i].options = (hvd_options){
            .codec = codecs[i / 2 % LENGTH(codecs)], .prescale = 0.3, .priority = run % 2 * i};
    }
    for (int step = 0; step < 2; step++) {
        if (run > 0)
            submit_shuffled(all, TENSORS, 2 * (uint64_t)run + step, run % 3);
        for (tensor *t = all; t < all + TENSORS; t++) {
            CHECK_OK(run > 0 ? hvd_wait(t->handle) : tensor_reduce(t, HVD_SUM));
            digest = mix(digest, tensor_digest(t));
        }
    }
    for (int i = 0; i < TENSORS; i++)
        tensor_free(&all[i]);
    return digest;
}

CASE(async, no_result_depends_on_how_the_batching_fell)
{
    uint64_t alone = digest_of_run(0);
    for (int run = 1; run <= (memory_is_device ? 2 : 10); run++)
        CHECK_THAT(digest_of_run(run) == alone, "run %d gave other bytes", run);
}

CASE(async, more_new_names_than_one_negotiation_holds)
{
    enum { MANY = 2500 };
    START();
    int count = memory_is_device ? 50 : MANY;
    tensor *all = host_alloc(MANY * sizeof *all);
    for (int i = 0; i < count; i++)
        all[i] = tensor_make(i, 3, HVD_INT32);
    /* Rank 0 has them all, while the others wait for a few, one at a time. */
    for (int i = 0; i < count; i++) {
        tensor_submit(&all[i]);
        if (world.rank != 0 && i < 10)
            tensor_finish(&all[i]);
    }
    for (int i = 0; i < count; i++) {
        if (world.rank == 0 || i >= 10)
            tensor_finish(&all[i]);
        tensor_free(&all[i]);
    }
    free(all);
}

CASE(async, calls_without_a_name_match_by_order)
{
    START();
    tensor all[4];
    for (int i = 0; i < 4; i++) {
        all[i] = tensor_make(i, 500, HVD_FLOAT32);
        *all[i].name = '\0';
        pause_at_random((uint64_t)i);
        tensor_submit(&all[i]);
    }
    for (int i = 3; i >= 0; i--) {
        tensor_finish(&all[i]);
        tensor_free(&all[i]);
    }
}

CASE(async, a_mismatch_fails_that_call_alone_cached_or_not)
{
    static const size_t wide[] = {20, 50}, tall[] = {50, 20};
    START();
    tensor all[3];
    for (int i = 0; i < 3; i++)
        all[i] = tensor_make(i, 1000, HVD_FLOAT32);
    for (int step = 0; step < 4; step++) {
        bool odd = step % 2 == 0 && world_is_last();
        all[1].options = (hvd_options){.shape = odd ? tall : wide, .dimensions = 2};
        for (int i = 0; i < 3; i++)
            tensor_fill(&all[i], (uint64_t)step + 7);
        submit_shuffled(all, 3, (uint64_t)step, true);
        tensor_finish(&all[0]);
        tensor_finish(&all[2]);
        CHECK_STATUS(hvd_wait(all[1].handle), step % 2 ? HVD_OK : HVD_ERR_MISMATCH);
        if (step % 2 == 0)
            CHECK_CONTAINS(hvd_last_error(), "shape: rank 0 has [20, 50]");
        tensor_check(&all[1], step % 2 ? EVERY_RANK : (uint64_t)1 << world.rank);
    }
    for (int i = 0; i < 3; i++)
        tensor_free(&all[i]);
}

CASE(async, an_argument_refused_on_one_rank_fails_the_call_on_all)
{
    START();
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    t.options.codec = world_is_last() ? "q9" : "q4";
    tensor_submit(&t);
    CHECK_STATUS(hvd_wait(t.handle), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "\"q9\" is not a codec");
    tensor_free(&t);
    check_usable();
}

CASE(async, names_in_flight_and_dead_handles_are_refused)
{
    START();
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    hvd_options options = tensor_options(&t);
    hvd_handle second = 1;
    int done = 0;
    tensor_submit(&t);
    CHECK_STATUS(hvd_allreduce_async(t.buffer, t.buffer, 1, t.type, HVD_SUM, &options, &second),
                 HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "still in flight");
    CHECK(second == 0);
    CHECK_STATUS(hvd_allreduce_async(t.buffer, t.buffer, 1, t.type, HVD_SUM, NULL, NULL),
                 HVD_ERR_ARGUMENT);
    tensor_finish(&t);
    CHECK_STATUS(hvd_wait(t.handle), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_poll(0, &done), HVD_ERR_ARGUMENT);
    tensor_free(&t);
}

CASE(async, blocking_calls_pass_while_one_is_unmatched)
{
    START();
    tensor t = tensor_make(0, 100, HVD_FLOAT32);
    int done = 1;
    if (world.rank == 0)
        tensor_submit(&t);
    CHECK_OK(hvd_barrier(NULL));
    check_usable();
    trial_run((trial){.count = 50000});
    if (world.rank == 0) {
        CHECK_OK(hvd_poll_for(t.handle, 0.01, &done));
        CHECK(!done);
    }
    CHECK_OK(hvd_barrier(NULL));
    if (world.rank != 0)
        tensor_submit(&t);
    for (done = 0; !done; pause_for(1e-4))
        CHECK_OK(hvd_poll(t.handle, &done));
    tensor_finish(&t);
    tensor_free(&t);
}

CASE(async, nobody_leaves_a_barrier_early_between_calls)
{
    enum { TIMES = 1000 };
    static double entered[TIMES], left[TIMES], all_entered[MAX_RANKS][TIMES];
    START();
    tensor a = tensor_make(0, 10, HVD_INT32), b = tensor_make(1, 300, HVD_FLOAT32);
    size_t times = scaled(TIMES);
    for (size_t i = 0; i < times; i++) {
        tensor_fill(&a, i);
        tensor_fill(&b, i + 1);
        tensor_submit(&a);
        if (world_is_last() && i % 10 == 0)
            pause_for(5e-4);
        entered[i] = time_now();
        CHECK_OK(hvd_barrier(NULL));
        left[i] = time_now();
        tensor_submit(&b);
        tensor_finish(&b);
        tensor_finish(&a);
    }
    world_gather(entered, all_entered, sizeof entered);
    for (size_t i = 0; i < times * (size_t)world.size; i++)
        CHECK(left[i % times] >= all_entered[i / times][i % times]);
    tensor_free(&a);
    tensor_free(&b);
}

CASE(async, a_group_starts_at_its_end)
{
    START();
    tensor a = tensor_make(0, 100, HVD_FLOAT32), b = tensor_make(1, 100, HVD_FLOAT32);
    CHECK_STATUS(hvd_group_end(), HVD_ERR_STATE);
    int done = 0;
    if (world.rank == 0) {
        CHECK_OK(hvd_group_start());
        CHECK_OK(hvd_group_start());
    }
    tensor_submit(&a);
    if (world.rank == 0) {
        CHECK_OK(hvd_group_end());
        CHECK_STATUS(hvd_wait(a.handle), HVD_ERR_STATE);
    } else {
        CHECK_OK(hvd_poll_for(a.handle, 0.05, &done));
    }
    CHECK(!done);
    CHECK_OK(hvd_barrier(NULL));
    tensor_submit(&b);
    if (world.rank == 0)
        CHECK_OK(hvd_group_end());
    tensor_finish(&a);
    tensor_finish(&b);
    tensor_free(&a);
    tensor_free(&b);
}

/* The bulk has thousands of fragments, of which only a few may go ahead. */
CASE(async, a_higher_priority_overtakes)
{
    start("HVD_FRAGMENT=1K HVD_DEPTH=2");
    tensor bulk = tensor_make(0, memory_is_device ? 300000 : 20000000, HVD_INT8),
           urgent = tensor_make(1, 100, HVD_FLOAT32);
    urgent.options.priority = 1;
    int done = 0;
    CHECK_OK(hvd_barrier(NULL));
    tensor_submit(&bulk);
    CHECK_OK(hvd_barrier(NULL)); /* which the bulk's agreement comes with, or before */
    tensor_submit(&urgent);
    tensor_finish(&urgent);
    CHECK_OK(hvd_poll(bulk.handle, &done));
    CHECK(!done || library_nodes() == 1);
    CHECK_OK(hvd_wait(bulk.handle));
    bulk.count = 300000;
    tensor_check(&bulk, EVERY_RANK);
    tensor_free(&bulk);
    tensor_free(&urgent);
}

CASE(async, shutdown_completes_what_all_have_made)
{
    START();
    tensor all = tensor_make(0, 30000 + scaled(500000), HVD_FLOAT32),
           one = tensor_make(1, 10, HVD_FLOAT32);
    tensor_submit(&all);
    if (world.rank == 0)
        tensor_submit(&one);
    if (memory_is_device) /* there a call counts as made once its stream has come to it */
        CHECK_OK(hvd_poll_for(all.handle, 60, &(int){0}));
    stop();
    tensor_check(&all, EVERY_RANK);
    tensor_check(&one, (uint64_t)1 << world.rank);
    CHECK_STATUS(hvd_wait(all.handle), HVD_ERR_STATE);
    tensor_free(&all);
    tensor_free(&one);
}

/* Each of these takes more than one proposal to announce. */
CASE(async, shutdown_completes_changed_calls_and_very_many)
{
    enum { MANY = 1500 };
    if (memory_is_device) {
        case_skip("a call counts as made once its stream has come to it");
        return;
    }
    tensor *all = host_alloc(MANY * sizeof *all);
    for (int count = 1; count <= MANY; count += MANY - 1) {
        START();
        for (int i = 0; i < count; i++)
            all[i] = tensor_make(i, 3, HVD_INT32);
        if (count == 1) {
            tensor_submit(all);
            tensor_finish(all);
            tensor_fill(all, 5);
            all->options.priority = 1;
        }
        CHECK_OK(hvd_group_start());
        for (int i = 0; i < count; i++)
            tensor_submit(&all[i]);
        CHECK_OK(hvd_group_end());
        stop();
        for (int i = 0; i < count; i++) {
            tensor_check(&all[i], EVERY_RANK);
            tensor_free(&all[i]);
        }
    }
    free(all);
}

static void *submit_and_wait(void *argument)
{
    tensor *own = argument;
    for (int i = 0; i < TENSORS / 4; i++) {
        pause_at_random(own[i].seed);
        tensor_submit(&own[i]);
    }
    int level = 0;
    MPI_Query_thread(&level);
    for (int i = 0; level == MPI_THREAD_MULTIPLE && i < TENSORS / 4; i++)
        CHECK_OK(hvd_poll_for(own[i].handle, 60, &(int){0}));
    return NULL;
}

CASE(async, any_thread_may_submit)
{
    START();
    tensor all[TENSORS];
    pthread_t threads[4];
    for (int i = 0; i < TENSORS; i++)
        all[i] = tensor_make(i, size_of(i), HVD_FLOAT32);
    for (size_t i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, submit_and_wait, all + i * (TENSORS / 4)) == 0);
    CHECK_OK(hvd_barrier(NULL));
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < TENSORS; i++) {
        tensor_finish(&all[i]);
        tensor_free(&all[i]);
    }
}
