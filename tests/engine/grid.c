#include "tests/engine/grid.h"

#include "compress/stateless.h"

enum { PEAK_LOW = -126, PEAK_HIGH = 126, OFFSET = 1 << 15, ROW_BYTES = 2 * LANES };

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    EACH_ROW (r) {
        words steps = f_round(f_scale(x.row[r], GRID_STEPS / g->shared[0]));
        w_store16(encoded + (size_t)(b * ROWS + r) * ROW_BYTES, w_add(steps, w_splat(OFFSET)));
    }
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    block x;
    EACH_ROW (r) {
        words code = w_load16(encoded + (size_t)(b * ROWS + r) * ROW_BYTES);
        x.row[r] = f_scale(w_to_floats(w_sub(code, w_splat(OFFSET))), g->shared[0] / GRID_STEPS);
    }
    return x;
}

#include "compress/driver.h"

DEFINE_CODEC_KERNEL(grid)

static void find_largest(const void *input, size_t count, hvd_type type, float *shared)
{
    (void)type;
    shared[0] = 0;
    for (size_t i = 0; i < count; i++)
        shared[0] = fmaxf(shared[0], fabsf(((const float *)input)[i]));
}

static size_t group_bytes(const codec_parameters *parameters, size_t blocks)
{
    (void)parameters;
    return blocks * ROWS * ROW_BYTES;
}

const codec codec_grid = {
    .name = "grid",
    .forms = "grid",
    .group_bytes = group_bytes,
    .group_blocks = 16,
    .opening_rounds = 1,
    .opening = {{find_largest, 1, HVD_MAX}},
    .kernels = {grid_scalar},
};
