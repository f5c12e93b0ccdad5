/* Ways to place the launch's ranks on nodes. They must all be on one real node. */
#include "tests/mpi/plan.h"

#include <string.h>

static void check_ranks(const int *node_of)
{
    int local_rank[MAX_RANKS] = {0}, local_size = 0, cross_size = 0;
    for (int rank = 0; rank < world.size; rank++)
        for (int lower = 0; lower < rank; lower++)
            local_rank[rank] += node_of[lower] == node_of[rank];
    for (int rank = 0; rank < world.size; rank++) {
        local_size += node_of[rank] == node_of[world.rank];
        cross_size += local_rank[rank] == local_rank[world.rank];
    }
    CHECK(hvd_rank() == world.rank && hvd_size() == world.size);
    CHECK(hvd_local_rank() == local_rank[world.rank] && hvd_local_size() == local_size);
    CHECK(hvd_cross_size() == cross_size);

    /* Those of one local rank number themselves from 0, in some order. */
    int cross_rank[MAX_RANKS], mine = hvd_cross_rank();
    world_gather(&mine, cross_rank, sizeof mine);
    CHECK(mine >= 0 && mine < cross_size);
    for (int rank = 0; rank < world.rank; rank++)
        CHECK(local_rank[rank] != local_rank[world.rank] || cross_rank[rank] != mine);
}

static void check_schedules(void)
{
    for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
        trial t = {.count = 8000 + scaled(30000) + 3,
                   .op = HVD_AVERAGE,
                   .options.algorithm = algorithm,
                   .in_place = algorithm % 2};
        trial_run(t);
        t.options.codec = "q4";
        run_coded(t, "q4");
        trial_run((trial){.count = 3, .type = HVD_INT16, .options.algorithm = algorithm});
    }
}

/* Rank r's node is the r-th digit, round and round. */
static void check_layout(const char *digits)
{
    int length = (int)strlen(digits), node_of[MAX_RANKS];
    char map[2 * MAX_RANKS];
    for (int rank = 0; rank < world.size; rank++) {
        node_of[rank] = digits[rank % length] - '0';
        map[2 * rank] = digits[rank % length];
        map[2 * rank + 1] = rank + 1 < world.size ? ',' : '\0';
    }
    start("HVD_SELECTIVE=0 HVD_FRAGMENT=8K HVD_NODE_MAP=%s", map);
    check_ranks(node_of);
    check_schedules();
}

CASE(layouts, even)
{
    check_layout("000000");
    check_layout("012345");
    check_layout("001122");
}

CASE(layouts, uneven)
{
    check_layout("011111");
    check_layout("000122");
    check_layout("000011");
}

CASE(layouts, interleaved)
{
    check_layout("01");
    check_layout("727707");
}

/* For a launch across hosts, where nothing is pretended. */
CASE(hosts, are_found_and_each_schedule_is_right)
{
    MPI_Comm host;
    MPI_Comm_split_type(world.comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int lowest, node_of[MAX_RANKS];
    MPI_Allreduce(&world.rank, &lowest, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_free(&host);
    world_gather(&lowest, node_of, sizeof lowest);
    start("HVD_SELECTIVE=0");
    CHECK(library_nodes() > 1);
    check_ranks(node_of);
    check_schedules();
}
