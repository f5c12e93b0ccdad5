/* What the C examples in the manual take for granted. */
#ifndef TESTS_DOCS_SURROUNDINGS_H
#define TESTS_DOCS_SURROUNDINGS_H

#include <hvd_mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 6, layers = 2, n = 1024, COUNT = n, m = 512, count = 100 };

static float x[n], y[n], g[1024 * 4096], mine[count], all[4096];
static struct {
    float *values;
    size_t count;
    const char *name;
    hvd_handle handle;
} layer[layers] = {{x, n, "first", 0}, {y, n, "second", 0}};
static double loss_scale = 1024;
static const int overflowed = 1;

#define comm MPI_COMM_WORLD
#define backward(index) (void)(index)
#define load_weights(row, column) (void)((row) + (column))

/* The script puts this around each of an example's calls. */
static hvd_status succeed(int status, const char *call)
{
    if (status == HVD_OK)
        return HVD_OK;
    fprintf(stderr, "%s failed: %s\n", call, hvd_last_error());
    exit(1);
}

#endif
