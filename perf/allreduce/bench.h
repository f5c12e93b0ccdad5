/* The programs that time and check a collective, with the flags and the table of nccl-tests'
 * programs of the same names. docs/benchmarks.md is their manual. */
#ifndef PERF_BENCH_H
#define PERF_BENCH_H

#include <stdbool.h>

typedef enum collective {
    ALLREDUCE,
    REDUCE,
    BROADCAST,
    ALLGATHER,
    REDUCESCATTER,
    ALLTOALL
} collective;

typedef struct collective_names {
    const char *program, *halved, *mpi;
} collective_names;

/* What this program times. */
extern collective timed;
extern collective_names timed_names;

static inline bool timed_reduces(void)
{
    return timed == ALLREDUCE || timed == REDUCE || timed == REDUCESCATTER;
}

static inline bool timed_has_root(void)
{
    return timed == BROADCAST || timed == REDUCE;
}

int bench_main(int argc, char **argv, collective which, collective_names names);

#endif
