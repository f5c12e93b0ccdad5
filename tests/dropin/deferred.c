/* Correct programs with non-blocking and persistent sums and one thread, each of which would hang
 * if a rank kept another waiting for its vote. */
#include "tests/dropin/sums.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { COUNT = 1 << 15 };

static MPI_Status statuses[4]; /* with MPICH's MPI_STATUSES_IGNORE, GCC sees an overflow */

typedef struct sum {
    float *values;
    int which;
    MPI_Request request;
} sum;

static sum start(MPI_Comm comm, int which)
{
    sum s = {terms(WORLD, COUNT, sizeof(float), which), which, MPI_REQUEST_NULL};
    MPI_Iallreduce(MPI_IN_PLACE, s.values, COUNT, MPI_FLOAT, MPI_SUM, comm, &s.request);
    return s;
}

static void finish(sum *s)
{
    CHECK(MPI_Wait(&s->request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(s->request == MPI_REQUEST_NULL);
    CHECK(sum_error(WORLD, s->values, COUNT, sizeof(float), s->which) == 0);
    free(s->values);
}

/* A copy of MPI_COMM_WORLD that one blocking sum has set up. */
static MPI_Comm prepared(void)
{
    static float values[COUNT];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_FLOAT, MPI_SUM, comm);
    return comm;
}

static void in_any_order(void)
{
    sum three[] = {start(WORLD, 0), start(WORLD, 1), start(WORLD, 2)};
    MPI_Request all[] = {three[2].request, MPI_REQUEST_NULL, three[0].request, three[1].request};
    if (world_rank == 0) {
        MPI_Waitall(4, all, statuses);
        for (int i = 0; i < 3; i++)
            three[i].request = all[i];
    }
    for (int i = 0; i < 3; i++)
        finish(&three[(i + world_rank) % 3]);
}

/* Rank 0 waits in one of these ways for what the others do only after their sums. */
static void wait_elsewhere(int way, sum *s, MPI_Win window)
{
    int found = 0;
    MPI_Comm copy;
    MPI_Request both[] = {MPI_REQUEST_NULL, s->request};
    if (way < 3 && world_rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
    while (way == 1 && world_rank == 0 && !found)
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    if (way < 2 && world_rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (way == 2 && world_rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, WORLD, &both[0]);
        MPI_Waitall(2, both, statuses);
        s->request = both[1];
    }
    if (way == 3)
        MPI_Barrier(WORLD);
    if (way == 4)
        MPI_Win_fence(0, window);
    if (way == 5 && MPI_Comm_dup(WORLD, &copy) == MPI_SUCCESS)
        MPI_Comm_free(&copy);
    if (way == 6) {
        copy = prepared();
        MPI_Comm_free(&copy);
    }
}

static void elsewhere(void)
{
    MPI_Win window;
    void *memory = NULL;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    for (int way = 0; way < 7; way++) {
        sum s = start(WORLD, way);
        if (world_rank != 0)
            finish(&s);
        wait_elsewhere(way, &s, window);
        if (world_rank == 0)
            finish(&s);
    }
    MPI_Win_free(&window);
    sum after = start(WORLD, 0);
    finish(&after);
}

static void crossed(void)
{
    MPI_Comm other = prepared();
    sum two[] = {start(WORLD, 0), start(other, 1)};
    finish(&two[world_rank % 2]);
    finish(&two[1 - world_rank % 2]);
    sum outliving = start(other, 2);
    MPI_Comm_free(&other);
    finish(&outliving);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void persistent(void)
{
    MPI_Comm comm = prepared();
    MPI_Request two[2];
    static float totals[2][COUNT];
    float *mine[2];
    for (int i = 0; i < 2; i++) {
        mine[i] = terms(WORLD, COUNT, sizeof(float), i);
        MPI_Allreduce_init(mine[i], totals[i], COUNT, MPI_FLOAT, MPI_SUM, comm, MPI_INFO_NULL,
                           &two[i]);
    }
    /* One by one; in another order on each rank; together; one by one again; and so once more
     * without their communicator, though not in Open MPI, which by itself crashes then. */
    for (int round = 0; round < 5; round++) {
        int first = round == 1 ? world_rank % 2 : 0;
        totals[0][1] = totals[1][1] = NAN;
        if (round == 4)
            MPI_Comm_free(&comm);
#ifdef OPEN_MPI
        if (round == 4)
            break;
#endif
        if (round == 2)
            MPI_Startall(2, two);
        for (int i = 0; i < 2 && round != 2; i++) {
            MPI_Start(&two[i ^ first]);
            if (round != 1)
                MPI_Waitall(1, &two[i], statuses);
        }
        MPI_Waitall(2, two, statuses);
        for (int i = 0; i < 2; i++)
            CHECK(sum_error(WORLD, totals[i], COUNT, sizeof(float), i) == 0);
    }
    MPI_Request_free(&two[0]); /* and the other is left to MPI_Finalize */
    CHECK(two[0] == MPI_REQUEST_NULL);
    free(mine[0]);
    free(mine[1]);
}

/* A persistent sum has no order among the other collectives. */
static void beside_non_blocking(void)
{
    sum kept = {.values = terms(WORLD, COUNT, sizeof(float), 0)}, other = {0};
    MPI_Allreduce_init(MPI_IN_PLACE, kept.values, COUNT, MPI_FLOAT, MPI_SUM, WORLD, MPI_INFO_NULL,
                       &kept.request);
    MPI_Start(&kept.request);
    if (world_rank == 0)
        other = start(WORLD, 1);
    MPI_Wait(&kept.request, MPI_STATUS_IGNORE);
    if (world_rank != 0)
        other = start(WORLD, 1);
    MPI_Request_free(&kept.request);
    finish(&kept);
    finish(&other);
}

/* A rank may be done with a reduce while another has yet to vote on it. */
static void disconnected(void)
{
    enum { SENT_AT_ONCE = 1024, LATE_MICROSECONDS = 200000 };
    MPI_Comm comm = prepared();
    MPI_Request reduce;
    float total[SENT_AT_ONCE], *mine = terms(WORLD, SENT_AT_ONCE, sizeof(float), 0);
    MPI_Reduce_init(mine, total, SENT_AT_ONCE, MPI_FLOAT, MPI_SUM, 0, comm, MPI_INFO_NULL, &reduce);
    if (world_rank == 1)
        usleep(LATE_MICROSECONDS);
    MPI_Start(&reduce);
    for (int done = 0; !done;)
        MPI_Test(&reduce, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&reduce);
    MPI_Comm_disconnect(&comm);
    CHECK(world_rank != 0 || sum_error(WORLD, total, SENT_AT_ONCE, sizeof(float), 0) == 0);
    free(mine);
}
#endif

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        {"in_any_order", in_any_order},
        {"elsewhere", elsewhere},
        {"crossed", crossed},
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
        {"persistent", persistent},
        {"beside_non_blocking", beside_non_blocking},
        {"disconnected", disconnected},
#endif
        {0},
    };
    return run_case(argc, argv, cases);
}
