#include "src/dropin/ledger_measure.h"

#include "src/base/float_mode.h"
#include "src/config/time_limits.h"
#include "src/device/device.h"
#include "src/dropin/perform.h"
#include "src/dropin/unseen.h"
#include "src/net/checked.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

hvd_status measure_halved(communicator *c, const taken_call *taken, outcome *out)
{
    const hvd_statistics *s = &c->statistics;
    uint64_t sent = s->wire_bytes;
    double began = seconds_now();
    TRY(comm_allreduce(c, taken->input, taken->output, taken->count, taken->type, taken->op,
                       taken->options));
    *out = (outcome){seconds_now() - began, s->wire_bytes - sent, "", s->bypassed};
    if (strcmp(s->codec, "none") != 0)
        memcpy(out->codec, s->codec, sizeof out->codec);
    return HVD_OK;
}

static int taken_by_mpi(MPI_Comm comm, const taken_call *t)
{
    const void *input = t->input == t->output ? MPI_IN_PLACE : t->input;
    unseen_rule_out(SUM_BLOCKING); /* the preload would take this for a profiler's call */
#if MPI_VERSION >= 4
    if (t->mpi_count > INT_MAX)
        return PMPI_Allreduce_c(input, t->output, t->mpi_count, t->mpi_type, t->mpi_op, comm);
#endif
    return PMPI_Allreduce(input, t->output, (int)t->mpi_count, t->mpi_type, t->mpi_op, comm);
}

typedef struct sum_in_mpi {
    MPI_Comm comm;
    const taken_call *taken;
    outcome *out;
} sum_in_mpi;

static hvd_status time_in_mpi(void *argument)
{
    const sum_in_mpi *sum = argument;
    double began = seconds_now();
    TRY_MPI(taken_by_mpi(sum->comm, sum->taken));
    *sum->out = (outcome){.seconds = seconds_now() - began};
    return HVD_OK;
}

hvd_status measure_mpi(communicator *c, const taken_call *taken, outcome *out)
{
    watchdog w = watchdog_start("a sum that Halved has handed to MPI is waiting for some rank",
                                time_limits_for_work(settings_time_limits(&c->settings)));
    return watchdog_guard(&w, time_in_mpi, &(sum_in_mpi){c->comm, taken, out});
}

hvd_status measure_reference(communicator *c, const taken_call *taken, outcome *out)
{
    hvd_options options = *taken->options;
    if (options_need_halved(&options)) {
        taken_call exact = *taken;
        options.codec = "none";
        options.name = NULL;
        exact.options = &options;
        uint64_t uses = c->names.unnamed_uses;
        TRY(measure_halved(c, &exact, out));
        c->names.unnamed_uses = uses; /* it seeds the codecs, whose draws must not change */
        return HVD_OK;
    }
    return measure_mpi(c, taken, out);
}

enum { NO_OBSTACLE, NO_MEMORY, ON_DEVICE, NO_FLOAT_SUM };

/* Written to now, so that page faults are not timed as part of a call. */
static void *duplicate(const taken_call *taken)
{
    void *copy = malloc(taken_bytes(taken));
    return copy ? memcpy(copy, taken->input, taken_bytes(taken)) : NULL;
}

static int make_room(const taken_call *taken, bool spare, rerun *room)
{
    bool is_float = taken->type == HVD_FLOAT32 || taken->type == HVD_FLOAT64;
    if (!is_float || taken->op != HVD_SUM || taken->count == 0 || !taken->input || !taken->output)
        return NO_FLOAT_SUM;
    if (device_of(taken->input) != HOST_MEMORY || device_of(taken->output) != HOST_MEMORY)
        return ON_DEVICE;
    if (taken->input == taken->output && !(room->input = room->copy = duplicate(taken)))
        return NO_MEMORY;
    if (spare && !(room->spare = duplicate(taken)))
        return NO_MEMORY;
    return NO_OBSTACLE;
}

hvd_status rerun_open(communicator *c, const taken_call *taken, bool spare, rerun *out,
                      const char **skipped)
{
    static const char *const reasons[] = {[NO_MEMORY] = "no memory for a copy",
                                          [ON_DEVICE] = "device buffers",
                                          [NO_FLOAT_SUM] = "not a sum of floats or doubles"};
    *out = (rerun){.input = taken->input};
    int obstacle = make_room(taken, spare, out);
    taken_call worst = {.input = &obstacle,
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

static double finite_peak(const taken_call *taken, const void *values)
{
    double peak = 0;
    for (size_t i = 0; i < taken->count; i++) {
        double magnitude = fabs(value_at(values, taken->type, i));
        peak = isfinite(magnitude) && magnitude > peak ? magnitude : peak;
    }
    return peak;
}

deviation measure_deviation(const taken_call *taken, const void *result, const void *reference)
{
    float_mode callers = float_mode_enter();
    deviation found = {.peak = finite_peak(taken, reference)};
    /* Squares are taken in units of the peak, where those of doubles cannot overflow or vanish. */
    double unit = found.peak > 0 ? found.peak : 1;
    double error = 0, energy = 0;
    for (size_t i = 0; i < taken->count; i++) {
        double got = value_at(result, taken->type, i), wanted = value_at(reference, taken->type, i);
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
