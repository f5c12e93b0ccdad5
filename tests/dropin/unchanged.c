/* A program that knows nothing of Halved. `launches` has the calls that each case must count. */
#include "tests/dropin/sums.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

/* Two calls: out of place, and in place. */
static void sum_of(MPI_Comm comm, MPI_Datatype type, size_t width, int floats, int count)
{
    size_t n = (size_t)count * (size_t)floats;
    void *mine = terms(comm, n, width, count), *sum = terms(comm, n, width, 0);
    CHECK(MPI_Allreduce(mine, sum, count, type, MPI_SUM, comm) == MPI_SUCCESS);
    CHECK(sum_error(comm, sum, n, width, count) == 0);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, mine, count, type, MPI_SUM, comm) == MPI_SUCCESS);
    CHECK(sum_error(comm, mine, n, width, count) == 0);
    free(mine);
    free(sum);
}

static void sum_floats(MPI_Comm comm, int count)
{
    sum_of(comm, MPI_FLOAT, sizeof(float), 1, count);
}

static void types(void)
{
    sum_floats(WORLD, LARGE);
    sum_of(WORLD, MPI_DOUBLE, 8, 1, LARGE);
    sum_of(WORLD, MPI_C_FLOAT_COMPLEX, 4, 2, LARGE);
    sum_of(WORLD, MPI_C_DOUBLE_COMPLEX, 8, 2, LARGE);
    sum_floats(WORLD, 5);
}

/* q8 at a size that goes to MPI when exact: near the sum, and not on it. */
static void coded(void)
{
    enum { COUNT = 1 << 15 };
    float *sum = terms(WORLD, COUNT, sizeof *sum, 1);
    MPI_Allreduce(MPI_IN_PLACE, sum, COUNT, MPI_FLOAT, MPI_SUM, WORLD);
    double error = sum_error(WORLD, sum, COUNT, sizeof *sum, 1);
    CHECK(error > 0 && error < 30);
    free(sum);
    sum_floats(WORLD, 1000);
}

/* For abs:10, whose grid is coarser than the terms. */
static void bounded(void)
{
    double *sum = terms(WORLD, LARGE, sizeof *sum, 1);
    MPI_Allreduce(MPI_IN_PLACE, sum, LARGE, MPI_DOUBLE, MPI_SUM, WORLD);
    double error = sum_error(WORLD, sum, LARGE, sizeof *sum, 1);
    CHECK(error > 0 && error <= 10);
    free(sum);
}

static void sizes(void)
{
    sum_floats(WORLD, 1 << 15);
    sum_floats(WORLD, LARGE);
    sum_floats(WORLD, 8 << 20);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void add_floats(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size = 0;
    MPI_Type_size(*type, &size);
    for (size_t i = 0; i < (size_t)*count * (size_t)size / sizeof(float); i++)
        ((float *)inout)[i] += ((float *)in)[i];
}

static void passed_by_own_op(MPI_Datatype type, int floats)
{
    MPI_Op own;
    MPI_Op_create(add_floats, 1, &own);
    size_t n = (size_t)LARGE * (size_t)floats;
    float *sum = terms(WORLD, n, sizeof *sum, 2);
    MPI_Allreduce(MPI_IN_PLACE, sum, LARGE, type, own, WORLD);
    CHECK(sum_error(WORLD, sum, n, sizeof *sum, 2) == 0);
    free(sum);
    MPI_Op_free(&own);
}

static void passed_by_integers(void)
{
    static struct {
        int value, rank;
    } pairs[LARGE];
    pairs[LARGE - 1].value = pairs[LARGE - 1].rank = world_rank;
    MPI_Allreduce(MPI_IN_PLACE, pairs, LARGE, MPI_2INT, MPI_MAXLOC, WORLD);
    CHECK(pairs[LARGE - 1].rank == world_size - 1);
    MPI_Allreduce(MPI_IN_PLACE, pairs, 2 * LARGE, MPI_INT, MPI_SUM, WORLD);
    CHECK(pairs[LARGE - 1].rank == (world_size - 1) * world_size);
}

/* Of 2 ranks, each gets the other's part. */
static void passed_between_groups(void)
{
    MPI_Comm inter;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, 1 - world_rank, 0, &inter);
    static float mine[LARGE], theirs[LARGE];
    mine[LARGE - 1] = (float)world_rank + 0.3F;
    MPI_Allreduce(mine, theirs, LARGE, MPI_FLOAT, MPI_SUM, inter);
    CHECK(theirs[LARGE - 1] == (float)(1 - world_rank) + 0.3F);
    MPI_Comm_free(&inter);
}

