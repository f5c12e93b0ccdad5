/* Process sets. Two ranks or more; with three or more the sets overlap. */
#include "tests/mpi/tensors.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t all_but(int rank)
{
    return (UINT64_MAX >> (64 - world.size)) & ~((uint64_t)1 << rank);
}

static bool is_in(uint64_t members)
{
    return members >> world.rank & 1;
}

/* Ranks list the members in different orders. */
static hvd_process_set add_set(uint64_t members)
{
    int order[MAX_RANKS], ranks[MAX_RANKS], count = 0;
    shuffle(order, world.size, (uint64_t)world.rank);
    for (int i = 0; i < world.size; i++)
        if (members >> order[i] & 1)
            ranks[count++] = order[i];
    hvd_process_set set = 0;
    CHECK_OK(hvd_add_process_set(ranks, count, &set));
    return set;
}

/* All have one name. */
static tensor tensor_in(hvd_process_set set, size_t count)
{
    tensor t = tensor_make(0, count, HVD_FLOAT32);
    t.options.process_set = set;
    tensor_fill(&t, (uint64_t)set);
    return t;
}

static void check_sum_in(hvd_process_set set, uint64_t members, size_t count)
{
    tensor t = tensor_in(set, count);
    CHECK_STATUS(tensor_reduce(&t, HVD_SUM), is_in(members) ? HVD_OK : HVD_ERR_ARGUMENT);
    tensor_check(&t, is_in(members) ? members : (uint64_t)1 << world.rank);
    tensor_free(&t);
}

CASE(sets, that_overlap_each_sum_their_own_members)
{
    START();
    uint64_t members[] = {all_but(0), all_but(world.size - 1), 2};
    hvd_process_set sets[LENGTH(members)];
    for (size_t i = 0; i < LENGTH(members); i++)
        sets[i] = add_set(members[i]);
    for (size_t i = 0; i < LENGTH(members); i++) {
        int below = __builtin_popcountll(members[i] & (((uint64_t)1 << world.rank) - 1));
        CHECK(hvd_process_set_size(sets[i]) == __builtin_popcountll(members[i]));
        CHECK(hvd_process_set_rank(sets[i]) == (is_in(members[i]) ? below : -1));
        check_sum_in(sets[i], members[i], 10);
        check_sum_in(sets[i], members[i], 3000 + scaled(100000));
    }
    CHECK(hvd_process_set_rank(0) == world.rank && hvd_process_set_size(0) == world.size);
    check_usable();
}

CASE(sets, come_and_go_while_other_calls_are_in_flight)
{
    START();
    tensor bulk = tensor_in(0, 3000 + scaled(300000));
    for (int turn = 0; turn < 4; turn++) {
        uint64_t members = all_but(turn % world.size);
        tensor_fill(&bulk, (uint64_t)turn);
        tensor_submit(&bulk);
        pause_at_random((uint64_t)turn);
        hvd_process_set set = add_set(members);
        check_sum_in(set, members, 3000);
        CHECK_OK(hvd_remove_process_set(set));
        CHECK(hvd_process_set_size(set) == -1 && hvd_process_set_rank(set) == -1);
        CHECK_STATUS(hvd_barrier(HVD_OPTIONS(.process_set = set)), HVD_ERR_ARGUMENT);
        tensor_finish(&bulk);
    }
    tensor_free(&bulk);
}

static void *wait_for(void *argument)
{
    CHECK_OK(hvd_wait(((tensor *)argument)->handle));
    return NULL;
}

CASE(sets, removal_completes_what_all_members_have_made)
{
    START();
    hvd_process_set set = add_set(EVERY_RANK);
    tensor all = tensor_in(set, 3000 + scaled(100000)), one = tensor_make(1, 10, HVD_FLOAT32);
    one.options.process_set = set;
    tensor_submit(&all);
    if (world.rank == 0)
        tensor_submit(&one);
    if (memory_is_device) /* there a call counts as made once its stream has come to it */
        CHECK_OK(hvd_poll_for(all.handle, 60, &(int){0}));
    pthread_t waiter;
    CHECK(pthread_create(&waiter, NULL, wait_for, &all) == 0);
    CHECK_OK(hvd_remove_process_set(set));
    pthread_join(waiter, NULL);
    tensor_check(&all, EVERY_RANK);
    if (world.rank == 0)
        CHECK_STATUS(hvd_wait(one.handle), HVD_ERR_STATE);
    tensor_free(&all);
    tensor_free(&one);
}

CASE(sets, one_with_a_call_in_an_open_group_stays)
{
    START();
    hvd_process_set set = add_set(EVERY_RANK);
    tensor t = tensor_in(set, 100);
    if (world_is_last())
        CHECK_OK(hvd_group_start());
    tensor_submit(&t);
    CHECK_STATUS(hvd_remove_process_set(set), HVD_ERR_STATE);
    CHECK_CONTAINS(hvd_last_error(), "group has not ended");
    if (world_is_last())
        CHECK_OK(hvd_group_end());
    tensor_finish(&t);
    CHECK_OK(hvd_remove_process_set(set));
    tensor_free(&t);
}

