/* hvd plan: what was asked (plan_options.c), the calls that it stands for (plan_calls.c), and the
 * report (plan_report.c). */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "src/net/library.h"
#include "src/tuner/survey.h"

#include <getopt.h>

enum { MAX_CODECS = 16 };

/* Zero means not given. */
typedef struct plan_request {
    int nodes, ranks, gpus, servers;
    double link, latency;
    const char *profile, *save;
    size_t size, bucket;
    const char *model;
    int codec_count;
    const char *codecs[MAX_CODECS + 1];
    bool json;
    bool mesh;
    int hidden, tokens, value_bytes;
} plan_request;

extern const struct option plan_options[];

/* Exits after a mistake. The request points into `argv`. */
plan_request plan_read_options(int argc, char **argv);

/* Calls that are planned as one size, which is their mean. */
typedef struct call_group {
    size_t calls, values; /* in all */
} call_group;

/* The float32 allreduces to plan for. */
typedef struct plan_calls {
    call_group *groups; /* smallest first; for the caller to free, also after a failure */
    size_t group_count;
    size_t calls, values;
    size_t bucket; /* bytes */
} plan_calls;

hvd_status plan_calls_for(const plan_request *asked, plan_calls *out);

/* The cluster to plan for. */
typedef struct plan_cluster {
    const char *source;      /* "measured", "described" or "profile" */
    survey known;            /* only a measured one has stragglers */
    char (*hosts)[NET_TEXT]; /* of the nodes, if measured */
} plan_cluster;

hvd_status plan_report(const plan_request *asked, const plan_calls *calls, plan_cluster *cluster);
hvd_status plan_mesh(const plan_request *asked, plan_cluster *cluster);

#endif
