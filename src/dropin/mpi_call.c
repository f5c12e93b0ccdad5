#include "src/dropin/mpi_call.h"

#include <stdlib.h>
#include <string.h>

/* ---- Pieces -------------------------------------------------------------------------------- */

_Static_assert(sizeof(MPI_Aint) == sizeof(MPI_Count), "a large call's arrays are read alike");

static MPI_Count entry(const mpi_call *m, const void *array, int rank)
{
    return m->is.large ? ((const MPI_Count *)array)[rank] : ((const int *)array)[rank];
}

MPI_Count piece_count(const mpi_call *m, const side *s, int rank)
{
    return s->counts ? entry(m, s->counts, rank) : s->count;
}

MPI_Count piece_offset(const mpi_call *m, const side *s, int rank)
{
    return s->offsets ? entry(m, s->offsets, rank) : rank * s->count;
}

MPI_Count side_count(const mpi_call *m, const side *s)
{
    if (!s->counts)
        return s->count * m->ranks;
    MPI_Count total = 0;
    for (int rank = 0; rank < m->ranks && total >= 0; rank++)
        total = entry(m, s->counts, rank) < 0 ? -1 : total + entry(m, s->counts, rank);
    return total;
}

mpi_call *mpi_call_keep(const mpi_call *m)
{
    size_t each = m->is.large ? sizeof(MPI_Count) : sizeof(int);
    size_t array = m->recv.counts ? (size_t)m->ranks * each : 0;
    mpi_call *kept = malloc(sizeof *kept + array);
    if (kept)
        *kept = *m;
    if (kept && array)
        kept->recv.counts = memcpy(kept + 1, m->recv.counts, array);
    return kept;
}

/* ---- MPI's functions ----------------------------------------------------------------------- */

typedef enum parameter {
    COMM, /* which ends each list, but for a persistent call's info and a request */
    SEND,
    SEND_COUNT,
    SEND_COUNTS,
    SEND_OFFSETS,
    SEND_TYPE,
    RECV,
    COUNT,
    COUNTS,
    OFFSETS,
    TYPE,
    OP,
    ROOT
} parameter;

#define SUM_NAMES(Name, name)                             \
#name,                                                \
    {                                                     \
        "MPI_" #Name, "MPI_I" #name, "MPI_" #Name "_init" \
    }
#define NAMES(Name, name) \
#name,                \
    {                     \
        "MPI_" #Name      \
    }

static const struct {
    const char *kind, *forms[CALL_FORMS];
    parameter parameters[9];
} functions[MPI_KINDS] = {
    {SUM_NAMES(Allreduce, allreduce), {SEND, RECV, COUNT, TYPE, OP}},
    {SUM_NAMES(Reduce, reduce), {SEND, RECV, COUNT, TYPE, OP, ROOT}},
    {SUM_NAMES(Reduce_scatter, reduce_scatter), {SEND, RECV, COUNTS, TYPE, OP}},
    {SUM_NAMES(Reduce_scatter_block, reduce_scatter_block), {SEND, RECV, COUNT, TYPE, OP}},
    {NAMES(Alltoall, alltoall), {SEND, SEND_COUNT, SEND_TYPE, RECV, COUNT, TYPE}},
    {NAMES(Alltoallv, alltoallv),
     {SEND, SEND_COUNTS, SEND_OFFSETS, SEND_TYPE, RECV, COUNTS, OFFSETS, TYPE}},
    {NAMES(Allgather, allgather), {SEND, SEND_COUNT, SEND_TYPE, RECV, COUNT, TYPE}},
    {NAMES(Allgatherv, allgatherv), {SEND, SEND_COUNT, SEND_TYPE, RECV, COUNTS, OFFSETS, TYPE}},
    {NAMES(Bcast, bcast), {RECV, COUNT, TYPE, ROOT}}};

const char *mpi_call_name(call_identity is)
{
    return functions[is.kind].forms[is.form];
}

const char *mpi_kind_name(mpi_kind kind)
{
    return functions[kind].kind;
}

