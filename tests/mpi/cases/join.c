/* hvd_join. Two ranks or more. */
#include "tests/mpi/tensors.h"

#include <stdlib.h>

/* The rank `longest` has the most steps, and those before it, in a circle, one fewer each. */
static int steps_of(int rank, int longest)
{
    return world.size - 1 - (longest - rank + world.size) % world.size;
}

static uint64_t ranks_at(int step, int longest)
{
    uint64_t ranks = 0;
    for (int rank = 0; rank < world.size; rank++)
        ranks |= (uint64_t)(steps_of(rank, longest) > step) << rank;
    return ranks;
}

static void take_step(int step, uint64_t ranks)
{
    enum { NAMED = 4, ALL = 6 };
    const size_t counts[ALL] = {2, 0, 2000, 3000 + scaled(100000), 500, 700};
    tensor all[ALL];
    for (int i = 0; i < ALL; i++) {
        all[i] = tensor_make(i, counts[i], i % 2 ? HVD_FLOAT32 : HVD_INT32);
        if (i >= NAMED)
            *all[i].name = '\0';
        tensor_fill(&all[i], (uint64_t)step * ALL + i);
        CHECK_OK(tensor_reduce(&all[i], HVD_SUM));
        tensor_check(&all[i], ranks);
        tensor_fill(&all[i], all[i].seed + 100);
    }
    for (int i = 0; i < ALL; i++) {
        pause_at_random((uint64_t)step * ALL + i);
        tensor_submit(&all[i < NAMED ? (i + world.rank) % NAMED : i]);
    }
    CHECK_OK(hvd_barrier(NULL));
    for (int i = 0; i < ALL; i++) {
        CHECK_OK(hvd_wait(all[i].handle));
        tensor_check(&all[i], ranks);
        tensor_free(&all[i]);
    }
}

CASE(join, after_uneven_steps_twice_over)
{
    START();
    for (int epoch = 0; epoch < 2; epoch++) {
        int longest = epoch ? world.size - 1 : 0, last = -1;
        for (int step = 0; step < steps_of(world.rank, longest); step++)
            take_step(step, ranks_at(step, longest));
        CHECK_OK(hvd_join(NULL, &last));
        CHECK_THAT(last == longest, "rank %d joined last, not %d", last, longest);
        take_step(99, EVERY_RANK);
    }
    CHECK_OK(hvd_join(NULL, NULL));
}

CASE(join, an_average_divides_by_all_ranks)
{
    START();
    float value = 3.0F * (float)world.size, *buffer = memory_alloc(sizeof value);
    memory_upload(buffer, &value, sizeof value);
    if (world.rank == 0) {
        CHECK_OK(hvd_allreduce(buffer, buffer, 1, HVD_FLOAT32, HVD_AVERAGE, NULL));
        memory_download(&value, buffer, sizeof value);
        CHECK(value == 3);
    }
    CHECK_OK(hvd_join(NULL, NULL));
    memory_free(buffer);
}

CASE(join, a_call_made_before_it_still_counts)
{
    START();
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    pause_for(world_is_last() ? 0.05 : 0);
    tensor_submit(&t);
    CHECK_OK(hvd_join(NULL, NULL));
    tensor_finish(&t);
    tensor_free(&t);
}

CASE(join, the_others_can_only_add_and_meet)
{
    START();
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    hvd_options options = tensor_options(&t);
    if (!world_is_last()) {
        CHECK_STATUS(tensor_reduce(&t, HVD_MAX), HVD_ERR_MISMATCH);
        CHECK_CONTAINS(hvd_last_error(), "some rank has joined");
        CHECK_OK(hvd_allreduce_async(t.buffer, t.buffer, 1, t.type, HVD_MIN, &options, &t.handle));
        CHECK_STATUS(hvd_wait(t.handle), HVD_ERR_MISMATCH);
        CHECK_STATUS(hvd_add_process_set((int[]){0}, 1, &(int){0}), HVD_ERR_MISMATCH);
        CHECK_STATUS(hvd_shutdown(), HVD_ERR_MISMATCH);
        t.options.codec = world.rank == 0 ? "q9" : NULL;
        CHECK_STATUS(tensor_reduce(&t, HVD_SUM), HVD_ERR_ARGUMENT);
        tensor_check(&t, (uint64_t)1 << world.rank);
        t.options.codec = NULL;
        CHECK_OK(tensor_reduce(&t, HVD_SUM));
        tensor_check(&t, ~((uint64_t)1 << (world.size - 1)));
    }
    CHECK_OK(hvd_join(NULL, NULL));
    check_usable();
    tensor_free(&t);
}

CASE(join, a_set_has_its_own)
{
    START();
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set((int[]){0, world.size - 1}, 2, &set));
    tensor t = tensor_make(0, 3000, HVD_FLOAT32);
    t.options.process_set = set;
    int last = -1;
    if (world_is_last())
        CHECK_OK(tensor_reduce(&t, HVD_SUM));
    if (hvd_process_set_rank(set) >= 0) {
        CHECK_OK(hvd_join(HVD_OPTIONS(.process_set = set), &last));
        CHECK(last == 1);
    }
    tensor_check(&t, (uint64_t)1 << world.rank);
    check_usable();
    tensor_free(&t);
}

/* Rank 0 has no data for steps 1 and 2. It joins, or else it sends zeros itself. */
static uint64_t digest_of_run(const char *codec, bool joins)
{
    enum { COUNT = 64 * 50 };
    static const size_t shape[] = {64, 50};
    static const float zeros[COUNT];
    start("HVD_SELECTIVE=0");
    tensor t = tensor_make(0, COUNT, HVD_FLOAT32);
    t.options = (hvd_options){.codec = codec, .shape = shape, .dimensions = 2};
    uint64_t digest = 0;
    for (int step = 0; step < 5; step++) {
        bool idle = world.rank == 0 && (step == 1 || step == 2);
        if (joins && step == 3)
            CHECK_OK(hvd_join(NULL, NULL));
        if (joins && idle)
            continue;
        tensor_fill(&t, (uint64_t)step);
        if (idle)
            memory_upload(t.buffer, zeros, sizeof zeros);
        if (step % 2)
            tensor_submit(&t);
        CHECK_OK(step % 2 ? hvd_wait(t.handle) : tensor_reduce(&t, HVD_SUM));
        digest = idle ? digest : mix(digest, tensor_digest(&t));
    }
    tensor_free(&t);
    return digest;
}

CASE(join, codecs_and_their_state_go_on_as_if_it_sent_zeros)
{
    static const char *const codecs[] = {"q4",       "onebit,momentum=0.5", "topk:0.1", "qsgd-mn:4",
                                         "rel:0.05", "powersgd:2"};
    for (size_t i = 0; i < LENGTH(codecs); i++)
        CHECK_THAT(digest_of_run(codecs[i], true) == digest_of_run(codecs[i], false),
                   "%s gave other bytes", codecs[i]);
}
