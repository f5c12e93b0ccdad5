/* Programs that the MPI standard allows, and that a drop-in could easily break. With EDITED they
 * call hvd_mpi.h, and otherwise they know nothing of Halved. */
#include "tests/dropin/sums.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef EDITED
#include <hvd_mpi.h>
#define MPI_Allreduce hvd_mpi_allreduce
#define MPI_Iallreduce hvd_mpi_iallreduce
#endif

#define WORLD MPI_COMM_WORLD

enum { SMALL = 128 }; /* floats: the least that any setting gives to Halved */

static void sum(MPI_Comm comm, int count)
{
    float *values = terms(comm, count, sizeof *values, 1);
    CHECK(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, comm) == MPI_SUCCESS);
    CHECK(sum_error(comm, values, count, sizeof *values, 1) == 0);
    free(values);
}

/* A sum over as many ranks as the world has, in their order. */
static float *start_sum(MPI_Comm comm, int count, MPI_Request *request)
{
    float *values = terms(comm, count, sizeof *values, 2);
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, comm, request);
    return values;
}

static void finish_sum(float *values, MPI_Request *request)
{
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(sum_error(WORLD, values, LARGE, sizeof *values, 2) == 0);
    free(values);
}

static MPI_Comm copy_of_world(void)
{
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &copy);
    return copy;
}

static void wake_rank_1(void)
{
    if (world_rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
}

static void rank_1_sleeps(void)
{
    if (world_rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void call_on_delete(MPI_Comm comm, MPI_Comm_delete_attr_function *callback, void *value)
{
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(comm, key, value);
    MPI_Comm_free_keyval(&key);
}

static atomic_int handled;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    handled++;
}

static void count_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
}

/* ---- Communicators in the making ----------------------------------------------------------- */

enum { MAX_PARENTS = 100 };

/* Only rank 0 has begun the duplicates when the first sum starts. */
static void idup_elsewhere(int parent_count)
{
    MPI_Comm parents[MAX_PARENTS] = {WORLD}, copies[MAX_PARENTS];
    MPI_Request requests[MAX_PARENTS];
    for (int i = 1; i < parent_count; i++)
        parents[i] = copy_of_world();
    MPI_Comm summed = copy_of_world();
    if (world_rank != 0)
        sum(summed, LARGE);
    for (int i = 0; i < parent_count; i++)
        MPI_Comm_idup(parents[i], &copies[i], &requests[i]);
    if (world_rank == 0)
        sum(summed, LARGE);
    for (int i = 0; i < parent_count; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Barrier(copies[i]);
    }
    sum(summed, LARGE);
}

/* As many as docs/drop-in.md promises for hvd_mpi.h alone. */
static void some_idups_elsewhere(void)
{
    idup_elsewhere(64);
}

static void many_idups_elsewhere(void)
{
    idup_elsewhere(MAX_PARENTS);
}

enum { WAYS_TO_COMPLETE = 8 };

/* The request that matters is the second. */
static void try_to_complete(int way, MPI_Request requests[2])
{
    MPI_Status statuses[2];
    int done = 0, which[2];
    if (way == 0)
        MPI_Wait(&requests[1], statuses);
    else if (way == 1)
        MPI_Waitall(2, requests, statuses);
    else if (way == 2)
        MPI_Waitany(2, requests, which, statuses);
    else if (way == 3)
        MPI_Waitsome(2, requests, &done, which, statuses);
    else if (way == 4)
        MPI_Test(&requests[1], &done, statuses);
    else if (way == 5)
        MPI_Testall(2, requests, &done, statuses);
    else if (way == 6)
        MPI_Testany(2, requests, which, &done, statuses);
    else
        MPI_Testsome(2, requests, &done, which, statuses);
}

static void start_copy_of_world(int way, MPI_Comm *copy, MPI_Request *request)
{
#ifdef MPI_SESSION_NULL /* which came with this call */
    if (way % 2) {
        MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, copy, request);
        return;
    }
#endif
    (void)way;
    MPI_Comm_idup(WORLD, copy, request);
}

