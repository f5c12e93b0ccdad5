#include "src/dropin/perform.h"

#include "src/base/sized.h"
#include "src/comm/comm.h"
#include "src/device/device.h"
#include "src/dropin/audit.h"
#include "src/dropin/call_stats.h"
#include "src/dropin/observe.h"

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

/* Negotiates the failed call again as if all buffers were in host memory. This succeeds, on all
 * ranks alike, only if the location of the buffers was the sole cause of the failure. */
static hvd_status agree_as_if_on_host(communicator *c, const sum_call *sum, hvd_status first)
{
    double dummy = 0;
    request r = {.name = "", .refused = first, .device = HOST_MEMORY};
    if (sum->input && sum->output && !options_need_halved(sum->options))
        r = request_allreduce(&dummy, &dummy, sum->count, sum->type, sum->op, sum->options,
                              comm_settings(c));
    return comm_agree(c, &r);
}

static hvd_status run(const attachment *a, sum_call sum, call_record *record)
{
    communicator *c = a->halved;
    bool observing = comm_settings(c)->observe.count > 0;
    hvd_options options = {.size = sizeof options};
    if ((!observing && !audit_is_due(c, a->coded_calls, &sum)) ||
        (sum.options && SIZED_READ(hvd_options, &options, sum.options) != HVD_OK))
        return measure_halved(c, &sum,
                              &record->delivered); /* which refuses bad options on all ranks */
    options.size = sizeof options;
    sum.options = &options;

    /* Waiting for late ranks is part of the program's call, but of neither side of a comparison. */
    double began = seconds_now();
    TRY(meet_before_timing(c));
    comm_set_call_number(c, comm_call_number(c) - 1); /* messages count the program's own calls */
    double waited = seconds_now() - began;
    TRY(observing ? observe(c, &sum, record) : audit(c, &sum, record));
    record->delivered.seconds += waited;
    return HVD_OK;
}

/* Runs the call, observed or audited if the settings say so, and counts it if it succeeds. */
static hvd_status run_and_count(attachment *a, const sum_call *sum)
{
    bool counted = call_stats_start() != 0;
    call_record record = {0};
    TRY(run(a, *sum, &record));
    a->coded_calls += *record.delivered.codec != '\0';
    if (counted)
        call_stats_add_halved(a->halved, sum, &record);
    return HVD_OK;
}

hvd_status perform(attachment *a, const sum_call *sum)
{
    communicator *c = a->halved;
    hvd_status status = run_and_count(a, sum);
    if (status == HVD_OK || comm_failure(c) != HVD_OK)
        return status;

    saved_error first;
    error_save(&first, status);
    hvd_status second = agree_as_if_on_host(c, sum, status);
    if (second != HVD_OK)
        return comm_failure(c) != HVD_OK ? second : error_restore(&first);

    double began = call_stats_start();
    TRY(measure_mpi(c, sum, &(outcome){0}));
    if (began)
        call_stats_add_mpi(began, "mixed memory", sum->mpi_count, sum->mpi_type);
    return HVD_OK;
}
