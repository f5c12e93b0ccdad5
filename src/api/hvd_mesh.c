/* hvd.h: meshes. A mesh is a process set for every row, then one for every column. */
#include "src/api/lookup.h"
#include "src/topo/mesh.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct placing {
    int rows, columns;
    hvd_mesh_axis busier;
    int *ranks;   /* the busier axis's lines, one after another */
    int *scratch; /* as long */
} placing;

static hvd_status prepare(placing *p, int size)
{
    if (p->rows < 1 || p->columns < 1 || (long long)p->rows * p->columns != size)
        return REFUSE("%d ranks do not make a mesh of %d x %d", size, p->rows, p->columns);
    if ((unsigned)p->busier > HVD_MESH_COLUMNS)
        return REFUSE("axis %d is not an hvd_mesh_axis", (int)p->busier);
    p->ranks = calloc((size_t)size, sizeof *p->ranks);
    p->scratch = calloc((size_t)size, sizeof *p->scratch);
    return p->ranks && p->scratch ? HVD_OK
                                  : FAIL(HVD_ERR_MEMORY, "no memory for a mesh of %d ranks", size);
}

static hvd_status place(communicator *all, void *argument)
{
    placing *p = argument;
    int *domains = p->scratch;
    const layout *l = comm_services(all)->layout;
    domains[l->rank] = comm_numa_domain(all);
    waiter w = comm_waiter(all, "hvd_mesh");
    TRY(waiter_allgather(&w, domains, sizeof *domains));
    int length = p->busier == HVD_MESH_ROWS ? p->columns : p->rows;
    return waiter_fail_together(&w, mesh_place(l, domains, length, p->ranks));
}

/* In row i and column j. */
static int rank_at(const placing *p, int i, int j)
{
    return p->ranks[p->busier == HVD_MESH_ROWS ? i * p->columns + j : j * p->rows + i];
}

/* The rows are lines 0 .. rows - 1, and the columns follow. */
static hvd_status add_line(const placing *p, int line, hvd_process_set *set)
{
    bool is_row = line < p->rows;
    int count = is_row ? p->columns : p->rows;
    for (int i = 0; i < count; i++)
        p->scratch[i] = is_row ? rank_at(p, line, i) : rank_at(p, i, line - p->rows);
    return hvd_add_process_set(p->scratch, count, set);
}

/* Sets that are added one after another have consecutive numbers. */
static hvd_status remove_sets(hvd_process_set first, int count)
{
    for (int i = 0; i < count; i++)
        if (hvd_process_set_size(first + i) > 0) /* an earlier try may have come this far */
            TRY(hvd_remove_process_set(first + i));
    return HVD_OK;
}

static hvd_status add_lines(const placing *p, hvd_process_set *first)
{
    TRY(add_line(p, 0, first));
    for (int line = 1; line < p->rows + p->columns; line++) {
        hvd_process_set set = 0;
        hvd_status status = add_line(p, line, &set);
        if (status != HVD_OK) {
            saved_error cause;
            error_save(&cause, status);
            remove_sets(*first, line);
            return error_restore(&cause);
        }
    }
    return HVD_OK;
}

static hvd_mesh_place place_of(const placing *p, int rank, hvd_process_set first)
{
    int at = 0;
    while (rank_at(p, at / p->columns, at % p->columns) != rank)
        at++;
    int i = at / p->columns, j = at % p->columns;
    return (hvd_mesh_place){.rows = p->rows,
                            .columns = p->columns,
                            .row = i,
                            .column = j,
                            .row_set = first + i,
                            .column_set = first + p->rows + j};
}

hvd_status hvd_mesh(int rows, int columns, hvd_mesh_axis busier, hvd_mesh_place *mesh)
{
    communicator *all = NULL;
    TRY(lookup_default(&all));
    placing p = {rows, columns, busier, NULL, NULL};
    hvd_status refused = mesh ? prepare(&p, hvd_size()) : REFUSE("the place for the mesh is NULL");
    char what[96];
    snprintf(what, sizeof what, "hvd_mesh of %d x %d with busier %s", rows, columns,
             busier == HVD_MESH_ROWS ? "rows" : "columns");
    hvd_status status = comm_together(all, what, refused, place, &p);

    hvd_process_set first = 0;
    if (status == HVD_OK && refused == HVD_OK && (status = add_lines(&p, &first)) == HVD_OK)
        *mesh = place_of(&p, hvd_rank(), first);
    free(p.ranks);
    if (!status_is_final(status)) /* or MPI may still write to it */
        free(p.scratch);
    return status; // NOLINT(clang-analyzer-unix.Malloc)
}

hvd_status hvd_mesh_free(hvd_mesh_place *mesh)
{
    communicator *all = NULL;
    TRY(lookup_default(&all));
    hvd_mesh_place m = mesh ? *mesh : (hvd_mesh_place){0};
    bool made = m.row_set > 0 && m.row_set - m.row == m.column_set - m.column - m.rows &&
                hvd_process_set_size(m.column_set - m.column + m.columns - 1) == m.rows;
    hvd_status refused = made ? HVD_OK : REFUSE("there is no such mesh to free");
    char what[64];
    snprintf(what, sizeof what, "hvd_mesh_free from process set %d on", m.row_set - m.row);
    TRY(comm_together(all, what, refused, NULL, NULL));
    TRY(remove_sets(m.row_set - m.row, m.rows + m.columns));
    if (mesh)
        *mesh = (hvd_mesh_place){0};
    return HVD_OK;
}
