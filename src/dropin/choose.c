#include "src/dropin/choose.h"

#include "src/device/device.h"
#include "src/dropin/datatype.h"
#include "src/dropin/measure.h"
#include "src/dropin/perform.h"
#include "src/ops/plan.h"

/* From these sizes up, dropin_perf measures an exact call as no slower than MPI's. */
enum { EXACT_BYTES = 1 << 20, EXACT_BYTES_IN_A_NODE = 32 << 20 };

/* The tuner's own threshold depends on measurements, which must not decide who takes a call. */
enum { CODED_BYTES = 64 << 10 };

static const char SMALL[] = "small";

const char *choose_by_call(sum_call *sum)
{
    if (sum->mpi_op != MPI_SUM)
        return "not a sum";
    int floats = datatype_floats(sum->mpi_type, &sum->type);
    if (!floats)
        return "not a float type";
    if (sum->mpi_count < 0)
        return "negative count";
    sum->op = HVD_SUM;
    sum->count = (size_t)sum->mpi_count * (size_t)floats;
    return sum->count < BLOCK && !options_need_halved(sum->options) ? SMALL : NULL;
}

static bool settings_permit_codec(const settings *s, const sum_call *sum)
{
    size_t least = s->threshold == THRESHOLD_AUTO ? CODED_BYTES : s->threshold;
    return (sum->options || s->codec.codec || s->observe.count > 0) &&
           (!s->selective || sum_bytes(sum) >= least);
}

const char *choose_by_settings(const settings *job, const sum_call *sum)
{
    bool small = job && sum_bytes(sum) < EXACT_BYTES && !settings_permit_codec(job, sum);
    return small && !options_need_halved(sum->options) ? SMALL : NULL;
}

static bool may_be_coded(const attachment *a, const sum_call *sum)
{
    const settings *s = &a->settings;
    if (!settings_permit_codec(s, sum))
        return false;
    if (s->observe.count > 0)
        return true;
    if (s->selective && (a->halved ? comm_services(a->halved)->layout->nodes == 1 : a->one_node))
        return false;
    /* Ranks that name different codecs must all reach Halved, which reports the mismatch. */
    if (!a->halved || sum->options)
        return true;
    request r = {.device = HOST_MEMORY,
                 .count = sum->count,
                 .type = sum->type,
                 .op = sum->op,
                 .codec = s->codec};
    return !plan_rules_out(comm_services(a->halved), &r);
}

static bool stays_in_shared_memory(const attachment *a)
{
    if (a->halved)
        return comm_services(a->halved)->pipeline->layout->nodes == 1;
    return a->one_node && a->settings.selective && a->settings.shared_memory > 0;
}

const char *choose_by_communicator(const attachment *a, const sum_call *sum)
{
    if (a->declined)
        return a->declined;
    if (options_need_halved(sum->options))
        return NULL;
    if (a->ranks == 1)
        return "one rank";
    if (!a->agreed)
        return NULL;
    size_t least = stays_in_shared_memory(a) ? EXACT_BYTES_IN_A_NODE : EXACT_BYTES;
    return sum_bytes(sum) >= least || may_be_coded(a, sum) ? NULL : SMALL;
}
