/* Ranks that come late, never come, or die. */
#include "tests/mpi/capture.h"
#include "tests/mpi/trial.h"

#include <stdlib.h>
#include <string.h>

/* Checks that one rank warned, with `words`, and that the others said nothing. */
static void check_one_warning(const char *text, const char *words)
{
    if (*text)
        CHECK_CONTAINS(text, words);
    long warned = world_sum(*text != '\0');
    CHECK_THAT(warned == 1, "%ld ranks warned", warned);
}

CASE(stall, a_late_rank_is_named_and_then_the_call_works)
{
    start("HVD_STALL_WARNING=0.3 HVD_TIMEOUT=0");
    world_barrier();
    capture errors;
    capture_begin(&errors, stderr);
    if (world.rank == 0)
        pause_for(2);
    hvd_status status = hvd_barrier(HVD_OPTIONS(.name = "epoch"));
    capture_end(&errors);
    CHECK_OK(status);
    check_one_warning(errors.text, "barrier \"epoch\" (call 1) is waiting for rank 0");
    check_usable();
}

/* The first stall's question is still unread on the last rank when its own stall begins. */
CASE(stall, a_rank_that_was_late_warns_in_its_turn)
{
    start("HVD_STALL_WARNING=0.3 HVD_TIMEOUT=0");
    for (int turn = 0; turn < 2; turn++) {
        bool late = world_is_last() == (turn == 0);
        world_barrier();
        capture errors;
        capture_begin(&errors, stderr);
        if (late)
            pause_for(1);
        hvd_status status = hvd_barrier(NULL);
        capture_end(&errors);
        CHECK_OK(status);
        check_one_warning(errors.text, "is waiting for rank");
    }
}

static void check_timeout_is_final(const char *words)
{
    const char *text = strstr(hvd_last_error(), words);
    CHECK_CONTAINS(hvd_last_error(), words);
    CHECK_THAT(!text || text[strlen(words)] != ',', "more ranks are named: %s", text);
    CHECK_STATUS(hvd_barrier(NULL), HVD_ERR_STATE);
    CHECK_STATUS(hvd_allreduce(NULL, NULL, 0, HVD_INT8, HVD_SUM, NULL), HVD_ERR_STATE);
    /* It would never return if it waited, for the absent ranks do not shut down. */
    CHECK_OK(hvd_shutdown());
    CHECK_STATUS(hvd_init(), HVD_ERR_STATE);
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
}

/* Six ranks or more. */
CASE_BEFORE_MPI(timeout, names_the_absent_ranks_and_is_final)
{
    static const char words[] = "allreduce \"x\" (call 3) is waiting for ranks 2, 5";
    start("HVD_STALL_WARNING=0.5 HVD_TIMEOUT=3");
    world_use(MPI_COMM_WORLD);
    check_usable();
    check_usable();
    bool absent = world.rank == 2 || world.rank == 5;

    /* Never freed: after a timeout MPI may still hold it. */
    static void *buffer;
    buffer = memory_alloc(sizeof(float));
    memory_upload(buffer, &(float){1}, sizeof(float));
    capture errors;
    capture_begin(&errors, stderr);
    hvd_status status = HVD_OK;
    if (absent)
        pause_for(3);
    else
        status = hvd_allreduce(buffer, buffer, 1, HVD_FLOAT32, HVD_SUM, HVD_OPTIONS(.name = "x"));
    capture_end(&errors);

    if (absent) {
        abandon();
    } else {
        CHECK_STATUS(status, HVD_ERR_TIMEOUT);
        check_timeout_is_final(words);
    }
    check_one_warning(errors.text, words);
}

/* The launcher must end the job, so it is tests/mpi/launches that judges this. */
CASE_BEFORE_MPI(death, of_one_rank_after_init)
{
    START();
    world_use(MPI_COMM_WORLD);
    if (world_is_last()) {
        fprintf(stderr, "leaving on purpose\n");
        exit(1);
    }
    hvd_barrier(NULL);
    check_failed(__FILE__, __LINE__, "the barrier returned without one rank");
}
