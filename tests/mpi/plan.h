/* Checks on what a trial put on the wire, which a report alone could not prove. Collective. */
#ifndef TESTS_MPI_PLAN_H
#define TESTS_MPI_PLAN_H

#include "tests/mpi/trial.h"

/* Runs `t`, and checks that `codec` carried it, between the nodes and nowhere else. */
outcome run_coded(trial t, const char *codec);

/* Runs `t`, and checks that it went exact although it permitted a codec. */
outcome run_bypassed(trial t);

/* Checks that all ranks have predicted the same time for a call. */
void check_all_ranks_planned(const hvd_statistics *stats);

#endif
