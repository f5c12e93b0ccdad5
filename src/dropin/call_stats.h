/* The statistics of a program's calls, which are reported if HVD_REPORT, HVD_OBSERVE or HVD_AUDIT
 * is set. These functions are thread-safe, and need MPI to be running. */
#ifndef DROPIN_CALL_STATS_H
#define DROPIN_CALL_STATS_H

#include "src/dropin/attachment.h"
#include "src/dropin/measure.h"
#include "src/dropin/reason.h"

/* Takes the settings that some communicator's ranks have agreed, so that a rank keeps statistics
 * even if the launcher did not pass the variables to it. Until then its own environment decides. */
void call_stats_configure(const settings *agreed);
/* Says that the preload is on every rank, and reports all calls from now on. So MPI_Finalize can
 * measure the link and add up the ranks, on `world`, unless that is NULL. */
void call_stats_cover_job(communicator *world);

/* These go around each of the program's calls to MPI. The first returns 0 if the second is not
 * needed: if no statistics are kept, or the call is part of another. `name` must be static. */
double call_stats_enter(void);
void call_stats_leave(const char *name, double began);

/* Returns the time at which a collective begins, or 0 if no statistics are kept. The rest are only
 * for when it is not 0, and the call has succeeded. */
double call_stats_start(void);
void call_stats_add_halved(double began, const attachment *a, const mpi_call *m,
                           const call_record *record);
/* Returns its row. */
int call_stats_add_mpi(double began, const mpi_call *m, reason why);

/* The row of the report for calls like this one that go to MPI. */
int call_stats_row(const mpi_call *m, reason why);
/* Adds a call of `bytes` if `is_call`, and the time in any case. */
void call_stats_add_to_row(int row, bool is_call, size_t bytes, double seconds);
/* That of the two whose calls are larger. */
int call_stats_larger_row(int a, int b);

#endif
