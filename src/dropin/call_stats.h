/* The statistics of a program's allreduces, which are reported at exit if HVD_REPORT, HVD_OBSERVE
 * or HVD_AUDIT is set. These functions are thread-safe, and need MPI to be running. */
#ifndef DROPIN_CALL_STATS_H
#define DROPIN_CALL_STATS_H

#include "src/dropin/measure.h"

/* Takes the settings that some communicator's ranks have agreed, so that a rank keeps statistics
 * even if the launcher did not pass the variables to it. Until then its own environment decides. */
void call_stats_configure(const settings *agreed);

/* Returns the time at which a call begins, or 0 if no statistics are kept. If it is not 0 and the
 * call succeeds, count the call with one of the next two functions. */
double call_stats_start(void);
/* Counts a call that went to MPI untouched. `why` gives the reason in a few words. */
void call_stats_add_mpi(double began, const char *why, MPI_Count count, MPI_Datatype datatype);
/* Counts a call that Halved took. */
void call_stats_add_halved(const communicator *c, const sum_call *sum, const call_record *record);

#endif
