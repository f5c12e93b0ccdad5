#include "src/dropin/flat_call.h"

#include "src/device/device.h"
#include "src/dropin/datatype.h"
#include "src/ops/transfer_request.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *obstacle_text(obstacle met)
{
    static const char *const texts[OBSTACLES] = {[NO_MEMORY] = "no memory for a copy",
                                                 [READ_ONLY] = "read-only buffer",
                                                 [ON_DEVICE] = "device buffers",
                                                 [BAD_BUFFER] = "no buffer",
                                                 [OTHER_TYPE] = "not a float type"};
    return texts[met];
}

/* ---- Pieces -------------------------------------------------------------------------------- */

static const side *sent_side(const mpi_call *m)
{
    return is_sum(m) || is_in_place(m) || m->is.kind == KIND_BCAST ? &m->recv : &m->send;
}

static size_t floats_in(const side *s, MPI_Count count)
{
    hvd_type unused;
    return (size_t)count * (size_t)datatype_floats(s->type, &unused);
}

static size_t piece_floats(const mpi_call *m, const side *s, int rank)
{
    return floats_in(s, piece_count(m, s, rank));
}

/* An offset may be negative. */
static char *piece_start(const mpi_call *m, const side *s, int rank)
{
    MPI_Count each = (MPI_Count)floats_in(s, 1) * (MPI_Count)element_size(m->type);
    return (char *)s->buffer + piece_offset(m, s, rank) * each;
}

static bool is_one_run(const mpi_call *m, const side *s)
{
    MPI_Count next = 0;
    for (int rank = 0; rank < m->ranks; next += piece_count(m, s, rank++))
        if (piece_count(m, s, rank) > 0 && piece_offset(m, s, rank) != next)
            return false;
    return true;
}

static void copy_pieces(const mpi_call *m, const side *s, char *run, bool to_run)
{
    for (int rank = 0; rank < m->ranks; rank++) {
        size_t bytes = piece_floats(m, s, rank) * element_size(m->type);
        if (bytes == 0)
            continue;
        char *place = piece_start(m, s, rank);
        memcpy(to_run ? run : place, to_run ? place : run, bytes);
        run += bytes;
    }
}

/* ---- Opening ------------------------------------------------------------------------------- */

static bool use_scratch_for_input(flat_call *f)
{
    return (f->input = f->input_scratch = malloc(flat_bytes(f, f->count) + 1));
}

static bool use_scratch_for_output(flat_call *f)
{
    return (f->output = f->output_scratch = malloc(flat_bytes(f, f->output_count) + 1));
}

static bool split_input(flat_call *f)
{
    const mpi_call *m = f->made;
    f->splits = malloc((size_t)m->ranks * sizeof *f->splits);
    f->count = floats_in(sent_side(m), side_count(m, sent_side(m)));
    for (int rank = 0; f->splits && rank < m->ranks; rank++)
        f->splits[rank] = piece_floats(m, sent_side(m), rank);
    return f->splits;
}

/* False if memory is short. */
static bool lay_out(flat_call *f)
{
    const mpi_call *m = f->made;
    switch (m->is.kind) {
    case KIND_ALLREDUCE: return true;
    /* It runs as an allreduce, which takes no longer than MPI's best reduce does. */
    case KIND_REDUCE: return f->rank == m->root || use_scratch_for_output(f);
    case KIND_BCAST: f->input = f->output; return true;
    case KIND_REDUCE_SCATTER:
    case KIND_REDUCE_SCATTER_BLOCK:
        f->output_count = piece_floats(m, &m->recv, f->rank);
        return split_input(f) && (!is_in_place(m) || use_scratch_for_output(f));
    case KIND_ALLTOALL:
    case KIND_ALLTOALLV:
        if (!split_input(f) ||
            ((is_in_place(m) || !is_one_run(m, &m->send)) && !use_scratch_for_input(f)))
            return false;
        break;
    default:
        f->count = piece_floats(m, sent_side(m), f->rank);
        if (is_in_place(m) && f->count > 0)
            f->input = piece_start(m, &m->recv, f->rank);
    }
    f->output_count = floats_in(&m->recv, side_count(m, &m->recv));
    return is_one_run(m, &m->recv) || use_scratch_for_output(f);
}

