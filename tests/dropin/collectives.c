/* Each collective that Halved may take, beside MPI's own result, which the PMPI_ names give. */
#include "tests/dropin/sums.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD

enum { PIECE = 9001, GAP = 7, MAX_RANKS = 4, ROOM = 2 * MAX_RANKS * (3 * PIECE + GAP) };

static double input[ROOM], ours[ROOM], mpis[ROOM];
static int counts[MAX_RANKS], offsets[MAX_RANKS];

/* The values have 30 bits, so their sums are exact in any order. */
static void fill(double *values, int which)
{
    for (int i = 0; i < ROOM; i++)
        values[i] = ldexp(round(ldexp(sin(i * 0.37 + 5 * world_rank + which), 30)), -30);
}

static const void *prepare(bool in_place)
{
    fill(input, 1);
    fill(ours, 2);
    fill(mpis, 2);
    return in_place ? MPI_IN_PLACE : input;
}

/* The first `count` values are MPI's, or within the codec's bound and not all the same. */
static void compare(int count, bool coded)
{
    const char *codec = getenv("HVD_CODEC");
    bool lossy = coded && codec && strcmp(codec, "rel:1e-5") == 0;
    double worst = 0;
    for (int i = 0; i < count; i++)
        worst = fabs(ours[i] - mpis[i]) <= worst ? worst : fabs(ours[i] - mpis[i]);
    CHECK(lossy ? worst > 0 && worst <= 1e-5 : worst == 0);
}

static void check_input_is_whole(void)
{
    fill(mpis, 1);
    CHECK(memcmp((char *)input, (char *)mpis, sizeof input) == 0);
}

/* With three ranks or more, one piece is empty. */
static int uneven(int from, int to)
{
    return world_size > 2 && from == 1 && to == 0 ? 0 : PIECE + 1000 * from + 300 * to;
}

/* ---- Sums ---------------------------------------------------------------------------------- */

enum { BLOCKING, NON_BLOCKING, PERSISTENT };

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define INIT(name, ...) CHECK(name(__VA_ARGS__, MPI_INFO_NULL, &request) == MPI_SUCCESS)
#else
#define INIT(name, ...) CHECK(false)
#endif

static void finish(MPI_Request *request, int form)
{
    if (form == PERSISTENT)
        MPI_Start(request);
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    if (form == PERSISTENT)
        MPI_Request_free(request);
    CHECK(*request == MPI_REQUEST_NULL);
}

