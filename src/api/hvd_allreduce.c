/* hvd.h: the allreduce, the barrier and the join. */
#include "src/api/lookup.h"

hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                         const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    return comm_call(c, &(raw_call){CALL_ALLREDUCE, input, output, count, type, op, options});
}

hvd_status hvd_allreduce_async(const void *input, void *output, size_t count, hvd_type type,
                               hvd_op op, const hvd_options *options, hvd_handle *handle)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    request r = request_allreduce(input, output, count, type, op, options, comm_settings(c));
    return comm_submit(c, &r, handle);
}

hvd_status hvd_barrier(const hvd_options *options)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    return comm_call(c, &(raw_call){.kind = CALL_BARRIER, .options = options});
}

hvd_status hvd_join(const hvd_options *options, int *last)
{
    communicator *c = NULL;
    TRY(lookup_communicator(options, &c));
    request r = request_without_data(CALL_JOIN, options);
    TRY(r.refused);
    return comm_join(c, &r, last);
}
