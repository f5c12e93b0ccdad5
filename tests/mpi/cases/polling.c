/* A submission and a poll never wait for another rank. These are for a level without a thread. */
#include "tests/mpi/tensors.h"

/* One rank polls at a time while the others are in the program's own MPI call, so a poll that
 * waited for any of them would never return. */
static void poll_in_turns(const tensor *t)
{
    for (int turn = 0, done = 0; world_sum(done) < world.size; turn++)
        if (turn % world.size == world.rank)
            CHECK_OK(hvd_poll(t->handle, &done));
}

static void sum_by_polling(const char *codec, hvd_process_set set)
{
    tensor t = tensor_make(0, 3000 + scaled(300000), HVD_FLOAT32);
    t.options = (hvd_options){.codec = codec, .process_set = set};
    tensor_submit(&t);
    poll_in_turns(&t);
    tensor_finish(&t);
    tensor_free(&t);
}

/* It needs a process that has not measured yet. bf16 holds these small integers exactly. */
CASE(polling, completes_the_first_call_that_permits_a_codec)
{
    START();
    sum_by_polling("bf16", 0);
}

/* On a GPU, this is its first use. */
CASE(polling, completes_the_first_call_of_all)
{
    START();
    sum_by_polling("none", 0);
}

CASE(polling, completes_the_first_call_of_a_process_set)
{
    START();
    int ranks[MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++)
        ranks[rank] = rank;
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set(ranks, world.size, &set));
    sum_by_polling("bf16", set);
}
