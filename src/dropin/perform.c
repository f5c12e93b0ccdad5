#include "src/dropin/perform.h"

#include "src/api/context.h"
#include "src/device/device.h"
#include "src/dropin/ledger_measure.h"
#include "src/transport/checked.h"

#include <stdio.h>

static bool scales(double by)
{
    return by != 0 && by != 1;
}

static bool keeps_state(const char *text)
{
    codec_choice parsed;
    char why[ERROR_TEXT];
    return text && codec_parse(text, &parsed, why, sizeof why) && codec_state_kept(&parsed);
}

bool options_need_halved(const hvd_options *options)
{
    /* Options of a bad size, and codecs with state, are for Halved to refuse. */
    return options &&
           (options->size < sizeof *options || scales(options->prescale) ||
            scales(options->postscale) || options->stream || keeps_state(options->codec));
}

/* Agrees again as if all buffers were in host memory. That succeeds, on all ranks alike, only if
 * the first attempt failed over nothing but where the buffers are. */
static hvd_status agree_but_for_memory(context *c, const taken_call *t, hvd_status first)
{
    double stand_in = 0;
    request r = {.name = "", .refused = first, .device = HOST_MEMORY};
    if (t->input && t->output && !options_need_halved(t->options))
        r = request_allreduce(&stand_in, &stand_in, t->count, t->type, t->op, t->options,
                              &c->settings);
    return context_agree(c, &r);
}

hvd_status perform(context *c, const taken_call *taken)
{
    hvd_status status = ledger_allreduce(c, taken);
    if (status == HVD_OK || c->failure != HVD_OK)
        return status;

    char why[ERROR_TEXT];
    snprintf(why, sizeof why, "%s", hvd_last_error());
    hvd_status second = agree_but_for_memory(c, taken, status);
    if (second != HVD_OK)
        return c->failure != HVD_OK ? second : FAIL(status, "%s", why);

    double began = ledger_clock();
    TRY_MPI(taken_by_mpi(c->comm, taken));
    if (began)
        ledger_passed(began, "mixed memory", taken->mpi_count, taken->mpi_type);
    return HVD_OK;
}
