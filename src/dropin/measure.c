#include "src/dropin/measure.h"

#include "src/base/float_mode.h"
#include "src/config/time_limits.h"
#include "src/device/device.h"
#include "src/dropin/choose.h"
#include "src/dropin/missed_calls.h"
#include "src/net/native.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

hvd_status meet_before_timing(communicator *c)
{
    request r = request_without_data(CALL_BARRIER, NULL);
    return comm_run(c, &r);
}

hvd_status measure_halved(communicator *c, const flat_call *f, outcome *out)
{
    const hvd_statistics *s = comm_services(c)->statistics;
    uint64_t sent = s->wire_bytes;
    double began = seconds_now();
    TRY(flat_run(c, f));
    *out = (outcome){seconds_now() - began, s->wire_bytes - sent, "", s->bypassed};
    if (strcmp(s->codec, "none") != 0)
        memcpy(out->codec, s->codec, sizeof out->codec);
    return HVD_OK;
}

typedef struct call_in_mpi {
    mpi_call call;
    outcome *out;
} call_in_mpi;

static hvd_status time_in_mpi(void *argument)
{
    const call_in_mpi *timed = argument;
    MPI_Request pending = MPI_REQUEST_NULL;
    note_intercepted_call(timed->call.is); /* the preload would take this for a profiler's call */
    double began = seconds_now();
    TRY_MPI(mpi_call_pass(&timed->call, timed->call.comm, &pending));
    if (pending != MPI_REQUEST_NULL)
        TRY_MPI(PMPI_Wait(&pending, MPI_STATUS_IGNORE));
    *timed->out = (outcome){.seconds = seconds_now() - began};
    return HVD_OK;
}

hvd_status measure_mpi(communicator *c, const mpi_call *m, outcome *out)
{
    call_in_mpi timed = {*m, out};
    timed.call.comm = mpi_comm_of(comm_net(c));
    /* MPI's blocking sum may add in another order than its other two, and take another time. */
    if (m->is.form == FORM_PERSISTENT)
        timed.call.is.form = FORM_NON_BLOCKING;
    watchdog w = watchdog_start("a call that Halved has handed to MPI is waiting for some rank",
                                time_limits_for_work(settings_time_limits(comm_settings(c))));
    return watchdog_guard(&w, time_in_mpi, &timed);
}

hvd_status measure_reference(communicator *c, const flat_call *f, outcome *out)
{
    hvd_options options = *f->options;
    if (!options_need_halved(&options)) {
        TRY(measure_mpi(c, f->made, out));
        flat_collect(f);
        return HVD_OK;
    }
    flat_call exact = *f;
    options.codec = "none";
    options.name = NULL;
    exact.options = &options;
    uint64_t *uses = &comm_services(c)->names->unnamed_uses, before = *uses;
    TRY(measure_halved(c, &exact, out));
    *uses = before; /* it seeds the codecs, whose draws must not change */
    return HVD_OK;
}

/* ---- Trials -------------------------------------------------------------------------------- */

static obstacle make_room(const flat_call *f, flat_call *trial)
{
    size_t input_bytes = flat_bytes(f, f->count), output_bytes = flat_bytes(f, f->output_count);
    if (f->made->is.kind == KIND_ALLREDUCE) { /* the ranks have voted on any other call */
        if (f->count == 0 || !f->input || !f->output)
            return BAD_BUFFER;
        if (device_of(f->input) != HOST_MEMORY || device_of(f->output) != HOST_MEMORY)
            return ON_DEVICE;
    }
    if (!f->input_scratch && input_bytes && (is_in_place(f->made) || f->input == f->output)) {
        if (!(trial->input_scratch = malloc(input_bytes)))
            return NO_MEMORY;
        trial->input = memcpy(trial->input_scratch, f->input, input_bytes);
    }
    if (!(trial->output_scratch = malloc(output_bytes + 1)))
        return NO_MEMORY;
    /* Written to now, so that page faults are not timed as part of a call. */
    trial->output = memset(trial->output_scratch, 1, output_bytes);
    return NO_OBSTACLE;
}

hvd_status trial_open(communicator *c, const flat_call *f, flat_call *trial, const char **skipped)
{
    *trial = *f;
    trial->input_scratch = trial->output_scratch = NULL;
    int met = make_room(f, trial);
    mpi_call worst = {
        .send.buffer = MPI_IN_PLACE, .recv = {&met, 1, .type = MPI_INT}, .op = MPI_MAX};
    TRY(measure_mpi(c, &worst, &(outcome){0}));
    *skipped = obstacle_text((obstacle)met);
    return HVD_OK;
}

void trial_close(const communicator *c, flat_call *trial)
{
    trial->splits = NULL;          /* the call's own */
    if (comm_failure(c) == HVD_OK) /* after a final error MPI may still hold the buffers */
        flat_close(trial);
}

deviation trial_deviation(const flat_call *trial, const flat_call *f)
{
    size_t count = flat_has_result(f) ? f->output_count : 0;
    return measure_deviation(trial->output, f->output, count, f->made->type);
}

/* ---- Errors -------------------------------------------------------------------------------- */

/* The program's buffers need not be aligned. */
static double value_at(const void *values, hvd_type type, size_t i)
{
    float narrow = 0;
    double wide = 0;
    if (type == HVD_FLOAT64)
        memcpy(&wide, (const char *)values + i * sizeof wide, sizeof wide);
    else
        memcpy(&narrow, (const char *)values + i * sizeof narrow, sizeof narrow);
    return type == HVD_FLOAT64 ? wide : narrow;
}

static double finite_peak(const void *values, size_t count, hvd_type type)
{
    double peak = 0;
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(value_at(values, type, i));
        peak = isfinite(magnitude) && magnitude > peak ? magnitude : peak;
    }
    return peak;
}

deviation measure_deviation(const void *result, const void *reference, size_t count, hvd_type type)
{
    float_mode callers = float_mode_enter();
    deviation found = {.peak = finite_peak(reference, count, type)};
    /* Squares are taken in units of the peak, where those of doubles cannot overflow or vanish. */
    double unit = found.peak > 0 ? found.peak : 1;
    double error = 0, energy = 0;
    for (size_t i = 0; i < count; i++) {
        double got = value_at(result, type, i), wanted = value_at(reference, type, i);
        double off = isfinite(got) || isfinite(wanted) ? INFINITY : 0;
        if (isfinite(got) && isfinite(wanted)) {
            off = fabs(got - wanted);
            energy += (wanted / unit) * (wanted / unit);
        }
        error += (off / unit) * (off / unit);
        found.largest = off > found.largest ? off : found.largest;
    }
    found.nmse = error > 0 ? error / energy : 0;
    found.error_norm = sqrt(error) * unit;
    found.reference_norm = sqrt(energy) * unit;
    float_mode_leave(callers);
    return found;
}
