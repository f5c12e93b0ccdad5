#include "src/dropin/perform.h"

#include "src/base/sized.h"
#include "src/comm/comm.h"
#include "src/device/device.h"
#include "src/dropin/audit.h"
#include "src/dropin/observe.h"

#include <stdio.h>

static bool keeps_state(const char *text)
{
    codec_choice parsed;
    char why[ERROR_TEXT];
    return text && codec_parse(text, &parsed, why, sizeof why) && codec_state_kept(&parsed);
}

bool options_need_halved(const hvd_options *options)
{
    /* Options of a bad size, and codecs with state, are for Halved to refuse. */
    hvd_options read;
    return options && (options_read(options, &read) != HVD_OK || read.prescale != 1 ||
                       read.postscale != 1 || read.stream || keeps_state(read.codec));
}

/* Agrees again as if all buffers were in host memory. That succeeds, on all ranks alike, only if
 * the first attempt failed over nothing but where the buffers are. */
static hvd_status agree_but_for_memory(communicator *c, const taken_call *t, hvd_status first)
{
    double stand_in = 0;
    request r = {.name = "", .refused = first, .device = HOST_MEMORY};
    if (t->input && t->output && !options_need_halved(t->options))
        r = request_allreduce(&stand_in, &stand_in, t->count, t->type, t->op, t->options,
                              &c->settings);
    return comm_agree(c, &r);
}

static hvd_status run(communicator *c, taken_call taken, examination *e)
{
    bool observing = c->settings.observe.count > 0;
    hvd_options options = {.size = sizeof options};
    if ((!observing && !audit_is_due(c, &taken)) ||
        (taken.options && SIZED_READ(hvd_options, &options, taken.options) != HVD_OK))
        return measure_halved(c, &taken, &e->kept); /* which refuses bad options on all ranks */
    options.size = sizeof options;
    taken.options = &options;

    /* Waiting for late ranks is part of the program's call, but of neither side of a comparison. */
    double began = seconds_now();
    TRY(comm_barrier(c, NULL));
    c->call_number--; /* messages count the program's own calls */
    double waited = seconds_now() - began;
    TRY(observing ? observe(c, &taken, e) : audit(c, &taken, e));
    e->kept.seconds += waited;
    return HVD_OK;
}

/* Runs the call, observed or audited if the settings say so, and counts it if it succeeds. */
static hvd_status run_and_count(communicator *c, const taken_call *taken)
{
    bool kept = ledger_clock() != 0;
    examination e = {0};
    TRY(run(c, *taken, &e));
    c->coded_calls += *e.kept.codec != '\0';
    if (kept)
        ledger_enter(c, taken, &e);
    return HVD_OK;
}

hvd_status perform(communicator *c, const taken_call *taken)
{
    hvd_status status = run_and_count(c, taken);
    if (status == HVD_OK || c->failure != HVD_OK)
        return status;

    char why[ERROR_TEXT];
    snprintf(why, sizeof why, "%s", hvd_last_error());
    hvd_status second = agree_but_for_memory(c, taken, status);
    if (second != HVD_OK)
        return c->failure != HVD_OK ? second : FAIL(status, "%s", why);

    double began = ledger_clock();
    TRY(measure_mpi(c, taken, &(outcome){0}));
    if (began)
        ledger_passed(began, "mixed memory", taken->mpi_count, taken->mpi_type);
    return HVD_OK;
}
