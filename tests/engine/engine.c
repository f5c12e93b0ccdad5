/* The engine without the coordinator: rounds, many live calls, and many contexts.
 * Runs under mpirun, on the library's own objects, and reports in TAP. */
#include "src/api/context.h"
#include "src/base/hash.h"
#include "tests/engine/grid.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = 70001, CALLS = 12, LARGEST = 256 };

typedef struct job {
    context *context;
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
        return rank == j->context->topology.layout.size - 1 ? LARGEST : 0;
    int value = (int)(hash_word(hash_word(j->number, rank), i) % 15) - 7;
    return (float)value + 0x1p-6F;
}

static float expected_of(const job *j, size_t i)
{
    const layout *l = j->context->engine.crew.layout;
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

static hvd_options prepare(job *j, context *c, int number, bool on_grid)
{
    *j = (job){c, number, MOST >> number % 8, .on_grid = on_grid};
    for (size_t i = 0; i < j->count; i++)
        j->data[i] = input_of(j, c->topology.layout.rank, i);
    return *HVD_OPTIONS(.codec = on_grid ? "grid" : "none",
                        .algorithm = (hvd_algorithm)(HVD_ALGORITHM_RING + number % 3));
}

static void submit(job *j, context *c, int number)
{
    hvd_options options = prepare(j, c, number, number % 4 == 3);
    request r =
        request_allreduce(j->data, j->data, j->count, HVD_FLOAT32, HVD_SUM, &options, &c->settings);
    operation_open(&j->op, c, &collective_allreduce, &r);
    j->op.order = (uint64_t)number;
    operation_prepare(&j->op);
    j->op.collective->start(&j->op);
    call_list one = {0};
    call_list_append(&one, &j->op.call);
    queue_admit(&c->engine.queue, one, NO_HORIZON);
}

static job jobs[CALLS];

static bool a_codec_of_two_rounds_runs_on_every_schedule(context **contexts)
{
    bool right = true;
    for (int number = 0; number < CALLS; number++) {
        job *j = &jobs[number];
        hvd_options options = prepare(j, contexts[0], number, true);
        right &= context_allreduce(j->context, j->data, j->data, j->count, HVD_FLOAT32, HVD_SUM,
                                   &options) == HVD_OK;
        right &= is_right(j);
    }
    return right;
}

static bool all_finish_right(context **contexts, int count)
{
    for (int done = 0; done < count; sched_yield()) {
        done = 0;
        for (int c = 0; c < count; c++)
            done += !engine_progress(&contexts[c]->engine) && engine_is_idle(&contexts[c]->engine);
    }
    bool right = true;
    int finished = 0;
    for (int c = 0; c < count; c++) {
        for (call *done; (done = call_list_take(&contexts[c]->engine.finished)); finished++) {
            job *j = HOLDER_OF(done, job, op.call);
            operation_finish(&j->op, HVD_OK);
            right &= is_right(j);
        }
    }
    return right && finished == CALLS;
}

static bool many_calls_are_live_at_once(context **contexts)
{
    /* The smallest first, so that several fit the pipeline. */
    for (int number = CALLS - 2; number >= -1; number--)
        submit(&jobs[(number + CALLS) % CALLS], contexts[0], (number + CALLS) % CALLS);
    engine_progress(&contexts[0]->engine);
    int live = 0;
    for (int number = 0; number < CALLS; number++)
        live += jobs[number].op.call.fragments_live > 0;
    return all_finish_right(contexts, 1) && live > 1;
}

/* Ranks take the two contexts in opposite orders, which only works if nothing blocks. */
static bool contexts_are_independent(context **contexts)
{
    int rank = contexts[0]->topology.layout.rank;
    for (int turn = 0; turn < 2; turn++) {
        int which = (turn + rank) % 2;
        for (int number = which; number < CALLS; number += 2)
            submit(&jobs[number], contexts[which], number);
        engine_progress(&contexts[which]->engine);
    }
    return all_finish_right(contexts, 2);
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

#define RUN(test) report(#test, test(contexts))

int main(void)
{
    context *contexts[2];
    MPI_Init(NULL, NULL);
    setenv("HVD_SELECTIVE", "0", 1);
    if (!codec_register(&codec_grid, NULL, 0) ||
        context_open(MPI_COMM_WORLD, &contexts[0]) != HVD_OK ||
        context_open(MPI_COMM_WORLD, &contexts[1]) != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        return 1;
    }
    bool right = RUN(a_codec_of_two_rounds_runs_on_every_schedule);
    right &= RUN(many_calls_are_live_at_once);
    right &= RUN(contexts_are_independent);
    right &= context_close(contexts[1]) == HVD_OK && context_close(contexts[0]) == HVD_OK;
    MPI_Finalize();
    return !right;
}