static void passed(void)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_FLOAT, &pair);
    MPI_Type_commit(&pair);
    passed_by_own_op(MPI_FLOAT, 1);
    passed_by_own_op(pair, 2);
    MPI_Type_free(&pair);
    passed_by_integers();
    passed_between_groups();
    sum_floats(WORLD, 0);
    sum_floats(MPI_COMM_SELF, LARGE);
}

/* ---- Communicators ------------------------------------------------------------------------- */

static int entries(const char *folder)
{
    DIR *listing = opendir(folder);
    int count = 0;
    while (listing && readdir(listing))
        count++;
    CHECK(listing && closedir(listing) == 0);
    return count;
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void sum_in_background(MPI_Comm *comm, bool free_early)
{
    MPI_Comm like = *comm;
    MPI_Request request;
    float *sum = terms(like, LARGE, sizeof *sum, 3);
    MPI_Iallreduce(MPI_IN_PLACE, sum, LARGE, MPI_FLOAT, MPI_SUM, like, &request);
    if (free_early) {
        MPI_Comm_free(comm);
        like = WORLD;
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum_error(like, sum, LARGE, sizeof *sum, 3) == 0);
    free(sum);
}

/* MPI gives a freed handle to the next communicator, which here has other ranks. */
static void churn(void)
{
    size_t heap = 0;
    int threads = 0;
    for (int i = 0; i < 12; i++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, i % 2 && world_rank == 1, -world_rank, &comm);
        sum_floats(comm, LARGE);
        sum_in_background(&comm, i % 2 == 0);
        if (comm != MPI_COMM_NULL)
            MPI_Comm_free(&comm);
        if (i == 3) {
            heap = heap_in_use();
            threads = entries("/proc/self/task");
        }
    }
    CHECK(heap_in_use() < heap + (4 << 20));
    CHECK(entries("/proc/self/task") <= threads + 1); /* a joined thread may linger in the list */
}

/* On MPICH, rank 0's communicator outlives MPI_Comm_free until its receive completes. */
static void free_with_a_request_pending(void)
{
    MPI_Comm comm;
    MPI_Request request = MPI_REQUEST_NULL;
    int token = world_rank;
    MPI_Comm_dup(WORLD, &comm);
    sum_floats(comm, LARGE);
    if (world_rank == 0)
        MPI_Irecv(&token, 1, MPI_INT, 1, 0, comm, &request);
    else if (world_rank == 1)
        MPI_Send(&token, 1, MPI_INT, 0, 0, comm);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(world_rank > 1 || token == 1);
}

static void many_communicators(void)
{
    MPI_Comm comms[40];
    for (size_t i = 0; i < sizeof comms / sizeof(MPI_Comm); i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        sum_floats(comms[i], LARGE);
    }
}

static int count_copy(MPI_Comm comm, int key, void *copies, void *in, void *out, int *copied)
{
    (void)comm, (void)key, (void)in, (void)out;
    ++*(int *)copies;
    *copied = 0;
    return MPI_SUCCESS;
}

static void attributes_are_not_copied(void)
{
    MPI_Comm comm;
    int key = MPI_KEYVAL_INVALID, copies = 0;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(count_copy, MPI_COMM_NULL_DELETE_FN, &key, &copies);
    MPI_Comm_set_attr(comm, key, NULL);
    sum_floats(comm, LARGE);
    CHECK(copies == 0);
    MPI_Comm_free(&comm);
}

static void *sum_repeatedly(void *comm)
{
    for (int i = 0; i < 5; i++)
        sum_floats(*(MPI_Comm *)comm, LARGE + i);
    sum_in_background(comm, false);
    return NULL;
}

/* Ranks start their threads in different orders, and leave the communicators to MPI_Finalize. */
static void threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t running[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        CHECK(
            !pthread_create(&running[i], NULL, sum_repeatedly, &comms[(i + world_rank) % THREADS]));
    for (int i = 0; i < THREADS; i++)
        pthread_join(running[i], NULL);
}

/* ---- Non-blocking calls -------------------------------------------------------------------- */

enum { PENDING = 3, WAYS = 9 };