/* In each way, one sum follows a test that fails on rank 0, and one follows the duplicate's end. */
static void idup_completed(void)
{
    for (int way = 0; way < WAYS_TO_COMPLETE; way++) {
        MPI_Comm summed = copy_of_world(), copy;
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        if (world_rank != 0)
            sum(summed, LARGE);
        start_copy_of_world(way, &copy, &requests[1]);
        if (world_rank == 0) {
            try_to_complete(4 + way % 4, requests);
            sum(summed, LARGE);
        }
        while (requests[1] != MPI_REQUEST_NULL)
            try_to_complete(way, requests);
        sum(summed, LARGE);
        MPI_Comm_free(&copy);
        MPI_Comm_free(&summed);
    }
}

/* The duplicate has come further on some ranks than on others when the sum starts. */
static void idup_of_the_same(void)
{
    for (int round = 0; round < 12; round++) {
        MPI_Comm summed = copy_of_world(), copy;
        MPI_Request request;
        MPI_Comm_idup(summed, &copy, &request);
        for (int looks = round * (world_rank + 1) % 5, found; looks > 0; looks--)
            MPI_Iprobe(0, 0, summed, &found, MPI_STATUS_IGNORE);
        sum(summed, LARGE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(copy);
        MPI_Comm_free(&copy);
        MPI_Comm_free(&summed);
    }
}

static void *duplicate_world(void *microseconds_later)
{
    usleep(*(const unsigned *)microseconds_later);
    MPI_Comm copy = copy_of_world();
    MPI_Comm_free(&copy);
    return NULL;
}

/* On rank 0 the duplicate begins at some point of the sum, and elsewhere after it. */
static void dup_on_another_thread(void)
{
    for (unsigned round = 0; round < 8; round++) {
        MPI_Comm summed = copy_of_world();
        unsigned delay = round * 1500;
        pthread_t other;
        if (world_rank != 0)
            sum(summed, LARGE);
        CHECK(pthread_create(&other, NULL, duplicate_world, &delay) == 0);
        if (world_rank == 0)
            sum(summed, LARGE);
        pthread_join(other, NULL);
        MPI_Comm_free(&summed);
    }
}

/* No rank has one to spare for the first sum. Then only rank 0 is short, and has one more for each
 * sum, and at last all have enough. */
static void out_of_communicators(void)
{
    enum { MOST = 1 << 17, TRIES = 20 };
    static MPI_Comm held[MOST];
    MPI_Comm summed[TRIES + 2];
    int count = 0;
    count_errors();
    for (int i = 0; i < TRIES + 2; i++)
        summed[i] = copy_of_world();
    while (count < MOST && MPI_Comm_dup(MPI_COMM_SELF, &held[count]) == MPI_SUCCESS && !handled)
        count++;
    CHECK(handled == 1);
    sum(summed[TRIES], LARGE);
    while (world_rank != 0 && count > 0)
        MPI_Comm_free(&held[--count]);
    for (int spare = 0; spare < TRIES; spare++) {
        sum(summed[spare], LARGE);
        MPI_Comm_free(&summed[spare]);
    }
    while (count > 0)
        MPI_Comm_free(&held[--count]);
    sum(summed[TRIES + 1], LARGE);
    CHECK(handled == 1);
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    CHECK(handled == 2);
}

static void *(*_Atomic during_creation)(void *);

/* Runs `during_creation` once, on another thread, when Halved makes a communicator from WORLD. */
__attribute__((visibility("default"))) int PMPI_Comm_create_group(MPI_Comm comm, MPI_Group group,
                                                                  int tag, MPI_Comm *newcomm)
{
    void *(*action)(void *) = comm == WORLD ? atomic_exchange(&during_creation, NULL) : NULL;
    pthread_t other;
    if (action)
        CHECK(pthread_create(&other, NULL, action, NULL) == 0 && pthread_join(other, NULL) == 0);
    __typeof__(PMPI_Comm_create_group) *next = dlsym(RTLD_NEXT, "PMPI_Comm_create_group");
    return next(comm, group, tag, newcomm);
}

static MPI_Comm made_meanwhile;

static void *copy_world_and_fail(void *unused)
{
    made_meanwhile = copy_of_world();
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    return unused;
}

static void errors_on_another_thread(void)
{
    count_errors();
    MPI_Comm summed = copy_of_world();
    during_creation = copy_world_and_fail;
    sum(summed, LARGE);
    CHECK(handled == 1);
    MPI_Comm_call_errhandler(made_meanwhile, MPI_ERR_OTHER);
    CHECK(handled == 2);
}

/* ---- Communicators that end ---------------------------------------------------------------- */

static int sum_on_delete(MPI_Comm comm, int key, void *count, void *unused)
{
    (void)key, (void)unused;
    sum(comm, *(const int *)count);
    return MPI_SUCCESS;
}

/* MPI gives a freed handle to the next communicator, whose ranks here come in another order. */
static void sum_while_freeing(void)
{
    static int counts[] = {SMALL, LARGE};
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, 0, round % 2 ? -world_rank : 0, &comm);
        call_on_delete(comm, sum_on_delete, &counts[0]);
        if (round > 0)
            call_on_delete(comm, sum_on_delete, &counts[1]);
        if (round > 1)
            sum(comm, LARGE);
        MPI_Comm_free(&comm);
    }
}

