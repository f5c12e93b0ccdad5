/* Those of the program's requests whose end matters to Halved, though they are MPI's: each
 * MPI_Comm_idup, and the sums whose waits the report times. These functions are thread-safe. */
#ifndef DROPIN_WATCHED_H
#define DROPIN_WATCHED_H

#include "src/dropin/interposer.h"

#include <mpi.h>
#include <stddef.h>

typedef enum idup_state { IDUPS_UNKNOWN, IDUPS_NONE, IDUPS_PENDING } idup_state;

idup_state idups_state(void);
/* Says that the preload reports every MPI_Comm_idup, wait and test of this process. */
void watched_are_reported(void);

/* `handle` points to the call's MPI_Request. */
void watched_add_idup(const void *handle);
/* Has the waits for this request count in a row of the report. Each later start of it counts as a
 * call of `bytes`, unless that is NOT_RESTARTED. */
void watched_add_sum(MPI_Request handle, int row, size_t bytes);
#define NOT_RESTARTED SIZE_MAX

void watched_started(int count, const MPI_Request *requests);
/* These go around a wait or test. */
void watched_before_waiting(waiting *w);
void watched_after_waiting(const waiting *w);

#endif
