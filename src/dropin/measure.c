#include "src/dropin/measure.h"

#include "src/base/float_mode.h"
#include "src/config/time_limits.h"
#include "src/device/device.h"
#include "src/dropin/missed_calls.h"
#include "src/dropin/perform.h"
#include "src/net/native.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

hvd_status meet_before_timing(communicator *c)
{
    request r = request_without_data(CALL_BARRIER, NULL);
    return comm_run(c, &r);
}

hvd_status measure_halved(communicator *c, const sum_call *sum, outcome *out)
{
    const hvd_statistics *s = comm_services(c)->statistics;
    uint64_t sent = s->wire_bytes;
    double began = seconds_now();
    request r = request_allreduce(sum->input, sum->output, sum->count, sum->type, sum->op,
                                  sum->options, comm_settings(c));
    TRY(comm_measure_for(c, &r)); /* a communicator is measured only once a call asks for a codec */
    TRY(comm_run(c, &r));
    *out = (outcome){seconds_now() - began, s->wire_bytes - sent, "", s->bypassed};
    if (strcmp(s->codec, "none") != 0)
        memcpy(out->codec, s->codec, sizeof out->codec);
    return HVD_OK;
}

static int call_mpi(MPI_Comm comm, const sum_call *sum)
{
    const void *input = sum->input == sum->output ? MPI_IN_PLACE : sum->input;
    note_intercepted_call(SUM_BLOCKING); /* the preload would take this for a profiler's call */
#if MPI_VERSION >= 4
    if (sum->mpi_count > INT_MAX)
        return PMPI_Allreduce_c(input, sum->output, sum->mpi_count, sum->mpi_type, sum->mpi_op,
                                comm);
#endif
    return PMPI_Allreduce(input, sum->output, (int)sum->mpi_count, sum->mpi_type, sum->mpi_op,
                          comm);
}

typedef struct sum_in_mpi {
    MPI_Comm comm;
    const sum_call *sum;
    outcome *out;
} sum_in_mpi;

static hvd_status time_in_mpi(void *argument)
{
    const sum_in_mpi *timed = argument;
    double began = seconds_now();
    TRY_MPI(call_mpi(timed->comm, timed->sum));
    *timed->out = (outcome){.seconds = seconds_now() - began};
    return HVD_OK;
}

hvd_status measure_mpi(communicator *c, const sum_call *sum, outcome *out)
{
    watchdog w = watchdog_start("a sum that Halved has handed to MPI is waiting for some rank",
                                time_limits_for_work(settings_time_limits(comm_settings(c))));
    return watchdog_guard(&w, time_in_mpi, &(sum_in_mpi){mpi_comm_of(comm_net(c)), sum, out});
}

hvd_status measure_reference(communicator *c, const sum_call *sum, outcome *out)
{
    hvd_options options = *sum->options;
    if (options_need_halved(&options)) {
        sum_call exact = *sum;
        options.codec = "none";
        options.name = NULL;
        exact.options = &options;
        uint64_t uses = comm_services(c)->names->unnamed_uses;
        TRY(measure_halved(c, &exact, out));
        comm_services(c)->names->unnamed_uses =
            uses; /* it seeds the codecs, whose draws must not change */
        return HVD_OK;
    }
    return measure_mpi(c, sum, out);
}

enum { NO_OBSTACLE, NO_MEMORY, ON_DEVICE, NO_FLOAT_SUM };

/* Written to now, so that page faults are not timed as part of a call. */
static void *duplicate(const sum_call *sum)
{
    void *copy = malloc(sum_bytes(sum));
    return copy ? memcpy(copy, sum->input, sum_bytes(sum)) : NULL;
}

static int make_room(const sum_call *sum, bool spare, rerun *room)
{
    bool is_float = sum->type == HVD_FLOAT32 || sum->type == HVD_FLOAT64;
    if (!is_float || sum->op != HVD_SUM || sum->count == 0 || !sum->input || !sum->output)
        return NO_FLOAT_SUM;
    if (device_of(sum->input) != HOST_MEMORY || device_of(sum->output) != HOST_MEMORY)
        return ON_DEVICE;
    if (sum->input == sum->output && !(room->input = room->copy = duplicate(sum)))
        return NO_MEMORY;
    if (spare && !(room->spare = duplicate(sum)))
        return NO_MEMORY;
    return NO_OBSTACLE;
}

hvd_status rerun_open(communicator *c, const sum_call *sum, bool spare, rerun *out,
                      const char **skipped)
{
    static const char *const reasons[] = {[NO_MEMORY] = "no memory for a copy",
                                          [ON_DEVICE] = "device buffers",
                                          [NO_FLOAT_SUM] = "not a sum of floats or doubles"};
    *out = (rerun){.input = sum->input};
    int obstacle = make_room(sum, spare, out);
    sum_call worst = {.input = &obstacle,
                      .output = &obstacle,
                      .mpi_count = 1,
                      .mpi_type = MPI_INT,
                      .mpi_op = MPI_MAX};
    TRY(measure_mpi(c, &worst, &(outcome){0}));
    *skipped = reasons[obstacle];
    return HVD_OK;
}

void rerun_close(rerun *room)
{
    free(room->copy);
    free(room->spare);
}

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

static double finite_peak(const sum_call *sum, const void *values)
{
    double peak = 0;
    for (size_t i = 0; i < sum->count; i++) {
        double magnitude = fabs(value_at(values, sum->type, i));
        peak = isfinite(magnitude) && magnitude > peak ? magnitude : peak;
    }
    return peak;
}

deviation measure_deviation(const sum_call *sum, const void *result, const void *reference)
{
    float_mode callers = float_mode_enter();
    deviation found = {.peak = finite_peak(sum, reference)};
    /* Squares are taken in units of the peak, where those of doubles cannot overflow or vanish. */
    double unit = found.peak > 0 ? found.peak : 1;
    double error = 0, energy = 0;
    for (size_t i = 0; i < sum->count; i++) {
        double got = value_at(result, sum->type, i), wanted = value_at(reference, sum->type, i);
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
