/* An MPI communicator for Halved's own messages, with the ranks of one of the program's.
 *
 * The program may have communicators of its own in the making, by MPI_Comm_idup or on another
 * thread, and some ranks may not start those until this sum is done. */
#ifndef DROPIN_PRIVATE_COMM_H
#define DROPIN_PRIVATE_COMM_H

#include <hvd.h>
#include <mpi.h>
#include <stdbool.h>

/* Whether MPI has enough context ids left on this rank. The next two functions need that on every
 * rank. This one is local. */
bool private_comm_can_be_tried(void);

/* Both are collective over `comm` and blocking, and give a communicator that returns errors.
 * `no_idups` says that no rank has an MPI_Comm_idup pending, and is the same on all.
 *
 * The first makes it from `world`, Halved's own copy of MPI_COMM_WORLD, in which `members` are the
 * ranks. The program's communicator then sees nothing but small reductions. */
hvd_status private_comm_from_world(MPI_Comm comm, MPI_Comm world, MPI_Group members, bool no_idups,
                                   MPI_Comm *out);
/* The second is for when there is no such copy. `comm` must be set to return errors. */
hvd_status private_comm_by_split(MPI_Comm comm, bool no_idups, MPI_Comm *out);

/* Call this now and then while another thread waits in one of those, or makes more communicators
 * from the result. It involves no other rank. */
void private_comm_unblock(void);

#endif
