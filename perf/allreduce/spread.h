/* -I: how the times of a row's iterations vary. */
#ifndef PERF_SPREAD_H
#define PERF_SPREAD_H

typedef struct spread {
    double least, most, p99; /* in the samples' unit; the percentile is by nearest rank */
    double variation;        /* the standard deviation, in percent of the mean */
} spread;

/* Sorts the samples, of which there must be at least one. */
spread spread_of(double *samples, int count);

#endif
