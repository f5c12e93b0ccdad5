/* The MPI job that a benchmark runs in. Functions from job_start on are collective, but say(). */
#ifndef PERF_JOB_H
#define PERF_JOB_H

#include "flags.h"

#include <mpi.h>
#include <stdbool.h>

/* --thread-level, for a program's table. job_start obeys it. */
flag thread_level_flag(void);

/* Starts MPI and Halved, and prints their versions. */
void job_start(void);
void job_stop(void);

/* printf on rank 0. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

double over_ranks(double value, MPI_Op op);
bool on_all_ranks(bool holds);

/* Waits for all ranks, then reads the clock. */
double start_together(void);

/* The median over iterations of the largest value on any rank. Overwrites the samples. */
double median_of_slowest(double *samples, int count);

#endif
