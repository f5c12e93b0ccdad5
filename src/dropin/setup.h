/* The ranks of one of the program's communicators get ready for a call in two steps: they agree on
 * the settings, and they open a Halved communicator. Under the preload the first step is taken once
 * for the whole job, in MPI_Init, so a call that goes to MPI attaches nothing to its communicator.
 *
 * Each step runs inside one of the program's blocking sums, where all ranks have come anyway. The
 * program's communicator sees a few more small collectives, and no other message. */
#ifndef DROPIN_SETUP_H
#define DROPIN_SETUP_H

#include "src/dropin/attachment.h"

/* The settings of the whole job, or NULL if its ranks have not agreed on any. */
const settings *setup_job_settings(void);
/* Makes the settings of MPI_COMM_WORLD those of the job. Its Halved communicator must be open, and
 * no other thread may be in Halved. */
void setup_adopt_for_job(const attachment *world);

/* What this rank alone can tell of a communicator that has no attachment. */
attachment setup_draft(MPI_Comm comm);

/* The rest are collective and blocking. */

/* Attaches the draft, and completes it. `*out` is NULL if some rank has no memory for that. */
hvd_status setup_agree(const attachment *draft, attachment **out);
/* Opens the Halved communicator unless it is open already, or sets `declined` if resources are
 * short. If the opening `can_wait` for a later call, it does neither while some rank is known to
 * have an MPI_Comm_idup pending, which could hold up the creation of Halved's communicators. */
hvd_status setup_open(attachment *a, bool can_wait);

#endif
