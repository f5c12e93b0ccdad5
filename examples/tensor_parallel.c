/* Two linear layers, y = relu(x A) B, split over a mesh as a transformer's feed-forward block is.
 * While one chunk of tokens is being summed, the next is multiplied.
 *
 *     mpirun -np 4 build/bin/tensor_parallel 2 2
 *
 * Columns split the hidden values, and rows split the four times as many between the layers. So the
 * first product is summed along a row, and the second along a column. */
#include <hvd.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HIDDEN = 240, WIDE = 4 * HIDDEN, CHUNK = 32, CHUNKS = 4, TOKENS = CHUNKS * CHUNK };
enum { X, A, B };

static void check(hvd_status status)
{
    if (status != HVD_OK) {
        fprintf(stderr, "%s\n", hvd_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Rank `index` of `among` has these indexes of a dimension. */
typedef struct share {
    int first, count;
} share;

static share share_of(int length, int index, int among)
{
    int first = length * index / among;
    return (share){first, length * (index + 1) / among - first};
}

static float *zeros(int rows, int columns)
{
    float *made = calloc((size_t)rows * (size_t)columns + 1, sizeof *made);
    if (!made) {
        perror("calloc");
        exit(EXIT_FAILURE);
    }
    return made;
}

/* A piece of a made-up matrix, which every rank can work out alone. */
static float *piece(int matrix, share rows, share columns)
{
    float *made = zeros(rows.count, columns.count), *next = made;
    for (int i = rows.first; i < rows.first + rows.count; i++)
        for (int j = columns.first; j < columns.first + columns.count; j++)
            *next++ = (float)((i * i + 31 * i * j + 7 * j * j + 101 * matrix) % 1009) / 504 - 1;
    return made;
}

/* Adds one token's product to `out`. */
static void multiply(const float *in, const float *weights, float *out, int ins, int outs)
{
    for (int i = 0; i < ins; i++, weights += outs)
        for (int j = 0; j < outs; j++)
            out[j] += in[i] * weights[j];
}

static void relu(float *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = fmaxf(values[i], 0);
}

/* Starts the sum over `set` of a chunk's product, and returns while that is on its way. */
static hvd_handle start_layer(const float *in, const float *weights, float *out, int ins, int outs,
                              hvd_process_set set)
{
    for (ptrdiff_t token = 0; token < CHUNK; token++)
        multiply(in + token * ins, weights, out + token * outs, ins, outs);
    hvd_handle sum = 0;
    check(hvd_allreduce_async(out, out, (size_t)CHUNK * (size_t)outs, HVD_FLOAT32, HVD_SUM,
                              HVD_OPTIONS(.process_set = set), &sum));
    return sum;
}

/* Returns this rank's share of y. */
static float *forward(const hvd_mesh_place *mesh, share hidden, share wide)
{
    float *x = piece(X, (share){0, TOKENS}, hidden);
    float *a = piece(A, hidden, wide), *b = piece(B, wide, hidden);
    float *between = zeros(TOKENS, wide.count), *y = zeros(TOKENS, hidden.count);
    int hiddens = CHUNK * hidden.count, wides = CHUNK * wide.count;

    hvd_handle sums[CHUNKS];
    for (ptrdiff_t c = 0; c < CHUNKS; c++)
        sums[c] = start_layer(x + c * hiddens, a, between + c * wides, hidden.count, wide.count,
                              mesh->row_set);
    for (ptrdiff_t c = 0; c < CHUNKS; c++) {
        check(hvd_wait(sums[c]));
        relu(between + c * wides, wides);
        sums[c] = start_layer(between + c * wides, b, y + c * hiddens, wide.count, hidden.count,
                              mesh->column_set);
    }
    for (int c = 0; c < CHUNKS; c++)
        check(hvd_wait(sums[c]));

    free(x), free(a), free(b), free(between);
    return y;
}

/* Against the same layers on one rank, relative to the size of y, over all ranks. */
static double error_of(const float *y, share hidden)
{
    const share all = {0, HIDDEN}, wide = {0, WIDE};
    float *x = piece(X, (share){0, TOKENS}, all);
    float *a = piece(A, all, wide), *b = piece(B, wide, hidden);
    double squares[2] = {0};
    for (ptrdiff_t token = 0; token < TOKENS; token++) {
        float between[WIDE] = {0}, right[HIDDEN] = {0};
        multiply(x + token * HIDDEN, a, between, HIDDEN, WIDE);
        relu(between, WIDE);
        multiply(between, b, right, WIDE, hidden.count);
        for (int j = 0; j < hidden.count; j++) {
            squares[0] += pow(*y++ - right[j], 2);
            squares[1] += pow(right[j], 2);
        }
    }
    free(x), free(a), free(b);
    check(hvd_allreduce(squares, squares, 2, HVD_FLOAT64, HVD_SUM, HVD_OPTIONS(.codec = "none")));
    return sqrt(squares[0] / squares[1]);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        bool asked = argc == 2 && strcmp(argv[1], "--help") == 0;
        fputs("usage: mpirun -np N tensor_parallel ROWS COLUMNS\n"
              "Runs two linear layers on a mesh of N = ROWS x COLUMNS ranks, and checks them.\n",
              asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    check(hvd_init());
    hvd_mesh_place mesh;
    check(hvd_mesh((int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10), HVD_MESH_ROWS,
                   &mesh));

    share hidden = share_of(HIDDEN, mesh.column, mesh.columns);
    float *y = forward(&mesh, hidden, share_of(WIDE, mesh.row, mesh.rows));
    double error = error_of(y, hidden);
    bool right = error < 1e-5;
    if (hvd_rank() == 0)
        printf("%d x %d mesh: relative error %.1e, %s\n", mesh.rows, mesh.columns, error,
               right ? "right" : "more than rounding");

    free(y);
    check(hvd_mesh_free(&mesh));
    check(hvd_shutdown());
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
