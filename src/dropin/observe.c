#include "src/dropin/observe.h"

#include "src/base/error.h"

#include <stdio.h>

static hvd_status try_codec(communicator *c, const flat_call *f, flat_call trial, const char *name,
                            call_record *out)
{
    hvd_options options = *f->options;
    options.codec = name;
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
    made->error = trial_deviation(&trial, f);
    out->count++;
    return HVD_OK;
}

static hvd_status observe_in(communicator *c, const flat_call *f, const flat_call *trial,
                             call_record *out)
{
    TRY(measure_reference(c, f, &out->delivered));
    if (out->skipped)
        return HVD_OK;
    /* An exact call is the baseline, for the bytes and for the error of adding in another order. */
    TRY(try_codec(c, f, *trial, "none", out));
    for (int i = 0; i < comm_settings(c)->observe.count; i++)
        if (comm_settings(c)->observe.codecs[i].codec)
            TRY(try_codec(c, f, *trial, comm_settings(c)->observe.codecs[i].name, out));
    return HVD_OK;
}

hvd_status observe(communicator *c, const flat_call *f, call_record *out)
{
    flat_call trial;
    hvd_status status = trial_open(c, f, &trial, &out->skipped);
    if (status == HVD_OK)
        status = observe_in(c, f, &trial, out);
    trial_close(c, &trial);
    return status;
}
