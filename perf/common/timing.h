#ifndef PERF_TIMING_H
#define PERF_TIMING_H

/* Seconds on a steady clock. */
double now(void);

/* Sorts the samples, of which there must be at least one. */
double median(double *samples, int count);

#endif
