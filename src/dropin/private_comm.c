#include "src/dropin/private_comm.h"

#include "src/dropin/members.h"
#include "src/transport/checked.h"

#include <pthread.h>

/* The upper half of the tags that every MPI has. A context's own are far below. */
enum { FIRST_TAG = 16384, TAGS = 16384 };

#ifdef OPEN_MPI

/* Open MPI lets a process choose one communicator's id at a time, and a creation that waits for a
 * late rank holds up all whose parents are younger. One from MPI_COMM_WORLD with the tag 0 is never
 * held up, and its end lets the next one in line begin. This one has only this rank. */
void private_comm_unblock(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* threads may not share the tag */
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Group alone = members_from_list(MPI_COMM_WORLD, &rank, 1);
    if (alone == MPI_GROUP_NULL)
        return;
    MPI_Comm made = MPI_COMM_NULL;
    pthread_mutex_lock(&lock);
    if (PMPI_Comm_create_group(MPI_COMM_WORLD, alone, 0, &made) == MPI_SUCCESS)
        PMPI_Comm_free(&made);
    pthread_mutex_unlock(&lock);
    PMPI_Group_free(&alone);
}

/* Each round clears the line of one parent's unfinished creations. */
enum { UNBLOCKING_ROUNDS = 64 };

#else

void private_comm_unblock(void)
{
}

enum { UNBLOCKING_ROUNDS = 0 };

#endif

/* Threads that make communicators at once need different tags. Each offers a number that its
 * process has not used, and the highest offer is taken if it is still unused in every process. */
static hvd_status agree_on_tag(MPI_Comm comm, int *tag)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int64_t first_unused;
    for (int unused = 0; !unused;) {
        pthread_mutex_lock(&lock);
        int64_t offer = first_unused++, highest = offer;
        pthread_mutex_unlock(&lock);
        TRY(reduce_together(comm, &highest, 1, MPI_INT64_T, MPI_MAX));
        pthread_mutex_lock(&lock);
        unused = highest == offer || highest >= first_unused;
        first_unused = highest >= first_unused ? highest + 1 : first_unused;
        pthread_mutex_unlock(&lock);
        TRY(reduce_together(comm, &unused, 1, MPI_INT, MPI_LAND));
        *tag = FIRST_TAG + (int)(highest % TAGS);
    }
    return HVD_OK;
}

hvd_status private_comm_from_world(MPI_Comm comm, MPI_Comm world, MPI_Group members, MPI_Comm *out)
{
    int tag = 0;
    TRY(agree_on_tag(comm, &tag));
    for (int left = UNBLOCKING_ROUNDS; left > 0; left--)
        private_comm_unblock();
    TRY_MPI(PMPI_Comm_create_group(world, members, tag, out));
    return mpi_checked(PMPI_Comm_set_errhandler(*out, MPI_ERRORS_RETURN));
}

/* A duplicate would run the program's attribute callbacks. Open MPI confuses the messages of two
 * creations from one parent, so the barriers give one that all ranks have begun time to end. */
hvd_status private_comm_by_split(MPI_Comm comm, MPI_Comm *out)
{
    for (int left = UNBLOCKING_ROUNDS; left > 0; left--) {
        private_comm_unblock();
        TRY_MPI(PMPI_Barrier(comm));
    }
    return mpi_checked(PMPI_Comm_split(comm, 0, 0, out));
}
