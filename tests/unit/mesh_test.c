#include "src/topo/mesh.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MOST = 36, NODES = 4, DOMAINS = 3 };

static void place(int size, const int *nodes, const int *domains, int length, int *ranks)
{
    layout l;
    assert_int_equal(layout_make(&l, size - 1, size, nodes), HVD_OK);
    assert_int_equal(mesh_place(&l, domains, length, ranks), HVD_OK);
    layout_free(&l);
}

/* Each rank's node and domain are a character; so is each rank of the lines that are returned. */
static const char *lines(const char *nodes, const char *domains, int length)
{
    static char text[2 * MOST];
    int size = (int)strlen(nodes), node_of[MOST] = {0}, domain_of[MOST] = {0}, ranks[MOST];
    for (int rank = 0; rank < size; rank++) {
        node_of[rank] = (unsigned char)nodes[rank];
        domain_of[rank] = domains ? (unsigned char)domains[rank] : -1;
    }
    place(size, node_of, domain_of, length, ranks);
    char *end = text;
    for (int i = 0; i < size; i++) {
        *end++ = (char)('0' + ranks[i]);
        if ((i + 1) % length == 0)
            *end++ = i + 1 < size ? ' ' : '\0';
    }
    return text;
}

static void lines_stay_in_nodes_however_ranks_are_placed(void **state)
{
    (void)state;
    assert_string_equal(lines("aaaabbbb", NULL, 4), "0123 4567");
    assert_string_equal(lines("abababab", NULL, 4), "0246 1357");
    assert_string_equal(lines("abababab", NULL, 2), "02 13 46 57");
    assert_string_equal(lines("abbabaab", NULL, 4), "0356 1247");
}

static void long_lines_take_whole_nodes(void **state)
{
    (void)state;
    assert_string_equal(lines("abcdabcd", NULL, 4), "0145 2367");
    assert_string_equal(lines("abcdabcd", NULL, 8), "01234567");
}

static void domains_count_within_a_node(void **state)
{
    (void)state;
    assert_string_equal(lines("aaaaaaaa", "01010101", 4), "0246 1357");
    assert_string_equal(lines("aaaabbbb", "01100101", 2), "03 12 46 57");
    assert_string_equal(lines("aaaabbbb", "01010101", 4), "0123 4567");
}

static void leftovers_do_not_split_other_nodes(void **state)
{
    (void)state;
    assert_string_equal(lines("abbbbccc", NULL, 4), "0567 1234");
    assert_string_equal(lines("aaaaaa", "011222", 2), "05 12 34");
}

static void lines_of_one_are_in_rank_order(void **state)
{
    (void)state;
    assert_string_equal(lines("a", NULL, 1), "0");
    assert_string_equal(lines("bab", "100", 1), "0 1 2");
}

/* No placement can have more lines in one group than that group has room for. */
static void check_most_lines_lie_within(const int *group_of, const int *ranks, int size, int length)
{
    int members[NODES * DOMAINS] = {0}, most = 0, found = 0;
    for (int rank = 0; rank < size; rank++)
        most += ++members[group_of[rank]] % length == 0;
    for (int first = 0; first < size; first += length) {
        bool within = true;
        for (int i = first; i < first + length; i++)
            within &= group_of[ranks[i]] == group_of[ranks[first]];
        found += within;
    }
    assert_int_equal(found, most);
}

static void no_placement_keeps_more_lines_together(void **state)
{
    (void)state;
    unsigned short seed[3] = {0};
    for (int round = 0; round < 2000; round++) {
        int length = 1 + round % 6, size = length * (1 + round / 6 % 6);
        int nodes[MOST] = {0}, domains[MOST] = {0}, both[MOST], ranks[MOST];
        for (int rank = 0; rank < size; rank++) {
            both[rank] = (int)(nrand48(seed) % (NODES * DOMAINS));
            nodes[rank] = both[rank] / DOMAINS;
            domains[rank] = both[rank] % DOMAINS - 1;
        }
        place(size, nodes, domains, length, ranks);
        uint64_t seen = 0;
        for (int i = 0; i < size; i++)
            seen |= UINT64_C(1) << ranks[i];
        assert_int_equal(seen, (UINT64_C(1) << size) - 1);
        check_most_lines_lie_within(nodes, ranks, size, length);
        check_most_lines_lie_within(both, ranks, size, length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_stay_in_nodes_however_ranks_are_placed),
        cmocka_unit_test(long_lines_take_whole_nodes),
        cmocka_unit_test(domains_count_within_a_node),
        cmocka_unit_test(leftovers_do_not_split_other_nodes),
        cmocka_unit_test(lines_of_one_are_in_rank_order),
        cmocka_unit_test(no_placement_keeps_more_lines_together),
    };
    return cmocka_run_group_tests_name("mesh", tests, NULL, NULL);
}
