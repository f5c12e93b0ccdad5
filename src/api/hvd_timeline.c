/* hvd.h: starting and stopping the timeline. */
#include "src/api/current.h"

hvd_status comm_open_timeline(communicator *c, void *path)
{
    if (c->runtime->timeline)
        return FAIL(HVD_ERR_STATE, "a timeline is already being written");
    return timeline_open(path, c->topology.layout.rank, &c->runtime->timeline);
}

hvd_status comm_close_timeline(communicator *c, void *unused)
{
    (void)unused;
    timeline *t = c->runtime->timeline;
    c->runtime->timeline = NULL;
    return timeline_close(t);
}

hvd_status hvd_start_timeline(const char *path)
{
    communicator *c = comm_default();
    if (c && (!path || !*path))
        return FAIL(HVD_ERR_ARGUMENT, "the timeline needs a path");
    return c ? comm_locally(c, comm_open_timeline, (void *)path) : HVD_ERR_STATE;
}

hvd_status hvd_stop_timeline(void)
{
    communicator *c = comm_default();
    return c ? comm_locally(c, comm_close_timeline, NULL) : HVD_ERR_STATE;
}
