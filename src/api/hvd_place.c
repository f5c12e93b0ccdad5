/* hvd.h: where this rank stands. */
#include "src/api/lookup.h"
#include "src/comm/job.h"

static const layout *place(void)
{
    static const layout nowhere = {.rank = -1,
                                   .size = -1,
                                   .local_rank = -1,
                                   .local_size = -1,
                                   .cross_rank = -1,
                                   .cross_size = -1};
    /* No error is set: a caller may print its rank beside what a failed hvd_init said. */
    const communicator *c = job_communicator();
    return c ? comm_services(c)->layout : &nowhere;
}

int hvd_rank(void)
{
    return place()->rank;
}

int hvd_size(void)
{
    return place()->size;
}

int hvd_local_rank(void)
{
    return place()->local_rank;
}

int hvd_local_size(void)
{
    return place()->local_size;
}

int hvd_cross_rank(void)
{
    return place()->cross_rank;
}

int hvd_cross_size(void)
{
    return place()->cross_size;
}

int hvd_nearest_gpu(void)
{
    communicator *c = NULL;
    return lookup_default(&c) == HVD_OK ? comm_nearest_gpu(c) : -1;
}