CASE(sets, a_barrier_waits_for_members_and_for_no_others)
{
    START();
    hvd_process_set set = add_set(all_but(0));
    double times[2] = {0, INFINITY}, all[MAX_RANKS][2];
    if (world.rank != 0) {
        pause_for(world_is_last() ? 0.05 : 0);
        times[0] = time_now();
        CHECK_OK(hvd_barrier(HVD_OPTIONS(.process_set = set)));
        times[1] = time_now();
    }
    world_gather(times, all, sizeof times); /* where rank 0 has been all along */
    for (int rank = 0; rank < world.size; rank++)
        CHECK(times[1] >= all[rank][0]);
}

CASE(sets, take_one_name_in_opposite_orders)
{
    START();
    uint64_t members[] = {EVERY_RANK, EVERY_RANK, all_but(0), all_but(world.size - 1)};
    enum { SETS = LENGTH(members) };
    tensor all[SETS];
    for (int i = 0; i < SETS; i++)
        all[i] = tensor_in(i ? add_set(members[i]) : 0, 3000 + scaled(50000));
    for (int step = 0; step < 4; step++) {
        for (int turn = 0; turn < 2 * SETS; turn++) {
            int i = (world.rank + step) % 2 ? turn % SETS : SETS - 1 - turn % SETS;
            if (is_in(members[i]) && turn < SETS) {
                tensor_fill(&all[i], (uint64_t)step * SETS + i);
                pause_at_random(all[i].seed);
                tensor_submit(&all[i]);
            } else if (is_in(members[i])) {
                CHECK_OK(hvd_wait(all[i].handle));
                tensor_check(&all[i], members[i]);
            }
        }
    }
    for (int i = 0; i < SETS; i++)
        tensor_free(&all[i]);
}

/* The last rank has the list, and the others a good one. */
static void check_list_fails(const int *ranks, int count, hvd_status status, const char *words)
{
    hvd_process_set set = -5;
    CHECK_STATUS(world_is_last() ? hvd_add_process_set(ranks, count, &set)
                                 : hvd_add_process_set((int[]){0}, 1, &set),
                 status);
    CHECK_CONTAINS(hvd_last_error(), words);
    CHECK(set == -5);
}

CASE(sets, a_bad_list_on_one_rank_fails_on_all)
{
    START();
    check_list_fails(NULL, 1, HVD_ERR_ARGUMENT, "needs a list");
    check_list_fails((int[]){0}, 0, HVD_ERR_ARGUMENT, "needs a list");
    check_list_fails((int[]){0}, -1, HVD_ERR_ARGUMENT, "needs a list");
    check_list_fails((int[]){-1}, 1, HVD_ERR_ARGUMENT, "there is no rank -1");
    check_list_fails(&world.size, 1, HVD_ERR_ARGUMENT, "there is no rank");
    check_list_fails((int[]){1, 1}, 2, HVD_ERR_ARGUMENT, "rank 1 is listed twice");
    check_list_fails((int[]){1}, 1, HVD_ERR_MISMATCH, "hvd_add_process_set");
    CHECK_STATUS(hvd_add_process_set((int[]){0}, 1, NULL), HVD_ERR_ARGUMENT);

    hvd_process_set first = add_set(EVERY_RANK), second = add_set(all_but(0));
    CHECK_STATUS(hvd_remove_process_set(0), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_remove_process_set(world_is_last() ? 99 : first), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_remove_process_set(world_is_last() ? second : first), HVD_ERR_MISMATCH);
    check_sum_in(first, EVERY_RANK, 10);
    check_sum_in(second, all_but(0), 10);
}

/* One name, with state of its own in the default set and in the other. */
static uint64_t digest_of_steps(hvd_process_set set, int first, int end)
{
    uint64_t digest = 0;
    for (int i = 2 * first; i < 2 * end; i++) {
        tensor t = tensor_in(i % 2 ? set : 0, 3000);
        t.options.codec = "onebit,momentum=0.5";
        tensor_fill(&t, (uint64_t)i);
        if (hvd_process_set_rank(t.options.process_set) >= 0)
            CHECK_OK(tensor_reduce(&t, HVD_SUM));
        digest = mix(digest, tensor_digest(&t));
        tensor_free(&t);
    }
    return digest;
}

CASE(sets, their_codec_state_is_in_a_checkpoint)
{
    uint64_t members = world.size > 2 ? all_but(0) : EVERY_RANK;
    char path[64];
    snprintf(path, sizeof path, "/tmp/hvd-sets-%ld", world_sum(world.rank ? 0 : getpid()));
    start("HVD_SELECTIVE=0");
    hvd_process_set set = add_set(members);
    digest_of_steps(set, 0, 2);
    CHECK_OK(hvd_state_save(path));
    uint64_t unbroken = digest_of_steps(set, 2, 4);

    start("HVD_SELECTIVE=0");
    CHECK(hvd_state_load(path) != HVD_OK); /* the set's state would be lost */
    set = add_set(members);
    CHECK_OK(hvd_state_load(path));
    CHECK(digest_of_steps(set, 2, 4) == unbroken);

    CHECK_OK(hvd_state_load(path));
    if (is_in(members))
        CHECK_OK(hvd_state_drop(HVD_OPTIONS(.process_set = set)));
    CHECK((digest_of_steps(set, 2, 4) != unbroken) == is_in(members));
    CHECK(world.rank > 0 || unlink(path) == 0);
}
