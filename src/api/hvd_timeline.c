/* hvd.h: starting and stopping the timeline. */
#include "src/api/lookup.h"

hvd_status hvd_start_timeline(const char *path)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    return path && *path ? comm_start_timeline(c, path) : REFUSE("the timeline needs a path");
}

hvd_status hvd_stop_timeline(void)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    return comm_stop_timeline(c);
}
