/* hvd plan: what was asked (plan_flags.c), the calls that it stands for (plan_calls.c), and the
 * report (plan_report.c). */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "src/tuner/survey.h"

enum { MAX_ASKED = 16 };

/* Zero means not given. */
typedef struct plan_request {
    int nodes, ranks, gpus, servers;
    double link, latency;
    const char *profile, *save;
    size_t size, bucket;
    const char *model;
    int codec_count;
    const char *codecs[MAX_ASKED + 1];
    bool json;
    bool mesh;
    int hidden, tokens, value_bytes;
} plan_request;

/* Returns an exit status, and has explained any but success. `asked` points into `arguments`. */
int plan_read_flags(int count, char **arguments, plan_request *asked);

/* The float32 allreduces to plan for. */
typedef struct plan_calls {
    size_t *counts; /* for the caller to free, also after a failure */
    size_t calls, values;
    size_t bucket; /* bytes */
} plan_calls;

hvd_status plan_calls_for(const plan_request *asked, plan_calls *out);

/* The cluster to plan for. */
typedef struct plan_site {
    const char *source;                    /* "measured", "described" or "profile" */
    survey known;                          /* only a measured one has stragglers */
    char (*hosts)[MPI_MAX_PROCESSOR_NAME]; /* of the nodes, if measured */
} plan_site;

hvd_status plan_report(const plan_request *asked, const plan_calls *calls, plan_site *site);
hvd_status plan_mesh(const plan_request *asked, plan_site *site);

#endif
