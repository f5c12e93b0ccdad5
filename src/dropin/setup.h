/* How the ranks of a communicator get ready for a call, in two steps: they agree on the settings,
 * and they open a communicator. Under the preload the first step is taken once for the whole job,
 * in MPI_Init. A call that stays MPI's then leaves no trace on its communicator.
 *
 * Each step runs inside one of the program's blocking sums, where all ranks have come anyway. The
 * program's communicator sees a few more small collectives, and no other message. */
#ifndef DROPIN_SETUP_H
#define DROPIN_SETUP_H

#include "src/dropin/attachment.h"

/* The settings of the whole job, or NULL if its ranks have not agreed on any. */
const settings *setup_job_settings(void);
/* Makes them those of MPI_COMM_WORLD, which has a communicator. No other thread may be in Halved.
 */
void setup_adopt_for_job(const attachment *world);

/* What this rank alone can tell of a communicator that has no attachment. */
attachment setup_draft(MPI_Comm comm);

/* The rest are collective and blocking. */

/* Attaches the draft, and completes it. `*out` is NULL if some rank has no memory for that. */
hvd_status setup_agree(const attachment *draft, attachment **out);
/* Does nothing if the communicator is open already. Where there are no means for one, it declines
 * the communicator instead. If the communicator `can_wait` for a later call, it does neither while
 * some rank is known to have an MPI_Comm_idup pending, which could hold up Halved's communicators.
 */
hvd_status setup_open(attachment *a, bool can_wait);

#endif
