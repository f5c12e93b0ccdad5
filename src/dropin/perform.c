#include "src/dropin/perform.h"

#include "src/base/sized.h"
#include "src/device/device.h"
#include "src/dropin/audit.h"
#include "src/dropin/call_stats.h"
#include "src/dropin/choose.h"
#include "src/dropin/observe.h"
#include "src/dropin/vote.h"

/* Negotiates a failed allreduce again as if all buffers were in host memory. This succeeds, on all
 * ranks alike, only if the location of the buffers was the sole cause of the failure. */
static hvd_status agree_as_if_on_host(communicator *c, const flat_call *f, hvd_status first)
{
    double dummy = 0;
    request r = {.name = "", .refused = first, .device = HOST_MEMORY};
    if (f->input && f->output && !options_need_halved(f->options))
        r = request_allreduce(&dummy, &dummy, f->count, f->made->type, HVD_SUM, f->options,
                              comm_settings(c));
    return comm_agree(c, &r);
}

static hvd_status run(const attachment *a, flat_call f, call_record *record)
{
    communicator *c = a->halved;
    bool observing = comm_settings(c)->observe.count > 0;
    hvd_options options = {.size = sizeof options};
    if ((!observing && !audit_is_due(c, a->coded_calls, &f)) ||
        (f.options && SIZED_READ(hvd_options, &options, f.options) != HVD_OK))
        return measure_halved(c, &f, &record->delivered); /* which refuses bad options */
    options.size = sizeof options;
    f.options = &options;

    /* Waiting for late ranks is part of the program's call, but of neither side of a comparison. */
    double began = seconds_now();
    TRY(meet_before_timing(c));
    comm_set_call_number(c, comm_call_number(c) - 1); /* messages count the program's own calls */
    double waited = seconds_now() - began;
    TRY(observing ? observe(c, &f, record) : audit(c, &f, record));
    record->delivered.seconds += waited;
    record->comparing_seconds = seconds_now() - began - record->delivered.seconds;
    return HVD_OK;
}

/* Runs the call, observed or audited if the settings say so, and counts it if it succeeds. */
static hvd_status run_and_count(attachment *a, const flat_call *f, double began)
{
    call_record record = {0};
    flat_pack(f);
    TRY(run(a, *f, &record));
    flat_deliver(f);
    a->coded_calls += *record.delivered.codec != '\0';
    if (began)
        call_stats_add_halved(began, a, f->made, &record);
    return HVD_OK;
}

static hvd_status perform_allreduce(attachment *a, const flat_call *f, double began,
                                    reason *why_not)
{
    communicator *c = a->halved;
    hvd_status status = run_and_count(a, f, began);
    if (status == HVD_OK || comm_failure(c) != HVD_OK)
        return status;

    saved_error first;
    error_save(&first, status);
    hvd_status second = agree_as_if_on_host(c, f, status);
    if (second != HVD_OK)
        return comm_failure(c) != HVD_OK ? second : error_restore(&first);
    *why_not = because("mixed memory");
    return HVD_OK;
}

hvd_status perform(attachment *a, const mpi_call *m, reason *why_not)
{
    double began = call_stats_start();
    flat_call f;
    obstacle met = flat_open(m, comm_services(a->halved)->layout->rank, &f);
    *why_not = NO_REASON;
    if (m->is.kind == KIND_ALLREDUCE)
        return perform_allreduce(a, &f, began, why_not);

    hvd_status status = vote_on(a->halved, &a->settings, &f, met, why_not);
    if (status == HVD_OK && !why_not->text)
        status = run_and_count(a, &f, began);
    /* After a final error MPI may still hold the buffers. */
    if (comm_failure(a->halved) == HVD_OK)
        flat_close(&f);
    return status;
}

hvd_status perform_in_any_case(attachment *a, const mpi_call *m)
{
    double began = call_stats_start();
    reason why_not;
    TRY(perform(a, m, &why_not));
    if (!why_not.text)
        return HVD_OK;
    /* A CUDA-aware Open MPI takes device buffers only in its blocking sums. */
    mpi_call blocking = *m;
    blocking.is.form = FORM_BLOCKING;
    TRY(measure_mpi(a->halved, &blocking, &(outcome){0}));
    if (began)
        call_stats_add_mpi(began, m, why_not);
    return HVD_OK;
}
