/* The cost model's answers for a set of calls, for plan_report.c to print. */
#ifndef CLI_PLAN_FORECAST_H
#define CLI_PLAN_FORECAST_H

#include "src/cli/plan.h"

enum { MAX_SCHEDULES = WORKLOADS + 1 };

/* Times and bytes are summed over the calls, and errors averaged over the values. The choice and
 * the bound are the largest call's. */
typedef struct codec_forecast {
    const char *name;
    cost best; /* for calls that permit the codec, and so may be exact */
    cost forced[MAX_SCHEDULES];
    int schedules;    /* those of the forecast's that can run it */
    size_t pays_from; /* bytes; 0 is never */
} codec_forecast;

typedef struct forecast {
    int schedules, codec_count;
    workload workloads[MAX_SCHEDULES];
    codec_forecast codecs[1 + MAX_CODECS]; /* "none" is first */
} forecast;

hvd_status forecast_make(const plan_request *asked, const plan_calls *calls, profile *p,
                         forecast *out);

#endif
