/* The pieces of plan_report.c that plan_mesh.c uses too. All write to stdout. */
#ifndef CLI_PLAN_REPORT_H
#define CLI_PLAN_REPORT_H

#include "src/cli/plan.h"

typedef struct words {
    char text[24];
} words;

words as_time(double seconds);
words as_size(double bytes);

void print_cluster(const plan_site *site);
void print_laggards(const plan_site *site);

/* Members of a JSON object. The cluster's end with a comma. */
void write_string(const char *key, const char *text);
void write_cluster(const plan_site *site);

#endif
