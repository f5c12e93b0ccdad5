#include "src/topo/mesh.h"

#include "src/base/error.h"

#include <stdbool.h>
#include <stdlib.h>

typedef struct site {
    int node, domain, rank;
} site;

typedef enum reach { IN_A_DOMAIN, IN_A_NODE, ANYWHERE, REACHES } reach;

static int compare(int a, int b)
{
    return (a > b) - (a < b);
}

static int by_rank(const void *a, const void *b)
{
    return compare(*(const int *)a, *(const int *)b);
}

static int by_site(const void *left, const void *right)
{
    const site *a = left, *b = right;
    if (a->node != b->node)
        return compare(a->node, b->node);
    return a->domain != b->domain ? compare(a->domain, b->domain) : compare(a->rank, b->rank);
}

static bool near(site a, site b, reach within)
{
    return within == ANYWHERE ||
           (a.node == b.node && (within == IN_A_NODE || a.domain == b.domain));
}

/* Moves every whole line that lies within reach from the sorted sites to `lines`. Returns how many
 * sites are left, which stay sorted. */
static int take_lines(site *sites, int count, int length, reach within, int *lines)
{
    int left = 0;
    for (int i = 0; i < count; i++) {
        sites[left++] = sites[i];
        if (left < length || !near(sites[left - length], sites[left - 1], within))
            continue;
        left -= length;
        for (int j = 0; j < length; j++)
            *lines++ = sites[left + j].rank;
    }
    return left;
}

hvd_status mesh_place(const layout *l, const int *domains, int length, int *ranks)
{
    site *sites = calloc((size_t)l->size, sizeof *sites);
    if (!sites)
        return FAIL(HVD_ERR_MEMORY, "no memory for a mesh of %d ranks", l->size);
    for (int node = 0; node < l->nodes; node++)
        for (int at = l->first[node]; at < l->first[node + 1]; at++)
            sites[at] = (site){node, domains[l->ranks[at]], l->ranks[at]};
    qsort(sites, (size_t)l->size, sizeof *sites, by_site);

    int left = l->size;
    for (reach within = IN_A_DOMAIN; within < REACHES; within++)
        left = take_lines(sites, left, length, within, ranks + l->size - left);
    free(sites);

    /* A process set numbers its members by rank, and coordinates should agree where they can. */
    for (int first = 0; first < l->size; first += length)
        qsort(ranks + first, (size_t)length, sizeof *ranks, by_rank);
    qsort(ranks, (size_t)(l->size / length), (size_t)length * sizeof *ranks, by_rank);
    return HVD_OK;
}
