/* hvd_barrier. */
#include "tests/mpi/trial.h"

CASE(barrier, nobody_leaves_before_all_have_entered)
{
    START();
    for (int late = 0; late < world.size; late++) {
        if (late == world.rank)
            pause_for(0.03);
        double entered = time_now(), all[MAX_RANKS];
        CHECK_OK(hvd_barrier(late % 2 ? HVD_OPTIONS(.name = "step") : NULL));
        double left = time_now();
        world_gather(&entered, all, sizeof entered);
        for (int rank = 0; rank < world.size; rank++)
            CHECK_THAT(left >= all[rank], "left before rank %d entered", rank);
    }
}

/* The send is too long to leave at once, so it needs its sender to be inside MPI. */
CASE(barrier, lets_the_programs_own_messages_move)
{
    enum { BYTES = 4 << 20 };
    static char message[BYTES];
    MPI_Datatype scattered; /* which no MPI reads straight out of the sender's memory */
    MPI_Type_vector(BYTES / 64, 32, 64, MPI_CHAR, &scattered);
    MPI_Type_commit(&scattered);
    START();
    MPI_Request sending = MPI_REQUEST_NULL;
    message[BYTES - 64] = (char)(world.rank == 0);
    if (world.rank == 0 && world.size > 1)
        MPI_Isend(message, 1, scattered, 1, 0, world.comm, &sending);
    if (world.rank == 1)
        MPI_Recv(message, 1, scattered, 0, 0, world.comm, MPI_STATUS_IGNORE);
    CHECK_OK(hvd_barrier(NULL));
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): a null request needs no send
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
    CHECK(message[BYTES - 64] == (world.rank < 2));
    MPI_Type_free(&scattered);
}
