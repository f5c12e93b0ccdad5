/* The programs that time and check a collective, with the flags and the table of nccl-tests'
 * programs of the same names. docs/benchmarks.md is their manual. */
#ifndef PERF_BENCH_H
#define PERF_BENCH_H

typedef enum collective { ALLREDUCE, BROADCAST, ALLGATHER, REDUCESCATTER, ALLTOALL } collective;

typedef struct collective_names {
    const char *program, *halved, *mpi;
} collective_names;

/* What this program times. */
extern collective timed;
extern collective_names timed_names;

int bench_main(int argc, char **argv, collective which, collective_names names);

#endif
