#include "src/ops/transfer_request.h"

#include "src/base/float_mode.h"
#include "src/ops/uneven.h"

#include <stdlib.h>

static hvd_status check_options(const request *r, const hvd_options *given)
{
    const char *kind = call_kind_name(r->kind);
    if (!request_reduces(r) && (r->prescale != 1 || r->postscale != 1))
        return REFUSE("%s takes no prescale or postscale", kind);
    const char *obstacle = codec_needs_allreduce(&r->codec);
    if (obstacle && given && given->codec && *given->codec)
        return REFUSE("codec %s %s, and so is for allreduce, not %s", r->codec.name, obstacle,
                      kind);
    return HVD_OK;
}

static hvd_status count_row(request *r)
{
    r->row_count = 1;
    for (size_t d = 1; d < r->dimensions; d++)
        if (__builtin_mul_overflow(r->row_count, r->shape[d], &r->row_count))
            return REFUSE("a row of the shape is more than memory can hold");
    if (r->count > PTRDIFF_MAX / element_size(r->type))
        return REFUSE("count %zu is more than memory can hold", r->count);
    return HVD_OK;
}

/* The output takes `count` elements, and in place starts at the input's `first`. */
static hvd_status check_output(request *r, size_t first, size_t count)
{
    size_t size = element_size(r->type);
    if (count == 0)
        r->output = NULL;
    else if (!r->output)
        return REFUSE("output is NULL, but this rank gets %zu elements", count);
    if (r->input && runs_overlap(r->input, r->count * size, r->output, count * size) &&
        r->output != (const char *)r->input + first * size)
        return REFUSE("the output overlaps the input, and is not this rank's own share of it");
    return HVD_OK;
}

static hvd_status take_splits(uneven *u, size_t rows, const size_t *splits, int ranks)
{
    if (!splits && rows % (size_t)ranks != 0)
        return REFUSE("splits is NULL, but %zu rows do not divide among %d ranks", rows, ranks);
    size_t total = 0;
    for (int rank = 0; rank < ranks; rank++) {
        u->leaving[rank] = splits ? splits[rank] : rows / (size_t)ranks;
        if (__builtin_add_overflow(total, u->leaving[rank], &total))
            total = SIZE_MAX;
    }
    if (total != rows)
        return REFUSE("the splits add up to %zu rows, but the input has %zu", total, rows);
    return HVD_OK;
}

/* The room and the splits are copied, because an asynchronous call outlasts them. */
static hvd_status take_room(request *r, const transfer_call *a, int ranks)
{
    if (!a->room)
        return REFUSE("output is NULL");
    if (!a->room->data && a->room->capacity > 0)
        return REFUSE("the output's data is NULL, but its capacity is %zu", a->room->capacity);
    uneven *u = r->extra = calloc(1, sizeof *u + 2 * (size_t)ranks * sizeof(uint64_t));
    if (!u)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    u->room = *a->room;
    u->arriving = u->leaving + ranks;
    r->output = u->room.data;
    return r->kind == CALL_ALLTOALL ? take_splits(u, request_rows(r), a->splits, ranks) : HVD_OK;
}

static hvd_status complete(request *r, const transfer_call *a, const services *s)
{
    const layout *l = s->layout;
    TRY(request_take_options(r, a->options, s->settings));
    TRY(check_options(r, a->options));
    TRY(count_row(r));
    if (r->root < 0 || r->root >= l->size)
        return REFUSE("root %d is not one of the %d ranks", r->root, l->size);
    if (r->count == 0 || (r->kind == CALL_BROADCAST && r->root != l->rank))
        r->input = NULL;
    else if (!r->input)
        return REFUSE("input is NULL, but count is %zu", r->count);

    span own = transfer_share(r, l->rank, l->size);
    if (request_is_uneven(r))
        TRY(take_room(r, a, l->size));
    else if (r->kind == CALL_BROADCAST)
        TRY(check_output(r, 0, r->count));
    else
        TRY(check_output(r, own.first * r->row_count, own.count * r->row_count));
    if (request_is_uneven(r) && !r->input && !r->output)
        r->output = (void *)a->input; /* empty, but it may still say which memory is meant */
    return request_locate(r);
}

request request_transfer(const transfer_call *a, const services *s)
{
    request r = request_without_data(a->kind, NULL);
    r.input = a->input;
    r.output = a->output;
    r.count = a->count;
    r.type = a->type;
    r.op = a->op;
    r.root = a->root;
    r.shares = a->kind == CALL_REDUCESCATTER ? a->splits : NULL;
    float_mode callers = float_mode_enter();
    r.refused = complete(&r, a, s);
    float_mode_leave(callers);
    return r;
}