/* Rank 1 starts its part of the sum only after rank 0 has freed the communicator. */
static void free_before_the_sum(void)
{
    MPI_Comm comm = copy_of_world();
    MPI_Request request;
    sum(comm, LARGE);
    rank_1_sleeps();
    float *values = start_sum(comm, LARGE, &request);
    MPI_Comm_free(&comm);
    wake_rank_1();
    finish_sum(values, &request);
}

static int last_words(MPI_Comm self, int key, void *value, void *unused)
{
    (void)self, (void)key, (void)value, (void)unused;
    wake_rank_1();
    sum(WORLD, LARGE);
    return MPI_SUCCESS;
}

/* Rank 0 is inside MPI_Finalize while the others still work, and only it frees the communicator. */
static void sum_while_finalizing(void)
{
    if (world_rank == 0)
        call_on_delete(MPI_COMM_SELF, last_words, NULL);
    MPI_Comm comm = copy_of_world();
    sum(WORLD, LARGE);
    sum(comm, LARGE);
    if (world_rank == 0) {
        MPI_Comm_free(&comm);
        return;
    }
    rank_1_sleeps();
    sum(WORLD, LARGE);
}

/* ---- Waits --------------------------------------------------------------------------------- */

/* Rank 1 starts its part of each sum only after a write has ended, which needs rank 0 to wait. */
static void wait_for_files_once(MPI_File file)
{
    static char data[1 << 16];
    MPI_Request requests[2];
    rank_1_sleeps();
    float *values = start_sum(WORLD, LARGE, &requests[0]);
    MPI_File_iwrite_at(file, 0, data, sizeof data, MPI_CHAR, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    wake_rank_1();
    finish_sum(values, &requests[0]);

    MPI_Status statuses[2];
    MPI_File_iwrite_at_all(file, 0, data, sizeof data, MPI_CHAR, &requests[1]);
    if (world_rank == 1)
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    values = start_sum(WORLD, LARGE, &requests[0]);
    MPI_Waitall(2, requests, statuses);
    finish_sum(values, &requests[0]);
}

/* Then many writes beside one pending sum, which Open MPI bears from only one thread. */
static void wait_for_files(void)
{
    MPI_File file;
    MPI_Request summing, writing;
    sum(WORLD, LARGE);
    CHECK(MPI_File_open(WORLD, "written", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                        &file) == MPI_SUCCESS);
    wait_for_files_once(file);
    rank_1_sleeps();
    float *values = start_sum(WORLD, LARGE, &summing);
    for (int i = 0; world_rank == 0 && i < 1000; i++) {
        MPI_File_iwrite_at(file, 0, &i, 1, MPI_INT, &writing);
        MPI_Wait(&writing, MPI_STATUS_IGNORE);
    }
    wake_rank_1();
    finish_sum(values, &summing);
    MPI_File_close(&file);
}

/* A sum and a receive fail on purpose, while rank 0 has another sum pending. */
static void one_handler_call_for_each_error(void)
{
    MPI_Request unequal, truncated, good;
    char letters[2] = "";
    count_errors();
    sum(WORLD, LARGE);
    float *spoilt = start_sum(WORLD, LARGE + world_rank, &unequal);
    if (world_rank == 1)
        MPI_Send(letters, 2, MPI_CHAR, 0, 1, WORLD);
    rank_1_sleeps();
    float *values = start_sum(WORLD, LARGE, &good);
    MPI_Wait(&unequal, MPI_STATUS_IGNORE);
    CHECK(handled == 1);
    if (world_rank == 0) {
        MPI_Irecv(letters, 1, MPI_CHAR, 1, 1, WORLD, &truncated);
        MPI_Wait(&truncated, MPI_STATUS_IGNORE);
        CHECK(handled == 2);
    }
    wake_rank_1();
    finish_sum(values, &good);
    free(spoilt);
}

/* ---- Calls that stay MPI's ----------------------------------------------------------------- */

static atomic_int sums_in_mpi, attributes_set, splits;

#define COUNTED(counter, name, parameters, arguments)                   \
    __attribute__((visibility("default"))) int name parameters          \
    {                                                                   \
        (counter)++;                                                    \
        __typeof__(name) *next = dlsym(RTLD_NEXT, #name);               \
        return next arguments; /* NOLINT(bugprone-macro-parentheses) */ \
    }

COUNTED(sums_in_mpi, PMPI_Allreduce,
        (const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
         MPI_Comm comm),
        (sendbuf, recvbuf, count, datatype, op, comm))
COUNTED(attributes_set, PMPI_Comm_set_attr, (MPI_Comm comm, int comm_keyval, void *attribute_val),
        (comm, comm_keyval, attribute_val))
COUNTED(splits, PMPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm),
        (comm, color, key, newcomm))

/* On one node. Without the preload the ranks must still agree on the settings, and remember them.
 */
static void no_trace(void)
{
    MPI_Comm comm = copy_of_world();
    sums_in_mpi = attributes_set = splits = 0;
    sum(comm, SMALL);
    sum(comm, LARGE);
    CHECK(splits == 0);
#ifndef EDITED
    CHECK(sums_in_mpi == 2 && attributes_set == 0);
#endif
}

/* ---- Beyond MPI_COMM_WORLD ----------------------------------------------------------------- */

/* The child is a job of its own, with one sum, and ends after its parent. */
static void spawn(void)
{
    MPI_Comm other, all;
    MPI_Comm_get_parent(&other);
    bool is_child = other != MPI_COMM_NULL;
    if (!is_child) {
        char path[4096] = "";
        CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
        sum(WORLD, LARGE);
        MPI_Comm_spawn(path, (char *[]){"single", "spawn", NULL}, 1, MPI_INFO_NULL, 0, WORLD,
                       &other, MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(other, is_child, &all);
    sum(all, LARGE);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

#ifdef MPI_SESSION_NULL
/* A library's session, which goes on after the program's MPI_Finalize. */
static void session(void)
{
    MPI_Session own;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
    MPI_Group_from_session_pset(own, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "library", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    sum(comm, LARGE);
    MPI_Finalize();
    sum(comm, LARGE);
    MPI_Comm_free(&comm);
    exit(MPI_Session_finalize(&own));
}
#endif

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        {"some_idups_elsewhere", some_idups_elsewhere},
        {"many_idups_elsewhere", many_idups_elsewhere},
        {"idup_completed", idup_completed},
        {"idup_of_the_same", idup_of_the_same},
        {"dup_on_another_thread", dup_on_another_thread},
        {"out_of_communicators", out_of_communicators},
        {"errors_on_another_thread", errors_on_another_thread},
        {"sum_while_freeing", sum_while_freeing},
        {"free_before_the_sum", free_before_the_sum},
        {"sum_while_finalizing", sum_while_finalizing},
        {"wait_for_files", wait_for_files},
        {"handlers", one_handler_call_for_each_error},
        {"no_trace", no_trace},
        {"spawn", spawn},
#ifdef MPI_SESSION_NULL
        {"session", session},
#endif
        {0},
    };
    return run_case(argc, argv, cases);
}
