/* hvd_mesh, on six ranks of one real node. */
#include "tests/mpi/trial.h"

#include <sched.h>
#include <stdlib.h>

/* Ranks 0, 3 and 4 are on one node. */
#define SHUFFLED "HVD_NODE_MAP=0,1,1,0,0,1"

/* The members of a set, as bits. */
static int members_of(hvd_process_set set)
{
    int bits = 1 << world.rank;
    CHECK_OK(hvd_allreduce(&bits, &bits, 1, HVD_INT32, HVD_SUM, HVD_OPTIONS(.process_set = set)));
    return bits;
}

/* Every place is taken once, and the sets are the ranks that share a coordinate. */
static hvd_mesh_place checked_mesh(int rows, int columns, hvd_mesh_axis busier)
{
    hvd_mesh_place mine = {0}, all[MAX_RANKS];
    check_context("%d x %d, axis %d", rows, columns, (int)busier);
    CHECK_OK(hvd_mesh(rows, columns, busier, &mine));
    CHECK(mine.rows == rows && mine.row >= 0 && mine.row < rows);
    CHECK(mine.columns == columns && mine.column >= 0 && mine.column < columns);
    world_gather(&mine, all, sizeof mine);
    int in_row = 0, in_column = 0;
    for (int rank = 0; rank < world.size; rank++) {
        in_row |= (all[rank].row == mine.row) << rank;
        in_column |= (all[rank].column == mine.column) << rank;
    }
    CHECK((in_row & in_column) == 1 << world.rank);
    CHECK(members_of(mine.row_set) == in_row);
    CHECK(members_of(mine.column_set) == in_column);
    return mine;
}

CASE(mesh, every_shape_and_axis)
{
    static const int rows[] = {1, 2, 3, 6};
    start("HVD_NODE_MAP=0,1,2,0,1,2");
    for (size_t i = 0; i < 2 * LENGTH(rows); i++) {
        hvd_mesh_place mesh = checked_mesh(rows[i / 2], 6 / rows[i / 2], i % 2);
        if (i % 2 == HVD_MESH_ROWS)
            CHECK(hvd_process_set_rank(mesh.row_set) == mesh.column);
        else
            CHECK(hvd_process_set_rank(mesh.column_set) == mesh.row);
        CHECK_OK(hvd_mesh_free(&mesh));
    }
}

CASE(mesh, the_busier_axis_stays_in_the_node)
{
    start(SHUFFLED);
    int first_node = 1 << 0 | 1 << 3 | 1 << 4;
    int my_node = first_node >> world.rank & 1 ? first_node : 63 - first_node;
    CHECK(members_of(checked_mesh(2, 3, HVD_MESH_ROWS).row_set) == my_node);
    CHECK(members_of(checked_mesh(3, 2, HVD_MESH_COLUMNS).column_set) == my_node);
}

/* A made-up machine whose two CPUs are a NUMA domain each. */
CASE(mesh, the_busier_axis_stays_in_the_numa_domain)
{
    cpu_set_t before, bound;
    sched_getaffinity(0, sizeof before, &before);
    if (world_sum(!CPU_ISSET(0, &before) || !CPU_ISSET(1, &before)) > 0) {
        case_skip("it needs CPUs 0 and 1");
        return;
    }
    CPU_ZERO(&bound);
    CPU_SET(world.rank % 2, &bound);
    CHECK(sched_setaffinity(0, sizeof bound, &bound) == 0);
    START();
    setenv("HWLOC_SYNTHETIC", "numa:2 core:1 pu:1", 1);
    int even = 1 << 0 | 1 << 2 | 1 << 4;
    CHECK(members_of(checked_mesh(2, 3, HVD_MESH_ROWS).row_set) == even << world.rank % 2);
    unsetenv("HWLOC_SYNTHETIC");
    stop();
    sched_setaffinity(0, sizeof before, &before);
}

CASE(mesh, freeing_removes_all_its_sets_and_no_others)
{
    start(SHUFFLED);
    hvd_mesh_place meshes[3];
    for (size_t i = 0; i < LENGTH(meshes); i++)
        CHECK_OK(hvd_mesh(2, 3, HVD_MESH_ROWS, &meshes[i]));
    hvd_mesh_place copy = meshes[1];
    CHECK_STATUS(hvd_mesh_free(&meshes[world.rank % 2]), HVD_ERR_MISMATCH);
    CHECK_STATUS(hvd_mesh_free(world_is_last() ? NULL : &meshes[1]), HVD_ERR_ARGUMENT);
    CHECK_OK(hvd_remove_process_set(copy.row_set - copy.row)); /* as a try that failed may have */
    CHECK_OK(hvd_mesh_free(&meshes[1]));
    CHECK_STATUS(hvd_mesh_free(&meshes[1]), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_mesh_free(&copy), HVD_ERR_ARGUMENT);
    CHECK(hvd_process_set_size(copy.row_set) == -1 && hvd_process_set_size(copy.column_set) == -1);
    for (size_t i = 0; i < LENGTH(meshes); i += 2)
        CHECK((members_of(meshes[i].row_set) & members_of(meshes[i].column_set)) ==
              1 << world.rank);
}

CASE(mesh, bad_arguments_fail_on_all_ranks)
{
    hvd_mesh_place mesh = {.rows = -7};
    CHECK_STATUS(hvd_mesh(2, 3, HVD_MESH_ROWS, &mesh), HVD_ERR_STATE);
    start(SHUFFLED);
    bool last = world_is_last();
    CHECK_STATUS(hvd_mesh(2, last ? 4 : 3, HVD_MESH_ROWS, &mesh), HVD_ERR_ARGUMENT);
    CHECK_CONTAINS(hvd_last_error(), "6 ranks do not make a mesh of 2 x 4");
    CHECK_STATUS(hvd_mesh(-2, -3, HVD_MESH_ROWS, &mesh), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_mesh(2, 3, 2, &mesh), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_mesh(2, 3, HVD_MESH_ROWS, last ? NULL : &mesh), HVD_ERR_ARGUMENT);
    CHECK_STATUS(hvd_mesh(2 + last, 3 - last, HVD_MESH_ROWS, &mesh), HVD_ERR_MISMATCH);
    CHECK_CONTAINS(hvd_last_error(), "3 x 2");
    CHECK_STATUS(hvd_mesh(2, 3, last, &mesh), HVD_ERR_MISMATCH);
    CHECK(mesh.rows == -7);
    checked_mesh(2, 3, HVD_MESH_ROWS);
}
