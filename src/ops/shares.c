#include "src/ops/shares.h"

#include "src/comm/runtime.h"
#include "src/device/device.h"

#include <stdio.h>

/* With less than this for each node, a chain's length costs more than a tree's second copy. */
enum { CHAIN_BYTES = 64 << 10 };

static size_t bytes_of(const shares *s, size_t rows)
{
    return rows * s->row_count * element_size(s->transfer.op->request.type);
}

/* The buffer is NULL only where nothing is in it. */
static char *at_row(const shares *s, const void *buffer, size_t index)
{
    return buffer ? (char *)buffer + bytes_of(s, index) : NULL;
}

/* ---- Sizes that all ranks know ------------------------------------------------------------- */

static progress broadcast(transfer *t)
{
    const request *r = &t->op->request;
    bool is_long = r->count * element_size(r->type) / CHAIN_BYTES >= (size_t)t->ranks->nodes;
    bool chained =
        r->algorithm == HVD_ALGORITHM_RING || (r->algorithm != HVD_ALGORITHM_TREE && is_long);
    transfer_plan(t, r->count);
    transfer_lay_out(t, chained ? &schedule_chain : &schedule_fan);
    *transfer_share(t, r->root) = (portion){r->input, r->output, r->count};
    t->next = NULL;
    return transfer_deal(t, r->count);
}

static progress reducescatter(transfer *t)
{
    const shares *s = (shares *)t;
    const request *r = &t->op->request;
    transfer_plan(t, r->count);
    transfer_lay_out(t, &schedule_reducescatter);
    for (int rank = 0; rank < t->ranks->size; rank++) {
        span rows = even_share(s->rows, rank, t->ranks->size);
        *transfer_share(t, rank) =
            (portion){at_row(s, r->input, rows.first), rank == t->ranks->rank ? r->output : NULL,
                      rows.count * s->row_count};
    }
    t->next = NULL;
    return transfer_deal(t, transfer_share(t, 0)->count);
}

/* ---- Uneven sizes: learn them, find room, hear whether all have, and only then send -------- */

typedef enum complaint { NONE, TOO_LARGE, TOO_SMALL, NOT_GIVEN, MISPLACED, OVERLAPS } complaint;

enum { COMPLAINT_BITS = 8 };

static const char *const complaints[] = {
    [TOO_LARGE] = "the result is more than memory can hold",
    [TOO_SMALL] = "the output's capacity is too small for the result",
    [NOT_GIVEN] = "the output's allocator returned NULL",
    [MISPLACED] = "the output's allocator returned memory of another kind, or misaligned",
    [OVERLAPS] = "the input overlaps the output, and is not an allgather's own place in it"};

static void lay_out_allgather(shares *s)
{
    transfer *t = &s->transfer;
    transfer_lay_out(t, &schedule_allgather);
    size_t rows = 0;
    for (int rank = 0; rank < t->ranks->size; rows += s->arriving[rank++])
        *transfer_share(t, rank) =
            (portion){rank == t->ranks->rank ? t->op->request.input : NULL,
                      at_row(s, s->room.data, rows), s->arriving[rank] * s->row_count};
    transfer_plan(t, rows * s->row_count);
}

static void lay_out_alltoall(shares *s)
{
    transfer *t = &s->transfer;
    int size = t->ranks->size;
    transfer_lay_out(t, &schedule_alltoall);
    size_t sent = 0, received = 0;
    for (int rank = 0; rank < size; rank++) {
        char *output = at_row(s, s->room.data, received);
        t->portions[rank] =
            (portion){at_row(s, t->op->request.input, sent), rank == t->ranks->rank ? output : NULL,
                      s->leaving[rank] * s->row_count};
        t->portions[size + rank] = (portion){NULL, output, s->arriving[rank] * s->row_count};
        sent += s->leaving[rank];
        received += s->arriving[rank];
    }
    transfer_plan(t, s->verdict[LONGEST] * (size_t)size);
}

