#include "src/dropin/audit.h"

#include "src/base/error.h"
#include "src/device/device.h"
#include "src/ops/plan.h"

#include <string.h>

bool audit_is_due(communicator *c, uint64_t coded_calls, const sum_call *sum)
{
    if (comm_settings(c)->audit == 0 || (coded_calls + 1) % comm_settings(c)->audit != 0)
        return false;
    request r = request_allreduce(sum->input, sum->output, sum->count, sum->type, sum->op,
                                  sum->options, comm_settings(c));
    return r.refused == HVD_OK && plan_choose(comm_services(c), &r, true).codec.codec;
}

static hvd_status audit_in(communicator *c, const sum_call *sum, const rerun *room,
                           call_record *out)
{
    /* Halved goes first, since it catches ranks that disagree and MPI does not. */
    TRY(measure_halved(c, sum, &out->delivered));
    if (out->skipped)
        return HVD_OK;

    sum_call again = *sum;
    again.input = room->input;
    again.output = room->copy ? room->copy : room->spare;
    outcome reference;
    uint64_t number = comm_call_number(c);
    TRY(meet_before_timing(c));
    TRY(measure_reference(c, &again, &reference));
    comm_set_call_number(c, number); /* messages count the program's own calls */

    comparison *made = &out->compared[out->count++];
    memcpy(made->codec, out->delivered.codec, sizeof made->codec);
    made->halved = out->delivered;
    made->reference_seconds = reference.seconds;
    made->error = measure_deviation(sum, sum->output, again.output);
    return HVD_OK;
}

hvd_status audit(communicator *c, const sum_call *sum, call_record *out)
{
    rerun room;
    hvd_status status = rerun_open(c, sum, sum->input != sum->output, &room, &out->skipped);
    if (status == HVD_OK)
        status = audit_in(c, sum, &room, out);
    /* After a final error MPI may still hold the buffers. */
    if (comm_failure(c) == HVD_OK)
        rerun_close(&room);
    return status;
}
