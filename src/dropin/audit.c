#include "src/dropin/audit.h"

#include "src/base/error.h"
#include "src/device/device.h"
#include "src/ops/plan.h"

#include <string.h>

bool audit_is_due(communicator *c, uint64_t coded_calls, const flat_call *f)
{
    if (comm_settings(c)->audit == 0 || (coded_calls + 1) % comm_settings(c)->audit != 0)
        return false;
    if (f->made->is.kind != KIND_ALLREDUCE) /* which is taken only to be coded */
        return true;
    request r = request_allreduce(f->input, f->output, f->count, f->made->type, HVD_SUM, f->options,
                                  comm_settings(c));
    return r.refused == HVD_OK && plan_choose(comm_services(c), &r, true).codec.codec;
}

static hvd_status audit_in(communicator *c, const flat_call *f, const flat_call *trial,
                           call_record *out)
{
    /* Halved goes first, since it catches ranks that disagree and MPI does not. */
    TRY(measure_halved(c, out->skipped ? f : trial, &out->delivered));
    if (out->skipped)
        return HVD_OK;

    outcome reference;
    uint64_t number = comm_call_number(c);
    TRY(meet_before_timing(c));
    TRY(measure_reference(c, f, &reference));
    comm_set_call_number(c, number); /* messages count the program's own calls */

    comparison *made = &out->compared[out->count++];
    memcpy(made->codec, out->delivered.codec, sizeof made->codec);
    made->halved = out->delivered;
    made->reference_seconds = reference.seconds;
    made->error = trial_deviation(trial, f);
    if (flat_has_result(f))
        memcpy(f->output, trial->output, flat_bytes(f, f->output_count));
    return HVD_OK;
}

hvd_status audit(communicator *c, const flat_call *f, call_record *out)
{
    flat_call trial;
    hvd_status status = trial_open(c, f, &trial, &out->skipped);
    if (status == HVD_OK)
        status = audit_in(c, f, &trial, out);
    trial_close(c, &trial);
    return status;
}
