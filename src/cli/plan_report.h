/* What `hvd plan` writes to stdout. */
#ifndef CLI_PLAN_REPORT_H
#define CLI_PLAN_REPORT_H

#include "src/cli/plan.h"
#include "src/cli/plan_forecast.h"

const char *bound_name(const cost *c);
const char *algorithm_name(const cost *c);
/* Over the best exact choice. */
double forecast_speed_up(const forecast *f, const cost *c);
int stragglers_listed(const stragglers *slow);

/* ---- As text ------------------------------------------------------------------------------- */

typedef struct words {
    char text[24];
} words;

words as_time(double seconds);
words as_size(double bytes);

void print_cluster(const plan_cluster *cluster);
void print_stragglers(const plan_cluster *cluster);
void print_forecast(const plan_request *asked, const plan_calls *calls, const plan_cluster *cluster,
                    const forecast *f);

/* ---- As JSON ------------------------------------------------------------------------------- */

void print_forecast_json(const plan_request *asked, const plan_calls *calls,
                         const plan_cluster *cluster, const forecast *f);

#endif
