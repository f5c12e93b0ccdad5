#include "src/dropin/private_comm.h"

#include "src/dropin/errhandler.h"
#include "src/dropin/members.h"
#include "src/net/native.h"

#include <pthread.h>

/* The upper half of the tags that every MPI has. Halved's other tags are far below. */
enum { FIRST_TAG = 16384, TAGS = 16384 };

#ifdef OPEN_MPI

/* A set-up holds three communicators at once, and MPI's collectives may create more from them. */
enum { SPARE = 16 };

typedef struct trial {
    int wanted, made;
} trial;

/* Creates and frees communicators of this rank alone. Open MPI lets a process allocate one context
 * id at a time, so a creation that waits for a late rank blocks every creation from a younger
 * parent. A creation from MPI_COMM_WORLD with tag 0 is never blocked, and when it ends, the next
 * one in the queue may begin. */
static void make_and_free(void *argument)
{
    trial *t = argument;
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Group alone = members_from_list(MPI_COMM_WORLD, &rank, 1);
    if (alone == MPI_GROUP_NULL)
        return;
    MPI_Comm held[SPARE];
    while (t->made < t->wanted &&
           PMPI_Comm_create_group(MPI_COMM_WORLD, alone, 0, &held[t->made]) == MPI_SUCCESS)
        t->made++;
    for (int i = 0; i < t->made; i++)
        PMPI_Comm_free(&held[i]);
    PMPI_Group_free(&alone);
}

void private_comm_unblock(void)
{
    errhandler_suspend_on_world(make_and_free, &(trial){.wanted = 1});
}

/* A creation fails only on the ranks that have run out of ids, and the others wait for ever. */
bool private_comm_can_be_tried(void)
{
    trial t = {.wanted = SPARE};
    errhandler_suspend_on_world(make_and_free, &t);
    return t.made == t.wanted;
}

/* Each round gets past the unfinished creations of one parent, so this many parents may have an
 * MPI_Comm_idup pending. */
enum { UNBLOCKING_ROUNDS = 64 };

#else

void private_comm_unblock(void)
{
}

bool private_comm_can_be_tried(void)
{
    return true;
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

hvd_status private_comm_from_world(MPI_Comm comm, MPI_Comm world, MPI_Group members, bool no_idups,
                                   MPI_Comm *out)
{
    int tag = 0;
    TRY(agree_on_tag(comm, &tag));
    for (int left = no_idups ? 0 : UNBLOCKING_ROUNDS; left > 0; left--)
        private_comm_unblock();
    TRY_MPI(PMPI_Comm_create_group(world, members, tag, out));
    return mpi_checked(PMPI_Comm_set_errhandler(*out, MPI_ERRORS_RETURN));
}

/* A duplicate would run the program's attribute callbacks. Open MPI confuses the messages of two
 * creations from one parent, so the barriers give one that all ranks have begun time to end. */
hvd_status private_comm_by_split(MPI_Comm comm, bool no_idups, MPI_Comm *out)
{
    for (int left = no_idups ? 0 : UNBLOCKING_ROUNDS; left > 0; left--) {
        private_comm_unblock();
        TRY_MPI(PMPI_Barrier(comm));
    }
    return mpi_checked(PMPI_Comm_split(comm, 0, 0, out));
}
