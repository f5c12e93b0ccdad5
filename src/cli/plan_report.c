#include "src/cli/plan_report.h"

const char *bound_name(const cost *c)
{
    static const char *const bounds[] = {[BOUND_LATENCY] = "latency",
                                         [BOUND_LINK] = "link",
                                         [BOUND_FABRIC] = "fabric",
                                         [BOUND_NODE] = "node",
                                         [BOUND_CPU] = "processor"};
    return bounds[c->bound];
}

const char *algorithm_name(const cost *c)
{
    const workload *taken = c->choice.workload;
    if (!taken)
        return "inline";
    return taken->servers ? "served" : taken->schedule->name;
}

double forecast_speed_up(const forecast *f, const cost *c)
{
    return f->codecs[0].best.seconds / c->seconds;
}

int stragglers_listed(const stragglers *slow)
{
    return slow->count < MAX_STRAGGLERS ? slow->count : MAX_STRAGGLERS;
}

hvd_status plan_report(const plan_request *asked, const plan_calls *calls, plan_cluster *cluster)
{
    forecast made;
    TRY(forecast_make(asked, calls, &cluster->known.profile, &made));
    (asked->json ? print_forecast_json : print_forecast)(asked, calls, cluster, &made);
    return HVD_OK;
}
