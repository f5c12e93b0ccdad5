#include "src/dropin/choose.h"

#include "src/device/device.h"
#include "src/dropin/datatype.h"
#include "src/ops/plan.h"

/* From these sizes up, dropin_perf measures an exact allreduce as no slower than MPI's. */
enum { EXACT_BYTES = 1 << 20, EXACT_BYTES_IN_A_NODE = 32 << 20 };

/* The tuner's own threshold depends on measurements, which must not decide who takes a call. */
enum { CODED_BYTES = 64 << 10 };

static const char NO_FLOATS[] = "not a float type";

/* ---- The call ------------------------------------------------------------------------------ */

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

/* Negative if the arguments are bad, which MPI is left to report. */
static MPI_Count bytes_of(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count <= 0)
        return count;
    return type && type != MPI_DATATYPE_NULL && !PMPI_Type_size_x(type, &size) ? count * size : -1;
}

static MPI_Count bytes_in_call(const mpi_call *m)
{
    mpi_kind kind = m->is.kind;
    if (kind == KIND_ALLREDUCE || kind == KIND_REDUCE || kind == KIND_BCAST)
        return bytes_of(m->recv.count, m->recv.type);
    MPI_Count received = bytes_of(side_count(m, &m->recv), m->recv.type);
    if (kind != KIND_ALLTOALLV || is_in_place(m) || received < 0)
        return received;
    MPI_Count sent = bytes_of(side_count(m, &m->send), m->send.type);
    return sent < 0 || sent > received ? sent : received;
}

reason choose_by_call(mpi_call *m)
{
    int inter = 0;
    if (m->comm == MPI_COMM_NULL || (m->is.form != FORM_BLOCKING && !m->request))
        return because(NO_COMMUNICATOR);
    /* An intercommunicator's calls may have arguments that mean nothing on this rank. */
    if (m->is.kind != KIND_ALLREDUCE) {
        if (PMPI_Comm_test_inter(m->comm, &inter) || PMPI_Comm_size(m->comm, &m->ranks))
            return because(NO_COMMUNICATOR);
        if (inter)
            return because("intercommunicator");
        if (m->root < 0 || m->root >= m->ranks)
            return because("no such root");
    }
    MPI_Count bytes = bytes_in_call(m);
    if (bytes < 0)
        return because("bad count or type");
    m->bytes = (size_t)bytes;
    m->floats = datatype_floats(m->recv.type, &m->type);
    /* In other calls the ranks' types may differ, and so cannot decide here. */
    if (!is_sum(m))
        return NO_REASON;
    return because(m->op != MPI_SUM ? "not a sum" : m->floats ? NULL : NO_FLOATS);
}

/* ---- The settings -------------------------------------------------------------------------- */

static bool permits_codec(const settings *s, mpi_kind kind)
{
    return s && (s->observe.count > 0 || (s->codec.codec && s->calls[group_of(kind)]));
}

bool choose_by_kind(const settings *job, mpi_kind kind)
{
    return kind == KIND_ALLREDUCE || permits_codec(job, kind);
}

size_t least_coded(const settings *s, const mpi_call *m)
{
    size_t block = BLOCK * (is_sum(m) ? element_size(m->type) : sizeof(double));
    size_t least = !s || !s->selective              ? 0
                   : s->threshold == THRESHOLD_AUTO ? CODED_BYTES
                                                    : s->threshold;
    return least > block ? least : block;
}

static reason why_settings_forbid(const settings *s, const mpi_call *m)
{
    size_t least = least_coded(s, m);
    bool permitted = m->options || permits_codec(s, m->is.kind);
    /* No rank knows how much the others send in an MPI_Alltoallv. */
    if (permitted && (m->bytes >= least || m->is.kind == KIND_ALLTOALLV))
        return NO_REASON;
    if (!m->floats)
        return because(NO_FLOATS);
    if (m->bytes < least)
        return too_small(m->bytes, least);
    if (!s)
        return because("no MPI_COMM_WORLD of several ranks");
    return codable_but(s->codec.codec ? "not named by --calls" : "no codec named");
}

/* An allreduce that no codec may run on is still Halved's from this size up. */
static reason unless_large(reason why, const mpi_call *m, size_t least)
{
    if (!why.text || m->is.kind != KIND_ALLREDUCE)
        return why;
    if (m->bytes >= least || options_need_halved(m->options))
        return NO_REASON;
    why.under = why.under && why.under < least ? why.under : least;
    return why;
}

reason choose_by_settings(const settings *job, const mpi_call *m)
{
    /* Without the job's settings, those of the communicator may yet permit a codec. */
    return unless_large(why_settings_forbid(job, m), m, job ? EXACT_BYTES : least_coded(NULL, m));
}

/* ---- The communicator ---------------------------------------------------------------------- */

static bool is_on_one_node(const attachment *a)
{
    return a->halved ? comm_services(a->halved)->layout->nodes == 1 : a->one_node;
}

const char *why_never_coded(const attachment *a)
{
    if (a->declined)
        return a->declined;
    if (a->ranks == 1)
        return "one rank";
    if (!is_on_one_node(a) || !a->settings.selective)
        return NULL;
    /* A job on one node may be observed, for the errors that it would have on several. */
    const attachment *world = a->settings.observe.count ? attachment_find(MPI_COMM_WORLD) : NULL;
    return a->settings.observe.count && (!world || is_on_one_node(world)) ? NULL : "one node";
}

reason why_not_coded(const attachment *a, const mpi_call *m)
{
    const settings *s = &a->settings;
    reason why = because(why_never_coded(a));
    if (why.text || (why = why_settings_forbid(s, m)).text)
        return why;
    /* Ranks that name different codecs must all reach Halved, which reports the mismatch. */
    if (!a->halved || !is_sum(m) || m->options || s->observe.count)
        return NO_REASON;
    request r = {.device = HOST_MEMORY,
                 .count = m->bytes / element_size(m->type),
                 .type = m->type,
                 .op = HVD_SUM,
                 .codec = s->codec};
    return codable_but(plan_rules_out(comm_services(a->halved), &r));
}

static bool stays_in_shared_memory(const attachment *a)
{
    if (a->halved)
        return comm_services(a->halved)->pipeline->layout->nodes == 1;
    return a->one_node && a->settings.selective && a->settings.shared_memory > 0;
}

reason choose_by_communicator(const attachment *a, const mpi_call *m)
{
    if (a->declined)
        return because(a->declined);
    if (a->ranks == 1 && !options_need_halved(m->options))
        return because("one rank");
    if (!a->agreed)
        return NO_REASON;
    if (a->settings.observe.count && !options_need_halved(m->options))
        return why_not_coded(a, m);
    return unless_large(why_not_coded(a, m), m,
                        stays_in_shared_memory(a) ? EXACT_BYTES_IN_A_NODE : EXACT_BYTES);
}