static void complete(MPI_Request *requests, int count, int way)
{
    int done = 0, some = 0, which[PENDING + 1];
    MPI_Status statuses[PENDING + 1];
    for (int left = count; left > 0;) {
        MPI_Request *last = &requests[left - 1];
        switch (way) {
        case 0: MPI_Wait(last, statuses), some = 1; break;
        case 1: MPI_Test(last, &some, statuses); break;
        case 2: MPI_Waitall(count, requests, statuses), some = count; break;
        case 3: MPI_Testall(count, requests, &done, statuses), some = done ? count : 0; break;
        case 4: MPI_Waitany(count, requests, which, statuses), some = 1; break;
        case 5: MPI_Testany(count, requests, which, &some, statuses); break;
        case 6: MPI_Waitsome(count, requests, &some, which, statuses); break;
        case 7: MPI_Testsome(count, requests, &some, which, statuses); break;
        default:
            MPI_Request_get_status(*last, &some, statuses);
            if (some)
                MPI_Wait(last, statuses);
        }
        left -= some;
    }
    for (int i = 0; i < count; i++)
        CHECK(requests[i] == MPI_REQUEST_NULL);
}

/* Each rank completes them in another way, beside a request of MPI's own and blocking calls. */
static void waits(void)
{
    for (int way = 0; way < WAYS; way++) {
        MPI_Request requests[PENDING + 1];
        float *sums[PENDING];
        for (int i = 0; i < PENDING; i++) {
            sums[i] = terms(WORLD, LARGE, sizeof(float), i);
            MPI_Iallreduce(MPI_IN_PLACE, sums[i], LARGE, MPI_FLOAT, MPI_SUM, WORLD, &requests[i]);
        }
        MPI_Ibarrier(WORLD, &requests[PENDING]);
        if (way % 3 == 0)
            sum_floats(WORLD, LARGE);
        complete(requests, PENDING + 1, (way + world_rank) % WAYS);
        for (int i = 0; i < PENDING; i++) {
            CHECK(sum_error(WORLD, sums[i], LARGE, sizeof(float), i) == 0);
            free(sums[i]);
        }
    }
}

/* The result arrives while the program makes no call to MPI. */
static void progress(void)
{
    MPI_Request request;
    float *mine = terms(WORLD, LARGE, sizeof *mine, 4), *sum = terms(WORLD, LARGE, sizeof *sum, 0);
    MPI_Iallreduce(mine, sum, LARGE, MPI_FLOAT, MPI_SUM, WORLD, &request);
    for (int naps = 0; sum_error(WORLD, sum, LARGE, sizeof *sum, 4) != 0; naps++) {
        CHECK(naps < 1000);
        usleep(10000);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(mine);
    free(sum);
}

/* Rank 1 starts only once rank 0's call has returned, so a set-up inside it would never end. */
static void unprepared(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    float *sum = terms(comm, LARGE, sizeof *sum, 5);
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, sum, LARGE, MPI_FLOAT, MPI_SUM, comm, &request);
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum_error(comm, sum, LARGE, sizeof *sum, 5) == 0);
    free(sum);
    MPI_Comm_free(&comm);
}

#if MPI_VERSION >= 4
static void large_counts(void)
{
    for (int count = 9; count <= LARGE; count += LARGE - 9) {
        MPI_Request request;
        float *mine = terms(WORLD, count, sizeof *mine, 6), *sum = terms(WORLD, count, 4, 0);
        MPI_Allreduce_c(mine, sum, count, MPI_FLOAT, MPI_SUM, WORLD);
        MPI_Iallreduce_c(MPI_IN_PLACE, mine, count, MPI_FLOAT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum_error(WORLD, sum, count, 4, 6) == 0 && sum_error(WORLD, mine, count, 4, 6) == 0);
        free(mine);
        free(sum);
    }
}
#endif

/* ---- Others -------------------------------------------------------------------------------- */

static void mismatch(void)
{
    sum_floats(WORLD, LARGE + world_rank);
}

static void version(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    printf("%.*s\n", (int)strcspn(text, ",\n"), text);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        {"types", types},
        {"coded", coded},
        {"sizes", sizes},
        {"passed", passed},
        {"churn", churn},
        {"pending", free_with_a_request_pending},
        {"many", many_communicators},
        {"attributes", attributes_are_not_copied},
        {"bounded", bounded},
        {"threads", threads},
        {"waits", waits},
        {"progress", progress},
        {"unprepared", unprepared},
        {"mismatch", mismatch},
        {"version", version},
#if MPI_VERSION >= 4
        {"large_counts", large_counts},
#endif
        {0},
    };
    return run_case(argc, argv, cases);
}