/* Has the kernel add 0 to a word, which gives an error where a store would give a signal. */
static bool is_writable(const void *address)
{
    void *aligned = word_as_pointer((mpi_word)address & ~(mpi_word)(sizeof(int) - 1));
    return syscall(SYS_futex, aligned, FUTEX_WAKE_OP_PRIVATE, 0, 0, aligned,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
           errno != EFAULT;
}

static obstacle check_buffer(const void *buffer, size_t count)
{
    if (count == 0)
        return NO_OBSTACLE;
    if (!buffer)
        return BAD_BUFFER;
    return device_of(buffer) == HOST_MEMORY ? NO_OBSTACLE : ON_DEVICE;
}

obstacle flat_open(const mpi_call *m, int rank, flat_call *out)
{
    void *output = m->recv.buffer == MPI_IN_PLACE ? NULL : m->recv.buffer; /* NULL is refused */
    const void *input = is_in_place(m) || m->is.kind == KIND_BCAST ? output : m->send.buffer;
    size_t count = m->bytes / element_size(m->type);
    *out = (flat_call){m, rank, input, output, count, count, .options = m->options};
    if (m->is.kind == KIND_ALLREDUCE)
        return NO_OBSTACLE;

    hvd_type sent;
    if (!m->floats || !datatype_floats(sent_side(m)->type, &sent) || sent != m->type)
        return OTHER_TYPE;
    if (!lay_out(out))
        return NO_MEMORY;
    obstacle met = check_buffer(input, out->count);
    if (!met && flat_has_result(out))
        met = check_buffer(output, out->output_count);
    /* The root too must get the decoded values, since programs count on all ranks having the same.
     */
    if (!met && m->is.kind == KIND_BCAST &&
        !(is_writable(output) && is_writable((char *)output + m->bytes - 1)))
        return READ_ONLY;
    return met;
}

void flat_close(flat_call *f)
{
    free(f->splits);
    free(f->input_scratch);
    free(f->output_scratch);
}

/* ---- Copying ------------------------------------------------------------------------------- */

bool flat_has_result(const flat_call *f)
{
    return f->output_count > 0 && (f->made->is.kind != KIND_REDUCE || f->rank == f->made->root);
}

void flat_pack(const flat_call *f)
{
    if (f->input_scratch)
        copy_pieces(f->made, sent_side(f->made), f->input_scratch, true);
}

static void copy_output(const flat_call *f, bool to_scratch)
{
    void *programs = f->made->recv.buffer, *ours = f->output_scratch;
    if (!ours || !flat_has_result(f))
        return;
    if (is_sum(f->made))
        memcpy(to_scratch ? ours : programs, to_scratch ? programs : ours,
               flat_bytes(f, f->output_count));
    else
        copy_pieces(f->made, &f->made->recv, ours, to_scratch);
}

void flat_deliver(const flat_call *f)
{
    copy_output(f, false);
}

void flat_collect(const flat_call *f)
{
    copy_output(f, true);
}

/* ---- Running ------------------------------------------------------------------------------- */

size_t flat_planned_count(const flat_call *f)
{
    if (group_of(f->made->is.kind) != ALLTOALLS)
        return f->made->bytes / element_size(f->made->type);
    size_t longest = 0;
    for (int rank = 0; f->splits && rank < f->made->ranks; rank++)
        longest = f->splits[rank] > longest ? f->splits[rank] : longest;
    return longest * (size_t)f->made->ranks;
}

hvd_status flat_run(communicator *c, const flat_call *f)
{
    static const call_kind kinds[CALL_GROUPS] = {CALL_REDUCESCATTER, CALL_ALLTOALL, CALL_ALLGATHER,
                                                 CALL_BROADCAST};
    const mpi_call *m = f->made;
    if (m->is.kind == KIND_ALLREDUCE || m->is.kind == KIND_REDUCE) {
        request r = request_allreduce(f->input, f->output, f->count, m->type, HVD_SUM, f->options,
                                      comm_settings(c));
        TRY(comm_measure_for(c, &r)); /* the link is measured only once a call asks for a codec */
        return comm_run(c, &r);
    }
    /* The library codes these only if the call itself names a codec. */
    hvd_options options = {.size = sizeof options, .codec = comm_settings(c)->codec.name};
    if (f->options && f->options->codec)
        options.codec = f->options->codec;
    hvd_room room = {.data = f->output, .capacity = f->output_count};
    transfer_call given = {kinds[group_of(m->is.kind)],
                           f->input,
                           f->count,
                           m->type,
                           &options,
                           f->output,
                           HVD_SUM,
                           m->root,
                           &room,
                           f->splits};
    request r = request_transfer(&given, comm_services(c));
    return comm_run(c, &r);
}
