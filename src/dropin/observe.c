#include "src/dropin/observe.h"

#include "src/base/error.h"

#include <stdio.h>

static hvd_status try_codec(communicator *c, const sum_call *sum, const rerun *room,
                            const char *name, call_record *out)
{
    hvd_options options = *sum->options;
    options.codec = name;
    sum_call trial = *sum;
    trial.input = room->input;
    trial.output = room->spare;
    trial.options = &options;

    comparison *made = &out->compared[out->count];
    TRY(meet_before_timing(c));
    if (measure_halved(c, &trial, &made->halved) != HVD_OK) {
        /* A codec that refuses this call is no reason to fail the program. */
        out->skipped = "a codec refused the call";
        return comm_failure(c);
    }
    snprintf(made->codec, sizeof made->codec, "%s", name);
    made->reference_seconds = out->delivered.seconds;
    made->error = measure_deviation(sum, room->spare, sum->output);
    out->count++;
    return HVD_OK;
}

static hvd_status observe_in(communicator *c, const sum_call *sum, const rerun *room,
                             call_record *out)
{
    TRY(measure_reference(c, sum, &out->delivered));
    if (out->skipped)
        return HVD_OK;
    /* An exact call is the baseline, for the bytes and for the error of adding in another order. */
    TRY(try_codec(c, sum, room, "none", out));
    for (int i = 0; i < comm_settings(c)->observe.count; i++)
        if (comm_settings(c)->observe.codecs[i].codec)
            TRY(try_codec(c, sum, room, comm_settings(c)->observe.codecs[i].name, out));
    return HVD_OK;
}

hvd_status observe(communicator *c, const sum_call *sum, call_record *out)
{
    rerun room;
    hvd_status status = rerun_open(c, sum, true, &room, &out->skipped);
    if (status == HVD_OK)
        status = observe_in(c, sum, &room, out);
    /* After a final error MPI may still hold the buffers. */
    if (comm_failure(c) == HVD_OK)
        rerun_close(&room);
    return status;
}
