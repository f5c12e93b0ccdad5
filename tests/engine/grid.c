#include "tests/engine/grid.h"

#include <hvd/stateless.h>
#include <math.h>

enum { PEAK_LOW = -126, PEAK_HIGH = 126, OFFSET = 1 << 15, ROW_BYTES = 2 * LANES };

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    (void)e;
    EACH_ROW (r) {
        words steps = f_round(f_scale(x.row[r], GRID_STEPS / *(const float *)g->shared));
        w_store16(encoded + (size_t)(b * ROWS + r) * ROW_BYTES, w_add(steps, w_splat(OFFSET)));
    }
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    (void)d;
    block x;
    EACH_ROW (r) {
        words code = w_load16(encoded + (size_t)(b * ROWS + r) * ROW_BYTES);
        x.row[r] = f_scale(w_to_floats(w_sub(code, w_splat(OFFSET))),
                           *(const float *)g->shared / GRID_STEPS);
    }
    return x;
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(grid)

static int find_largest(const codec_call *call, void *stream)
{
    (void)stream;
    float *largest = call->work;
    *largest = 0;
    EACH_DRIVEN (slice, call->cut) {
        const float *held = (const float *)call->residual + slice_held_at(call->cut, slice);
        for (size_t i = 0; i < slice_span(call->cut, slice).count / BLOCK * BLOCK; i++)
            *largest = fmaxf(*largest, fabsf(held[i]));
    }
    return 0;
}

static bool grid_round(const codec_call *call, int index, codec_round *out)
{
    static int (*const builds[LANE_SETS])(const codec_call *, void *) = {find_largest};
    if (index == 0)
        LAUNCH(call, builds, call);
    *out = index == 0 ? (codec_round){ROUND_EXACT, call->work, 1, HVD_FLOAT32, .op = HVD_MAX}
                      : round_of_data(call, call->work);
    return index < 2;
}

static codec_memory grid_memory(const codec_call *call)
{
    (void)call;
    return (codec_memory){.work = sizeof(float)};
}

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)parameters, (void)terms;
    return blocks * ROWS * ROW_BYTES;
}

static const codec_rounds rounds = {.memory = grid_memory, .round = grid_round};
static const codec_extras extras = {.rounds = &rounds};

const codec codec_grid = {
    .name = "grid",
    .group_bytes = group_bytes,
    .group_blocks = 16,
    .kernels = {grid_scalar},
    .extras = &extras,
};
