/* A program that calls hvd_mpi.h itself, without hvd_init. */
#include "tests/dropin/sums.h"

#include <dlfcn.h>
#include <hvd_mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int sum_with(float *values, int count, const hvd_options *options)
{
    return hvd_mpi_allreduce_with(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, WORLD, options);
}

static double error_with(int count, const hvd_options *options)
{
    float *sum = terms(WORLD, count, sizeof *sum, 1);
    CHECK(sum_with(sum, count, options) == MPI_SUCCESS);
    double error = sum_error(WORLD, sum, count, sizeof *sum, 1);
    free(sum);
    return error;
}

static void options(void)
{
    CHECK(error_with(LARGE, NULL) == 0);
    double error = error_with(1 << 15, HVD_OPTIONS(.codec = "q8"));
    CHECK(error > 0 && error < 30);
    CHECK(error_with(1000, HVD_OPTIONS(.codec = "q8")) == 0);

    /* A name brings no feedback here, so the exact call has no residual to add. */
    CHECK(error_with(1 << 15, HVD_OPTIONS(.codec = "q2", .name = "w")) > 0);
    CHECK(error_with(1 << 15, HVD_OPTIONS(.name = "w")) == 0);

    float one = 1;
    CHECK(sum_with(&one, 1, HVD_OPTIONS(.postscale = 0.25)) == MPI_SUCCESS);
    CHECK(one == (float)world_size / 4);
}

/* ---- Errors -------------------------------------------------------------------------------- */

static int handled;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
static void handle(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == WORLD);
    handled = *code;
}

static void catch_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(handle, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static bool explained(int code, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    return strstr(text, words) && strstr(hvd_last_error(), words);
}

static bool refused(int code, const char *words)
{
    bool was_handled = handled == code;
    handled = MPI_SUCCESS;
    return was_handled && explained(code, words);
}

static void errors(void)
{
    catch_errors();
    float *values = terms(WORLD, LARGE + 1, sizeof *values, 1);
    float *before = terms(WORLD, LARGE + 1, sizeof *before, 1);
    CHECK(refused(sum_with(values, LARGE + world_rank, NULL), "on the count"));
    CHECK(refused(sum_with(values, LARGE, HVD_OPTIONS(.codec = world_rank ? "q4" : "q8")),
                  "on the codec"));
    CHECK(refused(sum_with(values, LARGE, HVD_OPTIONS(.codec = world_rank ? "zip" : "q8")), "zip"));
    CHECK(refused(sum_with(world_rank ? NULL : values, LARGE, NULL), "NULL"));
    CHECK(refused(sum_with(values, 10, HVD_OPTIONS(.codec = "q8,momentum=0.9", .name = "w")),
                  "keeps momentum"));
    CHECK(refused(hvd_mpi_allreduce_with(MPI_IN_PLACE, values, 1, MPI_FLOAT, MPI_MAX, WORLD,
                                         HVD_OPTIONS(.prescale = 2)),
                  "not a sum"));
    for (int i = 0; i <= LARGE; i++)
        CHECK(values[i] == before[i]);
    CHECK(error_with(LARGE, NULL) == 0);

    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(hvd_mpi_iallreduce(MPI_IN_PLACE, values, LARGE + world_rank, MPI_FLOAT, MPI_SUM, WORLD,
                             &request) == MPI_SUCCESS);
    CHECK(explained(MPI_Wait(&request, MPI_STATUS_IGNORE), "on the count"));
    free(values);
    free(before);
}

/* With HVD_TIMEOUT stated. The error is final, and leaves messages that MPI_Finalize may wait for.
 */
static void late(void)
{
    static float values[LARGE];
    catch_errors();
    CHECK(hvd_mpi_prepare(WORLD) == MPI_SUCCESS);
    if (world_rank == 0)
        CHECK(refused(sum_with(values, LARGE, NULL), "waiting for rank 1"));
    MPI_Barrier(WORLD);
    CHECK(sum_with(values, LARGE, NULL) != MPI_SUCCESS);
    MPI_Barrier(WORLD);
    fputs("failed on all ranks\n", stderr);
    exit(1);
}

/* ---- Waiting, under the preload ------------------------------------------------------------ */

static _Thread_local int yields; /* Halved's, and not MPI's own */

__attribute__((visibility("default"))) int sched_yield(void)
{
    Dl_info caller;
    yields += dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libhvd");
    return (int)syscall(SYS_sched_yield);
}

/* Rank 1 starts its call only once rank 0 has received from it and tested. */
static void yielding(void)
{
    static float values[LARGE];
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (world_rank == 1) {
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        usleep(200000);
    }
    hvd_mpi_iallreduce(MPI_IN_PLACE, values, LARGE, MPI_FLOAT, MPI_SUM, WORLD, &requests[0]);
    if (world_rank == 0) {
        int which = 0, done = 0;
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE);
        yields = 0;
        MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        CHECK(which == 1 && !done && yields == 1);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CHECK(world_rank == 1 || yields > 1);
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {
        {"options", options}, {"errors", errors}, {"late", late}, {"yielding", yielding}, {0}};
    return run_case(argc, argv, cases);
}
