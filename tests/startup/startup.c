/* Jobs in which rank 1 is missing or stuck while Halved sets up or ends, and jobs with servers.
 * Called as: startup none|single|multiple CASE, where the first word says how it starts MPI. */
#include <dlfcn.h>
#include <hvd_mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LARGE = 1 << 18 };
static float values[LARGE];

static bool is_rank_1(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    rank = rank ? rank : getenv("PMI_RANK");
    return rank && strcmp(rank, "1") == 0;
}

static void rank_1_hangs(void)
{
    while (is_rank_1())
        pause();
}

/* Rank 1 is stuck for good, so its own timeout does not end it either. If two ranks exit at once
 * while one is in MPI_Finalize, Open MPI 4's mpirun itself can hang or crash. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): it replaces libc's
__attribute__((visibility("default"))) void _exit(int status)
{
    rank_1_hangs();
    for (;;)
        syscall(SYS_exit_group, status);
}

/* Rank 1 hangs at the next call of this function of MPI's. */
static _Atomic(const char *) trap = "";

#define TRAPPED(name, parameters, arguments)                   \
    __attribute__((visibility("default"))) int name parameters \
    {                                                          \
        if (strcmp(trap, #name) == 0)                          \
            rank_1_hangs();                                    \
        __typeof__(name) *next = dlsym(RTLD_NEXT, #name);      \
        return next arguments;                                 \
    }

TRAPPED(PMPI_Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *newcomm),
        (comm, color, key, newcomm))
TRAPPED(PMPI_Iallgather,
        (const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
         MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request),
        (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm, request))
TRAPPED(PMPI_Ireduce_scatter_block,
        (const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype, MPI_Op op,
         MPI_Comm comm, MPI_Request *request),
        (sendbuf, recvbuf, recvcount, datatype, op, comm, request))
TRAPPED(PMPI_Finalize, (void), ())

static void succeed(hvd_status status)
{
    if (status != HVD_OK) {
        fprintf(stderr, "unexpected: %s\n", hvd_last_error());
        _Exit(2);
    }
}

/* ---- Each of these returns whether the timeout was returned to it. ------------------------- */

static bool absent_from_init(void)
{
    rank_1_hangs();
    hvd_status first = hvd_init();
    return first == HVD_ERR_TIMEOUT && hvd_init() == HVD_ERR_STATE;
}

static bool absent_from_serve(void)
{
    rank_1_hangs();
    return hvd_serve_comm(MPI_COMM_WORLD) == HVD_ERR_TIMEOUT;
}

static bool stuck_in_init(void)
{
    trap = "PMPI_Comm_split";
    return hvd_init() == HVD_ERR_TIMEOUT;
}

static bool stuck_in_adding_a_set(void)
{
    hvd_process_set set = 0;
    succeed(hvd_init());
    trap = "PMPI_Comm_split";
    return hvd_add_process_set((int[]){0, 1}, 2, &set) == HVD_ERR_TIMEOUT &&
           hvd_barrier(NULL) == HVD_ERR_STATE;
}

static bool stuck_in_removing_a_set(void)
{
    hvd_process_set set = 0;
    succeed(hvd_init());
    succeed(hvd_add_process_set((int[]){0, 1}, 2, &set));
    trap = "PMPI_Ireduce_scatter_block";
    return hvd_remove_process_set(set) == HVD_ERR_TIMEOUT && hvd_barrier(NULL) == HVD_ERR_STATE;
}

static bool stuck_in_a_mesh(void)
{
    hvd_mesh_place mesh;
    succeed(hvd_init());
    trap = "PMPI_Iallgather";
    return hvd_mesh(1, 2, HVD_MESH_ROWS, &mesh) == HVD_ERR_TIMEOUT;
}

static bool stuck_in_shutdown_at(const char *function)
{
    succeed(hvd_init());
    trap = function;
    return hvd_shutdown() == HVD_ERR_TIMEOUT;
}

static bool stuck_in_shutdown(void)
{
    return stuck_in_shutdown_at("PMPI_Ireduce_scatter_block");
}

static bool stuck_in_finalize(void)
{
    return stuck_in_shutdown_at("PMPI_Finalize");
}

static bool sum_fails(const char *words)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int code = hvd_mpi_allreduce(MPI_IN_PLACE, values, LARGE, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return code != MPI_SUCCESS && strstr(hvd_last_error(), words);
}

static bool absent_from_the_first_sum(void)
{
    rank_1_hangs();
    return sum_fails("timed out: ") && sum_fails("an earlier call");
}

static bool stuck_in_the_first_sum(void)
{
    trap = "PMPI_Comm_split";
    return sum_fails("timed out: ") && sum_fails("an earlier call");
}

/* ---- These end well ------------------------------------------------------------------------ */

static void sum_ones(void)
{
    hvd_statistics stats = HVD_STATISTICS_INIT;
    for (int i = 0; i < LARGE; i++)
        values[i] = 1;
    succeed(hvd_allreduce(values, values, LARGE, HVD_FLOAT32, HVD_SUM, NULL));
    succeed(hvd_stats(&stats));
    if (hvd_rank() == 0)
        printf("%d ranks sum to %g, %s\n", hvd_size(), values[LARGE - 1],
               strcmp(stats.algorithm, "served") == 0 ? "served" : "alone");
}

static bool two_lives(void)
{
    for (int life = 0; life < 2; life++) {
        succeed(hvd_init());
        sum_ones();
        succeed(hvd_shutdown());
    }
    exit(MPI_Finalize());
}

static bool no_shutdown(void)
{
    succeed(hvd_init());
    sum_ones();
    exit(MPI_Finalize());
}

#define CASE(name)  \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*run)(void);
    } cases[] = {CASE(absent_from_init),
                 CASE(absent_from_serve),
                 CASE(stuck_in_init),
                 CASE(stuck_in_adding_a_set),
                 CASE(stuck_in_removing_a_set),
                 CASE(stuck_in_a_mesh),
                 CASE(stuck_in_shutdown),
                 CASE(stuck_in_finalize),
                 CASE(absent_from_the_first_sum),
                 CASE(stuck_in_the_first_sum),
                 CASE(two_lives),
                 CASE(no_shutdown)};
    for (size_t i = 0; argc == 3 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, argv[2]) != 0)
            continue;
        int level = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
        if (strcmp(argv[1], "none") != 0)
            MPI_Init_thread(NULL, NULL, level, &level);
        fputs(cases[i].run() ? "the timeout was returned\n" : "something else came back\n", stderr);
        _Exit(1);
    }
    return 2;
}
