/* What the launcher says in the environment, whether or not MPI has started or agrees. */
#ifndef PERF_LAUNCHER_H
#define PERF_LAUNCHER_H

int launcher_rank(void); /* 0 without a launcher */
int launcher_size(void); /* 1 without a launcher */

#endif
