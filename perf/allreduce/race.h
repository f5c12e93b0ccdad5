/* --compare: the contenders take turns, so that a noisy machine slows them all alike. */
#ifndef PERF_RACE_H
#define PERF_RACE_H

#include "../common/data.h"
#include "contender.h"
#include "options.h"

/* Figures are per call: the median over iterations of the largest on any rank. NaN is unknown. */
typedef struct standing {
    const char *name;
    double microseconds, speedup, wire_bytes, nmse, codec_microseconds, wait_microseconds;
    double cpu_microseconds; /* of all the process's threads */
    double mean_wire_bytes;  /* over ranks and iterations */
    char plan[320];          /* or why it did not run */
} standing;

/* Collective. Gives a standing for each contender; speed-ups are over the first. */
void race(const options *given, const data *source, const contender *contenders, int count,
          const call *test, standing *standings);

#endif
