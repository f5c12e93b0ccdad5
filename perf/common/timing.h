#ifndef PERF_TIMING_H
#define PERF_TIMING_H

/* Seconds on a steady clock. */
double now(void);

/* Those that this process's threads have run for. */
double cpu_seconds(void);

/* Returns at once if now() has passed the deadline. */
void sleep_until(double deadline);

void sort_samples(double *samples, int count);

/* Sorts the samples, of which there must be at least one. */
double median(double *samples, int count);

#endif
