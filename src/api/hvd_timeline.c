/* hvd.h: starting and stopping the timeline. */
#include "src/api/current.h"

hvd_status context_open_timeline(context *c, void *path)
{
    if (c->runtime->timeline)
        return FAIL(HVD_ERR_STATE, "a timeline is already being written");
    return timeline_open(path, c->topology.layout.rank, &c->runtime->timeline);
}

hvd_status context_close_timeline(context *c, void *unused)
{
    (void)unused;
    timeline *t = c->runtime->timeline;
    c->runtime->timeline = NULL;
    return timeline_close(t);
}

hvd_status hvd_start_timeline(const char *path)
{
    context *c = context_default();
    if (c && (!path || !*path))
        return FAIL(HVD_ERR_ARGUMENT, "the timeline needs a path");
    return c ? context_locally(c, context_open_timeline, (void *)path) : HVD_ERR_STATE;
}

hvd_status hvd_stop_timeline(void)
{
    context *c = context_default();
    return c ? context_locally(c, context_close_timeline, NULL) : HVD_ERR_STATE;
}
