#include "src/dropin/audit.h"

#include "src/base/error.h"
#include "src/device/device.h"
#include "src/ops/plan.h"

#include <string.h>

bool audit_is_due(communicator *c, const taken_call *taken)
{
    if (c->settings.audit == 0 || (c->coded_calls + 1) % c->settings.audit != 0)
        return false;
    request r = request_allreduce(taken->input, taken->output, taken->count, taken->type, taken->op,
                                  taken->options, &c->settings);
    return r.refused == HVD_OK && plan_choose(c, &r, true).codec.codec;
}

static hvd_status audit_in(communicator *c, const taken_call *taken, const rerun *room,
                           examination *out)
{
    /* Halved goes first, since it catches ranks that disagree and MPI does not. */
    TRY(measure_halved(c, taken, &out->kept));
    if (out->skipped)
        return HVD_OK;

    taken_call again = *taken;
    again.input = room->input;
    again.output = room->copy ? room->copy : room->spare;
    outcome reference;
    uint64_t number = c->call_number;
    TRY(comm_barrier(c, NULL));
    TRY(measure_reference(c, &again, &reference));
    c->call_number = number; /* messages count the program's own calls */

    comparison *made = &out->compared[out->count++];
    memcpy(made->codec, out->kept.codec, sizeof made->codec);
    made->halved = out->kept;
    made->reference_seconds = reference.seconds;
    made->error = measure_deviation(taken, taken->output, again.output);
    return HVD_OK;
}

hvd_status audit(communicator *c, const taken_call *taken, examination *out)
{
    rerun room;
    hvd_status status = rerun_open(c, taken, taken->input != taken->output, &room, &out->skipped);
    if (status == HVD_OK)
        status = audit_in(c, taken, &room, out);
    /* After a final error MPI may still hold the buffers. */
    if (c->failure == HVD_OK)
        rerun_close(&room);
    return status;
}
