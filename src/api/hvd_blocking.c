/* hvd.h: the blocking allreduce and the barrier. */
#include "src/api/current.h"

hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    communicator *c = NULL;
    TRY(comm_for(options, &c));
    return comm_allreduce(c, input, output, count, type, op, options);
}

hvd_status hvd_barrier(const hvd_options *options)
{
    communicator *c = NULL;
    TRY(comm_for(options, &c));
    return comm_barrier(c, options);
}
