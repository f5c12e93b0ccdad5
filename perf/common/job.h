/* The MPI job that a benchmark runs in. Functions from job_start on are collective, but say()
 * and those that only tell a place. */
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

/* Starts Halved afresh in each group of ranks that give the same number, so that hvd_rank and
 * hvd_size are the group's. The groups run side by side. Without this, the job is one group. */
void job_split(int group);
MPI_Comm job_group(void);
int job_rank(void);
int job_size(void);

/* printf on the job's rank 0. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

double over_ranks(double value, MPI_Op op); /* of the group */
double over_job(double value, MPI_Op op);
bool on_all_ranks(bool holds); /* of the job */

/* Waits for all ranks of the job, then reads the clock. */
double start_together(void);

/* The median over iterations of the largest value on any rank. Overwrites the samples. */
double median_of_slowest(double *samples, int count);

#endif
