#include "src/topo/node_map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void nodes_are_numbered_by_their_lowest_rank(void **state)
{
    (void)state;
    const int ids[] = {9, -4, 9, INT32_MAX, 9, INT32_MAX};
    const int first[] = {0, 3, 4, 6}, ranks[] = {0, 2, 4, 1, 3, 5};
    layout l;
    assert_int_equal(layout_make(&l, 5, 6, ids), HVD_OK);
    assert_int_equal(l.nodes, 3);
    assert_int_equal(l.fullest, 3);
    assert_memory_equal(l.first, first, sizeof first);
    assert_memory_equal(l.ranks, ranks, sizeof ranks);
    assert_int_equal(l.node, 2);
    assert_int_equal(l.local_rank, 1);
    assert_int_equal(l.local_size, 2);
    assert_int_equal(l.cross_rank, 1);
    assert_int_equal(l.cross_size, 2);

    const int drivers[3][3] = {{0, 2, 4}, {1, 1, 1}, {3, 5, 3}};
    for (int node = 0; node < 3; node++)
        for (int slice = 0; slice < 3; slice++)
            assert_int_equal(layout_leader(&l, node, slice), drivers[node][slice]);
    layout_free(&l);
}

enum { RANKS = 6 };

static int sharing(const int *ids, int rank, int below)
{
    int count = 0;
    for (int other = 0; other < below; other++)
        count += ids[other] == ids[rank];
    return count;
}

static void check_against_counting(const int *ids, int rank)
{
    int node = 0, nodes = 0, cross_rank = 0, cross_size = 0, local_rank = sharing(ids, rank, rank);
    for (int lowest = 0; lowest < RANKS; lowest++) {
        if (sharing(ids, lowest, lowest) > 0)
            continue;
        if (ids[lowest] == ids[rank]) {
            node = nodes;
            cross_rank = cross_size;
        }
        nodes++;
        cross_size += sharing(ids, lowest, RANKS) > local_rank;
    }
    layout l;
    assert_int_equal(layout_make(&l, rank, RANKS, ids), HVD_OK);
    const int got[] = {l.node, l.nodes, l.local_rank, l.local_size, l.cross_rank, l.cross_size};
    const int counted[] = {node,       nodes,     local_rank, sharing(ids, rank, RANKS),
                           cross_rank, cross_size};
    assert_memory_equal(got, counted, sizeof got);
    assert_int_equal(layout_leader(&l, node, local_rank), rank);
    layout_free(&l);
}

static void every_placement_on_four_nodes_is_right(void **state)
{
    (void)state;
    for (int placement = 0; placement < 1 << 2 * RANKS; placement++) {
        int ids[RANKS];
        for (int rank = 0; rank < RANKS; rank++)
            ids[rank] = placement >> 2 * rank & 3;
        for (int rank = 0; rank < RANKS; rank++)
            check_against_counting(ids, rank);
    }
}

/* Quadratic time would take minutes. */
static void a_million_ranks_get_a_node_each(void **state)
{
    (void)state;
    layout l;
    assert_int_equal(layout_make(&l, 777777, 1000000, NULL), HVD_OK);
    assert_int_equal(l.nodes, 1000000);
    assert_int_equal(l.cross_rank, 777777);
    assert_int_equal(l.fullest, 1);
    layout_free(&l);
}

static const int real_nodes[] = {0, 0, 0, 3};

static int nodes_under(const char *map)
{
    layout l;
    assert_int_equal(node_map_apply(&l, 0, 4, real_nodes, map), HVD_OK);
    int nodes = l.nodes;
    layout_free(&l);
    return nodes;
}

static void a_map_splits_real_nodes(void **state)
{
    (void)state;
    assert_int_equal(nodes_under(NULL), 2);
    assert_int_equal(nodes_under("5,5,5,0"), 2);
    assert_int_equal(nodes_under("0,1,0,2"), 3);
    assert_int_equal(nodes_under("rank"), 4);
}

static void refused(const char *map, const char *words)
{
    layout l;
    assert_int_equal(node_map_apply(&l, 0, 4, real_nodes, map), HVD_ERR_ARGUMENT);
    assert_null(l.ranks);
    if (!strstr(hvd_last_error(), "HVD_NODE_MAP") || !strstr(hvd_last_error(), words))
        fail_msg("%s gave: %s", map, hvd_last_error());
}

static void a_bad_map_is_refused(void **state)
{
    (void)state;
    refused("0,0,1,1", "joins ranks 2 and 3");
    refused("0,0,1", "so 4, but has 3");
    refused("0,0,1,2,3", "so 4, but has 5");
    refused("0,0,,1,2", "not a list");
    refused("0,0,1,4294967296", "not a list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_are_numbered_by_their_lowest_rank),
        cmocka_unit_test(every_placement_on_four_nodes_is_right),
        cmocka_unit_test(a_million_ranks_get_a_node_each),
        cmocka_unit_test(a_map_splits_real_nodes),
        cmocka_unit_test(a_bad_map_is_refused),
    };
    return cmocka_run_group_tests_name("layout", tests, NULL, NULL);
}
