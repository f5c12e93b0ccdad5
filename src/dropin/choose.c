#include "src/dropin/choose.h"

#include "src/device/device.h"
#include "src/dropin/datatype.h"
#include "src/dropin/perform.h"
#include "src/planner/planner.h"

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

static bool may_be_coded(const attachment *a, const taken_call *t, size_t bytes)
{
    const settings *s = &a->settings;
    bool observed = s->observe.count > 0;
    size_t least = s->threshold == THRESHOLD_AUTO ? CODED_BYTES : s->threshold;
    if (!(t->options || s->codec.codec || observed) || (s->selective && bytes < least))
        return false;
    if (!a->context || observed)
        return true;
    /* Ranks whose options name different codecs must all come to hear of it. */
    if (t->options)
        return !s->selective || a->context->topology.layout.nodes > 1;
    request r = {
        .device = HOST_MEMORY, .count = t->count, .type = t->type, .op = t->op, .codec = s->codec};
    return !planner_rules_out(a->context, &r);
}

const char *choose_by_communicator(const attachment *a, const taken_call *t)
{
    if (a->declined)
        return a->declined;
    if (options_need_halved(t->options))
        return NULL;
    if (a->ranks == 1)
        return "one rank";
    size_t bytes = t->count * element_size(t->type);
    bool one_node = a->context && a->context->engine.crew.layout->nodes == 1;
    return bytes >= (one_node ? EXACT_BYTES_IN_A_NODE : EXACT_BYTES) || may_be_coded(a, t, bytes)
               ? NULL
               : SMALL;
}
