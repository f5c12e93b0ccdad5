/* hvd.h: the handles and groups of asynchronous calls. */
#include "src/api/lookup.h"

#include <math.h>

hvd_status hvd_group_start(void)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    comm_group_start(c);
    return HVD_OK;
}

hvd_status hvd_group_end(void)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    return comm_group_end(c);
}

hvd_status hvd_wait(hvd_handle handle)
{
    communicator *c = NULL;
    TRY(lookup_default(&c));
    return comm_wait(c, handle);
}

hvd_status hvd_poll_for(hvd_handle handle, double seconds, int *done)
{
    if (!done || isnan(seconds))
        return REFUSE(done ? "seconds is not a number" : "done is NULL");
    communicator *c = NULL;
    TRY(lookup_default(&c));
    return comm_poll(c, handle, seconds, done);
}

hvd_status hvd_poll(hvd_handle handle, int *done)
{
    return hvd_poll_for(handle, 0, done);
}
