#include "src/dropin/observe.h"

#include "src/base/error.h"

#include <stdio.h>

static hvd_status try_codec(communicator *c, const taken_call *taken, const rerun *room,
                            const char *name, examination *out)
{
    hvd_options options = *taken->options;
    options.codec = name;
    taken_call trial = *taken;
    trial.input = room->input;
    trial.output = room->spare;
    trial.options = &options;

    comparison *made = &out->compared[out->count];
    TRY(comm_barrier(c, NULL));
    if (measure_halved(c, &trial, &made->halved) != HVD_OK) {
        /* A codec that refuses this call is no reason to fail the program. */
        out->skipped = "a codec refused the call";
        return c->failure;
    }
    snprintf(made->codec, sizeof made->codec, "%s", name);
    made->reference_seconds = out->kept.seconds;
    made->error = measure_deviation(taken, room->spare, taken->output);
    out->count++;
    return HVD_OK;
}

static hvd_status observe_in(communicator *c, const taken_call *taken, const rerun *room,
                             examination *out)
{
    TRY(measure_reference(c, taken, &out->kept));
    if (out->skipped)
        return HVD_OK;
    /* The yardstick: the bytes of an exact call, and what a mere change of order does to a sum. */
    TRY(try_codec(c, taken, room, "none", out));
    for (int i = 0; i < c->settings.observe.count; i++)
        if (c->settings.observe.codecs[i].codec)
            TRY(try_codec(c, taken, room, c->settings.observe.codecs[i].name, out));
    return HVD_OK;
}

hvd_status observe(communicator *c, const taken_call *taken, examination *out)
{
    rerun room;
    hvd_status status = rerun_open(c, taken, true, &room, &out->skipped);
    if (status == HVD_OK)
        status = observe_in(c, taken, &room, out);
    /* After a final error MPI may still hold the buffers. */
    if (c->failure == HVD_OK)
        rerun_close(&room);
    return status;
}