static progress send_rows(transfer *t)
{
    shares *s = (shares *)t;
    if (!transfer_is_quiet(t))
        return BLOCKED;
    t->next = NULL;
    if (s->verdict[COMPLAINT]) {
        complaint made = s->verdict[COMPLAINT] % (1 << COMPLAINT_BITS);
        int rank = t->ranks->size - (int)(s->verdict[COMPLAINT] >> COMPLAINT_BITS);
        snprintf(t->op->why, sizeof t->op->why, "rank %d: %s", rank, complaints[made]);
        t->op->call.status = made == NOT_GIVEN ? HVD_ERR_MEMORY : HVD_ERR_ARGUMENT;
        return MOVED;
    }
    (t->op->request.kind == CALL_ALLGATHER ? lay_out_allgather : lay_out_alltoall)(s);
    return transfer_deal(t, s->verdict[LONGEST]);
}

static complaint take_room(shares *s, size_t rows, size_t rows_before)
{
    const request *r = &s->transfer.op->request;
    hvd_room *room = &s->room;
    size_t size = element_size(r->type);
    if (s->row_count > 0 && rows > PTRDIFF_MAX / size / s->row_count)
        return TOO_LARGE;
    size_t count = rows * s->row_count;
    if (room->allocate && (!room->data || room->capacity < count)) {
        room->data = runtime_call_allocator(room, count);
        if (count == 0)
            return NONE;
        if (!room->data)
            return NOT_GIVEN;
        if (device_of(room->data) != r->device ||
            (r->device != HOST_MEMORY && (uintptr_t)room->data % size != 0))
            return MISPLACED;
    } else if (room->capacity < count) {
        return TOO_SMALL;
    }
    bool in_place = r->kind == CALL_ALLGATHER && r->input == at_row(s, room->data, rows_before);
    bool overlaps = runs_overlap(r->input, r->count * size, room->data, count * size);
    return overlaps && !in_place ? OVERLAPS : NONE;
}

static progress find_room(transfer *t)
{
    shares *s = (shares *)t;
    if (!transfer_is_quiet(t))
        return BLOCKED;
    size_t rows = 0, rows_before = 0;
    for (int rank = 0; rank < t->ranks->size; rank++) {
        if (s->room.rows)
            s->room.rows[rank] = s->arriving[rank];
        if (rank == t->ranks->rank)
            rows_before = rows;
        if (__builtin_add_overflow(rows, s->arriving[rank], &rows))
            rows = SIZE_MAX;
        if (s->arriving[rank] * s->row_count > s->verdict[LONGEST])
            s->verdict[LONGEST] = s->arriving[rank] * s->row_count;
    }
    complaint made = take_room(s, rows, rows_before);
    if (made != NONE) /* the lowest rank's is the largest */
        s->verdict[COMPLAINT] =
            (uint64_t)(t->ranks->size - t->ranks->rank) << COMPLAINT_BITS | made;
    t->next = send_rows;
    return transfer_agree(t, s->verdict, VERDICT_WORDS, HVD_UINT64, HVD_MAX);
}

static progress learn_sizes(transfer *t)
{
    shares *s = (shares *)t;
    t->next = find_room;
    if (t->op->request.kind == CALL_ALLTOALL)
        return transfer_trade(t, s->leaving, s->arriving);
    s->arriving[t->ranks->rank] = s->rows;
    return transfer_agree(t, s->arriving, (size_t)t->ranks->size, HVD_UINT64, HVD_SUM);
}

static hvd_status prepare(operation *op)
{
    if (request_is_uneven(&op->request))
        return transfer_prepare(op, learn_sizes);
    return transfer_prepare(op, op->request.kind == CALL_BROADCAST ? broadcast : reducescatter);
}

const collective collective_shares = {.prepare = prepare,
                                      .start = transfer_start,
                                      .succeed = transfer_succeed,
                                      .release = transfer_release};