// NOLINTBEGIN(performance-no-int-to-ptr): Open MPI's handles are pointers
void mpi_call_read(call_identity is, const mpi_word *arguments, mpi_call *out)
{
    static const mpi_call empty;
    *out = empty;
    out->is = is;
    for (const parameter *p = functions[is.kind].parameters; *p != COMM; p++) {
        mpi_word w = *arguments++;
        switch (*p) {
        case SEND: out->send.buffer = word_as_pointer(w); break;
        case SEND_COUNT: out->send.count = is.large ? (MPI_Count)w : (int)w; break;
        case SEND_COUNTS: out->send.counts = word_as_pointer(w); break;
        case SEND_OFFSETS: out->send.offsets = word_as_pointer(w); break;
        case SEND_TYPE: out->send.type = (MPI_Datatype)w; break;
        case RECV: out->recv.buffer = word_as_pointer(w); break;
        case COUNT: out->recv.count = is.large ? (MPI_Count)w : (int)w; break;
        case COUNTS: out->recv.counts = word_as_pointer(w); break;
        case OFFSETS: out->recv.offsets = word_as_pointer(w); break;
        case TYPE: out->recv.type = (MPI_Datatype)w; break;
        case OP: out->op = (MPI_Op)w; break;
        default: out->root = (int)w;
        }
    }
    out->comm = (MPI_Comm)*arguments++;
    if (is.form == FORM_PERSISTENT)
        out->info = (MPI_Info)*arguments++;
    if (is.form != FORM_BLOCKING)
        out->request = word_as_pointer(*arguments);
}
// NOLINTEND(performance-no-int-to-ptr)

#if MPI_VERSION >= 4
#define PASS(name, ...) (m->is.large ? name##_c(__VA_ARGS__) : name(__VA_ARGS__))
#else
#define PASS(name, ...) name(__VA_ARGS__)
#endif

#ifdef HAVE_PERSISTENT_SUMS
#define PASS_PERSISTENT(name, ...) PASS(name, __VA_ARGS__, comm, m->info, handle)
#else
#define PASS_PERSISTENT(name, ...) MPI_ERR_OTHER
#endif

#define PASS_SUM(Name, name, ...)                                                      \
    (m->is.form == FORM_BLOCKING       ? PASS(PMPI_##Name, __VA_ARGS__, comm)          \
     : m->is.form == FORM_NON_BLOCKING ? PASS(PMPI_I##name, __VA_ARGS__, comm, handle) \
                                       : PASS_PERSISTENT(PMPI_##Name##_init, __VA_ARGS__))

// NOLINTBEGIN(bugprone-narrowing-conversions): the counts of a call that is not large were ints
static int pass_sum(const mpi_call *m, MPI_Comm comm, MPI_Request *handle)
{
    const void *input = m->send.buffer;
    const side *r = &m->recv;
    switch (m->is.kind) {
    case KIND_ALLREDUCE:
        return PASS_SUM(Allreduce, allreduce, input, r->buffer, r->count, r->type, m->op);
    case KIND_REDUCE:
        return PASS_SUM(Reduce, reduce, input, r->buffer, r->count, r->type, m->op, m->root);
    case KIND_REDUCE_SCATTER:
        return PASS_SUM(Reduce_scatter, reduce_scatter, input, r->buffer, r->counts, r->type,
                        m->op);
    default:
        return PASS_SUM(Reduce_scatter_block, reduce_scatter_block, input, r->buffer, r->count,
                        r->type, m->op);
    }
}

int mpi_call_pass(const mpi_call *m, MPI_Comm comm, MPI_Request *handle)
{
    const side *s = &m->send, *r = &m->recv;
    switch (m->is.kind) {
    case KIND_ALLTOALL:
        return PASS(PMPI_Alltoall, s->buffer, s->count, s->type, r->buffer, r->count, r->type,
                    comm);
    case KIND_ALLTOALLV:
        return PASS(PMPI_Alltoallv, s->buffer, s->counts, s->offsets, s->type, r->buffer, r->counts,
                    r->offsets, r->type, comm);
    case KIND_ALLGATHER:
        return PASS(PMPI_Allgather, s->buffer, s->count, s->type, r->buffer, r->count, r->type,
                    comm);
    case KIND_ALLGATHERV:
        return PASS(PMPI_Allgatherv, s->buffer, s->count, s->type, r->buffer, r->counts, r->offsets,
                    r->type, comm);
    case KIND_BCAST: return PASS(PMPI_Bcast, r->buffer, r->count, r->type, m->root, comm);
    default: return pass_sum(m, comm, handle);
    }
}
// NOLINTEND(bugprone-narrowing-conversions)
