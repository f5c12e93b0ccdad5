#include "src/topo/layout.h"

#include "src/base/error.h"

#include <stdlib.h>

typedef struct seat {
    int key, rank;
} seat;

static int by_key_then_rank(const void *left, const void *right)
{
    const seat *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->rank - b->rank;
}

/* Sorts the ranks by node, and keys each by its node's lowest rank. */
static void seat_ranks(seat *seats, int size, const int *ids)
{
    for (int rank = 0; rank < size; rank++)
        seats[rank] = (seat){ids ? ids[rank] : rank, rank};
    qsort(seats, (size_t)size, sizeof *seats, by_key_then_rank);

    seat lowest = seats[0];
    for (int i = 0; i < size; i++) {
        if (seats[i].key != lowest.key)
            lowest = seats[i];
        seats[i].key = lowest.rank;
    }
    qsort(seats, (size_t)size, sizeof *seats, by_key_then_rank);
}

static void count_neighbours(layout *l)
{
    for (int node = 0; node < l->nodes; node++) {
        int ranks = l->first[node + 1] - l->first[node];
        if (ranks > l->fullest)
            l->fullest = ranks;
        if (node == l->node) {
            l->local_size = ranks;
            l->cross_rank = l->cross_size;
        }
        l->cross_size += ranks > l->local_rank;
    }
}

hvd_status layout_make(layout *out, int rank, int size, const int *ids)
{
    *out = (layout){.rank = rank, .size = size};
    out->first = calloc((size_t)size + 1, sizeof *out->first);
    out->ranks = calloc((size_t)size, sizeof *out->ranks);
    seat *seats = calloc((size_t)size, sizeof *seats);
    if (!out->first || !out->ranks || !seats) {
        free(seats);
        layout_free(out);
        return FAIL(HVD_ERR_MEMORY, "no memory for the layout of %d ranks", size);
    }

    seat_ranks(seats, size, ids);
    for (int i = 0; i < size; i++) {
        out->ranks[i] = seats[i].rank;
        if (seats[i].rank == seats[i].key)
            out->first[out->nodes++] = i;
        if (seats[i].rank == rank) {
            out->node = out->nodes - 1;
            out->local_rank = i - out->first[out->node];
        }
    }
    out->first[out->nodes] = size;
    count_neighbours(out);
    free(seats);
    return HVD_OK;
}

void layout_free(layout *made)
{
    free(made->first);
    free(made->ranks);
    *made = (layout){0};
}
