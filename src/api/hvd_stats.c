/* hvd.h: the reports. */
#include "src/api/lookup.h"
#include "src/base/sized.h"
#include "src/state/manage.h"

#include <string.h>

typedef struct report {
    const char *name;
    hvd_statistics made;
} report;

static hvd_status report_totals(communicator *c, void *argument)
{
    hvd_statistics *s = &((report *)argument)->made;
    *s = *comm_services(c)->statistics;
    for (; c; c = comm_next(c))
        s->state_bytes += state_bytes(comm_services(c)->names, "");
    return HVD_OK;
}

/* A name that was only loaded or marked has less of a plan, or none. */
static void take_name(hvd_statistics *s, const named *n)
{
    *s = n->statistics;
    if (!*s->codec)
        memcpy(s->codec, "none", sizeof "none");
    s->algorithm = s->algorithm ? s->algorithm : "none";
    s->node_link = s->node_link ? s->node_link : "none";
    s->route = s->route ? s->route : "host";
}

static hvd_status report_name(communicator *c, void *argument)
{
    report *r = argument;
    TRY(comm_check_usable(c));
    r->made = *comm_services(c)->statistics;
    if (*r->name) {
        const named *n = names_find(comm_services(c)->names, r->name);
        if (!n)
            return REFUSE("nothing is known of the name \"%.80s\"", r->name);
        take_name(&r->made, n);
    }
    r->made.state_bytes = state_bytes(comm_services(c)->names, r->name);
    return state_residual_norm(comm_services(c)->names, r->name, comm_services(c)->pipeline,
                               &r->made.residual_norm);
}

static hvd_status deliver(const report *r, hvd_statistics *statistics)
{
    if (!statistics)
        return REFUSE("the statistics are NULL; start from HVD_STATISTICS_INIT");
    return SIZED_WRITE(hvd_statistics, statistics, &r->made);
}

hvd_status hvd_stats(hvd_statistics *statistics)
{
    communicator *c = NULL;
    report r = {0};
    TRY(lookup_default(&c));
    TRY(comm_locally(c, report_totals, &r));
    return deliver(&r, statistics);
}

hvd_status hvd_stats_of(const hvd_options *options, hvd_statistics *statistics)
{
    communicator *c = NULL;
    report r = {0};
    TRY(lookup_name(options, &c, &r.name));
    TRY(comm_locally(c, report_name, &r));
    return deliver(&r, statistics);
}
