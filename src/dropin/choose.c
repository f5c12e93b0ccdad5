#include "src/dropin/choose.h"

#include "src/device/device.h"
#include "src/dropin/datatype.h"
#include "src/dropin/ledger_measure.h"
#include "src/dropin/perform.h"
#include "src/ops/plan.h"

/* From here up an exact call is no slower than MPI's; docs/drop-in.md has the measurements. */
enum { EXACT_BYTES = 1 << 20, EXACT_BYTES_IN_A_NODE = 32 << 20 };

/* No measurement may decide whether a call is MPI's, so the planner's own threshold cannot. */
enum { CODED_BYTES = 64 << 10 };

static const char SMALL[] = "small";

const char *choose_by_call(taken_call *t)
{
    if (t->mpi_op != MPI_SUM)
        return "not a sum";
    int floats = datatype_floats(t->mpi_type, &t->type);
    if (!floats)
        return "not a float type";
    if (t->mpi_count < 0)
        return "negative count";
    t->op = HVD_SUM;
    t->count = (size_t)t->mpi_count * (size_t)floats;
    return t->count < BLOCK && !options_need_halved(t->options) ? SMALL : NULL;
}

static bool settings_permit_codec(const settings *s, const taken_call *t)
{
    size_t least = s->threshold == THRESHOLD_AUTO ? CODED_BYTES : s->threshold;
    return (t->options || s->codec.codec || s->observe.count > 0) &&
           (!s->selective || taken_bytes(t) >= least);
}

const char *choose_by_settings(const settings *job, const taken_call *t)
{
    bool small = job && taken_bytes(t) < EXACT_BYTES && !settings_permit_codec(job, t);
    return small && !options_need_halved(t->options) ? SMALL : NULL;
}

static bool may_be_coded(const attachment *a, const taken_call *t)
{
    const settings *s = &a->settings;
    if (!settings_permit_codec(s, t))
        return false;
    if (s->observe.count > 0)
        return true;
    if (s->selective &&
        (a->communicator ? a->communicator->topology.layout.nodes == 1 : a->one_node))
        return false;
    /* Ranks whose options name different codecs must all come to hear of it. */
    if (!a->communicator || t->options)
        return true;
    request r = {
        .device = HOST_MEMORY, .count = t->count, .type = t->type, .op = t->op, .codec = s->codec};
    return !plan_rules_out(a->communicator, &r);
}

static bool stays_in_shared_memory(const attachment *a)
{
    if (a->communicator)
        return a->communicator->engine.pipeline.layout->nodes == 1;
    return a->one_node && a->settings.selective && a->settings.shared_memory > 0;
}

const char *choose_by_communicator(const attachment *a, const taken_call *t)
{
    if (a->declined)
        return a->declined;
    if (options_need_halved(t->options))
        return NULL;
    if (a->ranks == 1)
        return "one rank";
    if (!a->agreed)
        return NULL;
    size_t least = stays_in_shared_memory(a) ? EXACT_BYTES_IN_A_NODE : EXACT_BYTES;
    return taken_bytes(t) >= least || may_be_coded(a, t) ? NULL : SMALL;
}
