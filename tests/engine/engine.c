/* The engine without negotiation: rounds, many live calls, and many communicators.
 * Runs under mpirun, on the library's own objects, and reports in TAP. */
#include "src/base/hash.h"
#include "src/comm/internal.h"
#include "src/net/library.h"
#include "tests/engine/grid.h"

#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 70001, CALLS = 12, LARGEST = 256 };

typedef struct job {
    communicator *communicator;
    int number;
    size_t count;
    bool on_grid;
    float data[MOST];
    operation op;
} job;

/* Small integers, so that sums are exact in any order, and never halfway between grid points. Only
 * the last rank has the largest, so the grid is wrong on the others unless the first round ran. */
static float input_of(const job *j, int rank, size_t i)
{
    if (i == 0)
        return rank == j->communicator->topology.layout.size - 1 ? LARGEST : 0;
    int value = (int)(hash_word(hash_word(j->number, rank), i) % 15) - 7;
    return (float)value + 0x1p-6F;
}

static float expected_of(const job *j, size_t i)
{
    const layout *l = j->communicator->engine.pipeline.layout;
    const float spacing = (float)LARGEST / GRID_STEPS;
    bool rounds = j->on_grid && i < j->count / BLOCK * BLOCK;
    float total = 0;
    for (int node = 0; node < l->nodes; node++) {
        float sum = 0;
        for (int at = l->first[node]; at < l->first[node + 1]; at++)
            sum += input_of(j, l->ranks[at], i);
        total += rounds ? rintf(sum / spacing) * spacing : sum;
    }
    return total;
}

/* Element 0 can be a tie, which rounds by what it is added to. */
static bool is_right(const job *j)
{
    for (size_t i = 1; i < j->count; i++)
        if (j->data[i] != expected_of(j, i))
            return false;
    return true;
}

static hvd_options prepare(job *j, communicator *c, int number, bool on_grid)
{
    *j = (job){c, number, MOST >> number % 8, .on_grid = on_grid};
    for (size_t i = 0; i < j->count; i++)
        j->data[i] = input_of(j, c->topology.layout.rank, i);
    return *HVD_OPTIONS(.codec = on_grid ? "grid" : "none",
                        .algorithm = (hvd_algorithm)(HVD_ALGORITHM_RING + number % 3));
}

static void submit(job *j, communicator *c, int number)
{
    hvd_options options = prepare(j, c, number, number % 4 == 3);
    request r =
        request_allreduce(j->data, j->data, j->count, HVD_FLOAT32, HVD_SUM, &options, &c->settings);
    operation_open(&j->op, &c->services, &r, false);
    j->op.order = (uint64_t)number;
    operation_prepare(&j->op);
    operation_start(&j->op);
    call_list one = {0};
    call_list_append(&one, &j->op.call);
    engine_submit(&c->engine, one, NO_HORIZON);
}

static job jobs[CALLS];

static bool a_codec_of_two_rounds_runs_on_every_schedule(communicator **communicators)
{
    bool right = true;
    for (int number = 0; number < CALLS; number++) {
        job *j = &jobs[number];
        hvd_options options = prepare(j, communicators[0], number, true);
        request r = request_allreduce(j->data, j->data, j->count, HVD_FLOAT32, HVD_SUM, &options,
                                      comm_settings(j->communicator));
        right &= comm_run(j->communicator, &r) == HVD_OK;
        right &= is_right(j);
    }
    return right;
}

static bool all_finish_right(communicator **communicators, int count)
{
    for (int done = 0; done < count; sched_yield()) {
        done = 0;
        for (int c = 0; c < count; c++)
            done += !engine_progress(&communicators[c]->engine) &&
                    engine_is_idle(&communicators[c]->engine);
    }
    bool right = true;
    int finished = 0;
    for (int c = 0; c < count; c++) {
        for (call *done; (done = engine_take_finished(&communicators[c]->engine)); finished++) {
            job *j = CONTAINER_OF(done, job, op.call);
            operation_release(&j->op);
            right &= is_right(j);
        }
    }
    return right && finished == CALLS;
}

static bool many_calls_are_live_at_once(communicator **communicators)
{
    /* The smallest first, so that several fit the pipeline. */
    for (int number = CALLS - 2; number >= -1; number--)
        submit(&jobs[(number + CALLS) % CALLS], communicators[0], (number + CALLS) % CALLS);
    engine_progress(&communicators[0]->engine);
    int live = 0;
    for (int number = 0; number < CALLS; number++)
        live += jobs[number].op.call.fragments_live > 0;
    return all_finish_right(communicators, 1) && live > 1;
}

/* Ranks take the two communicators in opposite orders, which only works if nothing blocks. */
static bool communicators_are_independent(communicator **communicators)
{
    int rank = communicators[0]->topology.layout.rank;
    for (int turn = 0; turn < 2; turn++) {
        int which = (turn + rank) % 2;
        for (int number = which; number < CALLS; number += 2)
            submit(&jobs[number], communicators[which], number);
        engine_progress(&communicators[which]->engine);
    }
    return all_finish_right(communicators, 2);
}

static bool report(const char *name, int right)
{
    static int number;
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%sok %d - %s\n", right ? "" : "not ", ++number, name);
    return right;
}

#define RUN(test) report(#test, test(communicators))

int main(void)
{
    communicator *communicators[2];
    MPI_Init(NULL, NULL);
    setenv("HVD_SELECTIVE", "0", 1);
    if (!codec_register(&codec_grid, NULL, 0) ||
        comm_open(net_world(), NULL, &communicators[0]) != HVD_OK ||
        comm_open(net_world(), NULL, &communicators[1]) != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        return 1;
    }
    bool right = RUN(a_codec_of_two_rounds_runs_on_every_schedule);
    right &= RUN(many_calls_are_live_at_once);
    right &= RUN(communicators_are_independent);
    right &= comm_close(communicators[1]) == HVD_OK && comm_close(communicators[0]) == HVD_OK;
    MPI_Finalize();
    return !right;
}
