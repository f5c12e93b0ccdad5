/* The ranks learn the sizes, find room for the result, hear whether all have found it, and only
 * then send. The stages stand here in reverse order. */
#include "src/ops/uneven.h"

#include "src/base/callback.h"

#include <stdio.h>

typedef enum problem { NONE, TOO_LARGE, TOO_SMALL, NOT_GIVEN, MISPLACED, OVERLAPS } problem;
enum { PROBLEM_BITS = 8 };

static const char *const problem_texts[] = {
    [TOO_LARGE] = "the result is more than memory can hold",
    [TOO_SMALL] = "the output's capacity is too small for the result",
    [NOT_GIVEN] = "the output's allocator returned NULL",
    [MISPLACED] = "the output's allocator returned memory of another kind, or misaligned",
    [OVERLAPS] = "the input overlaps the output, and is not an allgather's own place in it"};

static void lay_out_allgather(uneven *u)
{
    transfer *t = &u->transfer;
    const request *r = &t->op->request;
    transfer_lay_out(t, &schedule_allgather);
    size_t rows = 0;
    for (int rank = 0; rank < t->ranks->size; rows += u->arriving[rank++])
        *transfer_portion(t, rank) =
            (portion){rank == t->ranks->rank ? r->input : NULL,
                      request_row_in(r, u->room.data, rows), u->arriving[rank] * r->row_count};
    transfer_plan(t, rows * r->row_count);
}

static void lay_out_alltoall(uneven *u)
{
    transfer *t = &u->transfer;
    const request *r = &t->op->request;
    int size = t->ranks->size;
    transfer_lay_out(t, &schedule_alltoall);
    size_t sent = 0, received = 0;
    for (int rank = 0; rank < size; rank++) {
        char *output = request_row_in(r, u->room.data, received);
        t->portions[rank] =
            (portion){request_row_in(r, r->input, sent), rank == t->ranks->rank ? output : NULL,
                      u->leaving[rank] * r->row_count};
        t->portions[size + rank] = (portion){NULL, output, u->arriving[rank] * r->row_count};
        sent += u->leaving[rank];
        received += u->arriving[rank];
    }
    transfer_plan(t, u->outcome[LONGEST] * (size_t)size);
}

/* The Python package allocates on the library's own stream, so that it need not wait. */
static bool room_is_ready(const uneven *u)
{
    const operation *op = u->transfer.op;
    return !u->room.allocate || !operation_uses_gpu(op) ||
           device_memory_is_settled(op->request.device, op->services->failure);
}

static progress send_rows(transfer *t)
{
    uneven *u = (uneven *)t;
    if (!transfer_is_idle(t) || !room_is_ready(u))
        return BLOCKED;
    t->next = NULL;
    if (u->outcome[PROBLEM]) {
        problem met = u->outcome[PROBLEM] % (1 << PROBLEM_BITS);
        int rank = t->ranks->size - (int)(u->outcome[PROBLEM] >> PROBLEM_BITS);
        snprintf(t->op->why, sizeof t->op->why, "rank %d: %s", rank, problem_texts[met]);
        t->op->call.status = met == NOT_GIVEN ? HVD_ERR_MEMORY : HVD_ERR_ARGUMENT;
        return MOVED;
    }
    (t->op->request.kind == CALL_ALLGATHER ? lay_out_allgather : lay_out_alltoall)(u);
    return transfer_send(t, u->outcome[LONGEST]);
}

static problem take_room(uneven *u, size_t rows, size_t rows_before)
{
    const request *r = &u->transfer.op->request;
    hvd_room *room = &u->room;
    size_t size = element_size(r->type);
    if (r->row_count > 0 && rows > PTRDIFF_MAX / size / r->row_count)
        return TOO_LARGE;
    size_t count = rows * r->row_count;
    if (room->allocate && (!room->data || room->capacity < count)) {
        callback_begin();
        room->data = room->allocate(count, room->argument);
        callback_end();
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
    bool in_place =
        r->kind == CALL_ALLGATHER && r->input == request_row_in(r, room->data, rows_before);
    bool overlaps = runs_overlap(r->input, r->count * size, room->data, count * size);
    return overlaps && !in_place ? OVERLAPS : NONE;
}

static progress find_room(transfer *t)
{
    uneven *u = (uneven *)t;
    if (!transfer_is_idle(t))
        return BLOCKED;
    size_t rows = 0, rows_before = 0, row_count = t->op->request.row_count;
    for (int rank = 0; rank < t->ranks->size; rank++) {
        if (u->room.rows)
            u->room.rows[rank] = u->arriving[rank];
        if (rank == t->ranks->rank)
            rows_before = rows;
        if (__builtin_add_overflow(rows, u->arriving[rank], &rows))
            rows = SIZE_MAX;
        if (u->arriving[rank] * row_count > u->outcome[LONGEST])
            u->outcome[LONGEST] = u->arriving[rank] * row_count;
    }
    problem met = take_room(u, rows, rows_before);
    if (met != NONE) /* the lowest rank's word is the largest, and so is the one reported */
        u->outcome[PROBLEM] = (uint64_t)(t->ranks->size - t->ranks->rank) << PROBLEM_BITS | met;
    t->next = send_rows;
    return transfer_allreduce(t, u->outcome, OUTCOME_WORDS, HVD_UINT64, HVD_MAX);
}

static progress learn_sizes(transfer *t)
{
    uneven *u = (uneven *)t;
    t->next = find_room;
    if (t->op->request.kind == CALL_ALLTOALL)
        return transfer_alltoall(t, u->leaving, u->arriving);
    u->arriving[t->ranks->rank] = request_rows(&t->op->request);
    return transfer_allreduce(t, u->arriving, (size_t)t->ranks->size, HVD_UINT64, HVD_SUM);
}

static hvd_status prepare(operation *op)
{
    return transfer_prepare(op, learn_sizes);
}

const collective collective_uneven = TRANSFER_COLLECTIVE(prepare);
