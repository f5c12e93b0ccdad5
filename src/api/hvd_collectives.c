/* hvd.h: broadcast, allgather, reduce-scatter and alltoall. */
#include "src/api/internal.h"
#include "src/api/lookup.h"
#include "src/ops/transfer_request.h"

static hvd_status run(transfer_call a)
{
    communicator *c = NULL;
    TRY(lookup_communicator(a.options, &c));
    request r = request_transfer(&a, comm_services(c));
    return comm_run(c, &r);
}

static hvd_status submit(transfer_call a, hvd_handle *handle)
{
    communicator *c = NULL;
    TRY(lookup_communicator(a.options, &c));
    request r = request_transfer(&a, comm_services(c));
    return comm_submit(c, &r, handle);
}

#define ARGUMENTS(kind, ...) ((transfer_call){kind, input, count, type, options, __VA_ARGS__})

hvd_status hvd_broadcast(const void *input, void *output, size_t count, hvd_type type, int root,
                         const hvd_options *options)
{
    return run(ARGUMENTS(CALL_BROADCAST, .output = output, .root = root));
}

hvd_status hvd_broadcast_async(const void *input, void *output, size_t count, hvd_type type,
                               int root, const hvd_options *options, hvd_handle *handle)
{
    return submit(ARGUMENTS(CALL_BROADCAST, .output = output, .root = root), handle);
}

hvd_status hvd_allgather(const void *input, size_t count, hvd_type type, const hvd_room *output,
                         const hvd_options *options)
{
    return run(ARGUMENTS(CALL_ALLGATHER, .room = output));
}

hvd_status hvd_allgather_async(const void *input, size_t count, hvd_type type,
                               const hvd_room *output, const hvd_options *options,
                               hvd_handle *handle)
{
    return submit(ARGUMENTS(CALL_ALLGATHER, .room = output), handle);
}

hvd_status hvd_reducescatter(const void *input, void *output, size_t count, hvd_type type,
                             hvd_op op, const hvd_options *options)
{
    return run(ARGUMENTS(CALL_REDUCESCATTER, .output = output, .op = op));
}

hvd_status hvd_reducescatter_async(const void *input, void *output, size_t count, hvd_type type,
                                   hvd_op op, const hvd_options *options, hvd_handle *handle)
{
    return submit(ARGUMENTS(CALL_REDUCESCATTER, .output = output, .op = op), handle);
}

hvd_status hvd_alltoall(const void *input, size_t count, hvd_type type, const size_t *splits,
                        const hvd_room *output, const hvd_options *options)
{
    return run(ARGUMENTS(CALL_ALLTOALL, .room = output, .splits = splits));
}

hvd_status hvd_alltoall_async(const void *input, size_t count, hvd_type type, const size_t *splits,
                              const hvd_room *output, const hvd_options *options,
                              hvd_handle *handle)
{
    return submit(ARGUMENTS(CALL_ALLTOALL, .room = output, .splits = splits), handle);
}

void *hvd_internal_allocate(size_t count, void *argument)
{
    (void)count;
    void *memory = NULL;
    ((void (*)(void **))argument)(&memory);
    return memory;
}