#define SUM(Name, name, sent, ...)                                   \
    do {                                                             \
        MPI_Request request = MPI_REQUEST_NULL;                      \
        if (form == BLOCKING)                                        \
            MPI_##Name(sent, ours, __VA_ARGS__, WORLD);              \
        else if (form == NON_BLOCKING)                               \
            MPI_I##name(sent, ours, __VA_ARGS__, WORLD, &request);   \
        else                                                         \
            INIT(MPI_##Name##_init, sent, ours, __VA_ARGS__, WORLD); \
        finish(&request, form);                                      \
        PMPI_##Name(sent, mpis, __VA_ARGS__, WORLD);                 \
    } while (0)

static void allreduce(int form, bool in_place)
{
    const void *sent = prepare(in_place);
    SUM(Allreduce, allreduce, sent, PIECE, MPI_DOUBLE, MPI_SUM);
    compare(ROOM, true);
}

/* The other ranks' outputs must stay as they were. */
static void reduce(int form, bool in_place)
{
    int root = in_place ? 0 : world_size - 1;
    const void *sent = prepare(in_place && world_rank == root);
    SUM(Reduce, reduce, sent, PIECE, MPI_C_DOUBLE_COMPLEX, MPI_SUM, root);
    compare(ROOM, world_rank == root);
}

/* In place, what follows the result is undefined. */
static void reduce_scatter(int form, bool in_place)
{
    const void *sent = prepare(in_place);
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = uneven(rank, 0);
    SUM(Reduce_scatter, reduce_scatter, sent, counts, MPI_C_DOUBLE_COMPLEX, MPI_SUM);
    bool coded = counts[world_rank] > 0;
#if OMPI_MAJOR_VERSION >= 5
    coded &= form != NON_BLOCKING;
#endif
    compare(in_place ? 2 * counts[world_rank] : ROOM, coded);
}

static void reduce_scatter_block(int form, bool in_place)
{
    const void *sent = prepare(in_place);
    SUM(Reduce_scatter_block, reduce_scatter_block, sent, PIECE, MPI_DOUBLE, MPI_SUM);
    compare(in_place ? PIECE : ROOM, true);
}

static void sums_in(int form)
{
    void (*const calls[])(int, bool) = {allreduce, reduce, reduce_scatter, reduce_scatter_block};
    for (int i = 0; i < 8; i++) {
        calls[i / 2](form, i % 2);
        check_input_is_whole();
    }
}

static void blocking(void)
{
    sums_in(BLOCKING);
}

static void non_blocking(void)
{
    sums_in(NON_BLOCKING);
}

static void persistent(void)
{
    sums_in(PERSISTENT);
}

/* ---- Calls that move data ------------------------------------------------------------------ */

#define MOVE(name, sending, ...)                                \
    CHECK(MPI_##name(sending, ours, __VA_ARGS__, WORLD) == 0 && \
          PMPI_##name(sending, mpis, __VA_ARGS__, WORLD) == 0)
#define SENDING(...) __VA_ARGS__

/* Either one after the other, or from the last rank to the first with gaps between. */
static void place(const int *lengths, int *starts, bool scattered)
{
    for (int i = 0, next = 0; i < world_size; i++) {
        int rank = scattered ? world_size - 1 - i : i;
        starts[rank] = next;
        next += lengths[rank] + (scattered ? GAP : 0);
    }
}

static void alltoallv(bool in_place, bool scattered)
{
    int leaving[MAX_RANKS], starts[MAX_RANKS];
    const void *sent = prepare(in_place);
    for (int rank = 0; rank < world_size; rank++) {
        leaving[rank] = in_place ? uneven(rank + world_rank, 0) : uneven(world_rank, rank);
        counts[rank] = in_place ? leaving[rank] : uneven(rank, world_rank);
    }
    place(leaving, starts, scattered);
    place(counts, offsets, scattered);
    MOVE(Alltoallv, SENDING(sent, leaving, starts, MPI_DOUBLE), counts, offsets, MPI_DOUBLE);
    compare(ROOM, true);
}

static void allgatherv(bool in_place, bool scattered)
{
    const void *sent = prepare(in_place);
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = uneven(rank, 0);
    place(counts, offsets, scattered);
    MOVE(Allgatherv, SENDING(sent, counts[world_rank], MPI_C_DOUBLE_COMPLEX), counts, offsets,
         MPI_C_DOUBLE_COMPLEX);
    compare(ROOM, true);
}

static void check_all_ranks_have_the_same(int count)
{
    memcpy(mpis, ours, sizeof ours);
    PMPI_Bcast(mpis, count, MPI_DOUBLE, 0, WORLD);
    compare(count, false);
}

static void bcast(int root, bool coded)
{
    prepare(false);
    MPI_Bcast(ours, PIECE, MPI_DOUBLE, root, WORLD);
    PMPI_Bcast(mpis, PIECE, MPI_DOUBLE, root, WORLD);
    compare(ROOM, coded);
    check_all_ranks_have_the_same(PIECE);
}

static void moves(void)
{
    for (int in_place = 0; in_place < 2; in_place++) {
        const void *sent = prepare(in_place);
        MOVE(Alltoall, SENDING(sent, PIECE, MPI_C_DOUBLE_COMPLEX), PIECE, MPI_C_DOUBLE_COMPLEX);
        compare(ROOM, true);
        prepare(in_place);
        MOVE(Allgather, SENDING(sent, PIECE, MPI_DOUBLE), PIECE, MPI_DOUBLE);
        compare(ROOM, true);
        check_all_ranks_have_the_same(PIECE * world_size);
        for (int scattered = 0; scattered < 2; scattered++) {
            alltoallv(in_place, scattered);
            allgatherv(in_place, scattered);
        }
        check_input_is_whole();
        bcast(in_place, true);
    }
}

static void unnamed(void)
{
    const void *sent = prepare(false);
    MOVE(Alltoall, SENDING(sent, PIECE, MPI_DOUBLE), PIECE, MPI_DOUBLE);
    compare(ROOM, false);
    bcast(0, false);
}

/* MPI lets one rank describe the same values with another type. */
static void one_rank_has_a_derived_type(void)
{
    MPI_Datatype all;
    MPI_Type_contiguous(PIECE, MPI_DOUBLE, &all);
    MPI_Type_commit(&all);
    const void *sent = prepare(false);
    MOVE(Alltoall, SENDING(sent, world_rank ? 1 : PIECE, world_rank ? all : MPI_DOUBLE), PIECE,
         MPI_DOUBLE);
    compare(ROOM, false);
    MPI_Type_free(&all);
}

static void the_root_cannot_write(void)
{
    prepare(false);
    void *constant = mmap(NULL, sizeof ours, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memcpy(constant, ours, sizeof ours), sizeof ours, PROT_READ) == 0);
    MPI_Bcast(world_rank == 0 ? constant : ours, PIECE, MPI_DOUBLE, 0, WORLD);
    PMPI_Bcast(mpis, PIECE, MPI_DOUBLE, 0, WORLD);
    compare(ROOM, false);
    munmap(constant, sizeof ours);
}

/* Only ranks 0 and 1 exchange anything, so the others cannot tell the call's size. */
static void some_ranks_send_nothing(int count, bool coded)
{
    const void *sent = prepare(false);
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = rank + world_rank == 1 ? count : 0;
    place(counts, offsets, false);
    MOVE(Alltoallv, SENDING(sent, counts, offsets, MPI_DOUBLE), counts, offsets, MPI_DOUBLE);
    compare(ROOM, coded && world_rank < 2);
}

static void awkward(void)
{
    one_rank_has_a_derived_type();
    the_root_cannot_write();
    some_ranks_send_nothing(PIECE, true);
    some_ranks_send_nothing(200, false);
    const void *sent = prepare(false);
    MOVE(Allgather, SENDING(sent, PIECE, MPI_INT64_T), PIECE, MPI_INT64_T);
    compare(ROOM, false);
}

static void different_roots(void)
{
    MPI_Reduce(prepare(false), ours, PIECE, MPI_DOUBLE, MPI_SUM, world_rank, WORLD);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {{"blocking", blocking},
                                      {"non_blocking", non_blocking},
                                      {"persistent", persistent},
                                      {"moves", moves},
                                      {"unnamed", unnamed},
                                      {"awkward", awkward},
                                      {"different_roots", different_roots},
                                      {0}};
    return run_case(argc, argv, cases);
}
