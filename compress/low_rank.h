/* The three passes that a low-rank codec makes over its matrix M: M Q, M^T P and P Q^T.
 *
 * P and Q are the factors. Each is `rank` vectors of float32, one after another: P's are as long as
 * M has rows, and Q's as it has columns. A launch covers a rectangle of M, and a team one tile of
 * that, a band high and a strip wide. Tiles add to partial factors, which are folded afterwards.
 * So the order of every sum follows from shape and layout, whatever the device.
 *
 * The passes see M divided by a power of two, the same on all ranks, that keeps products in range.
 */
#ifndef COMPRESS_LOW_RANK_H
#define COMPRESS_LOW_RANK_H

#include "compress/items.h"

#include <hvd/block.h>

enum {
    STRIP = 1024,
    ROWS_AT_ONCE = 4,
    PREFETCHED = 512,   /* bytes, by prefetch_block */
    SAFE_EXPONENT = 40, /* a matrix whose peak is between 2^-40 and 2^41 is left unscaled */
    WARP_THREADS = TEAM_THREADS / TEAM_WARPS
};

typedef struct rectangle {
    size_t row, rows, column, columns;
} rectangle;

typedef struct matrix_pass {
    size_t rows, columns, band;
    unsigned rank;
    const float *p, *q; /* Q can be read for LANES values past its end */
    float *partials;    /* for each strip a P, or for each band a Q, of padded vectors */
    uint32_t *peaks;    /* LANES for each tile */
    uint32_t *peak;     /* the bits of M's largest magnitude; of a float64, the high half */
    bool doubles;       /* whether M is float64 */
    bool again; /* M Q has been made once, before the peak was known, and so without scaling */

    rectangle area;
    char *held, *output; /* at the area's first element; `held` is NULL if another rank has it */
    hvd_type type;
    double scale, share; /* of P Q^T, for the output and off what is held */
    float half_room;     /* the largest value of P Q^T that a float16 output holds */
} matrix_pass;

EVERYWHERE size_t runs_of(size_t each, size_t count)
{
    return (count + each - 1) / each;
}

EVERYWHERE size_t at_most(size_t most, size_t count)
{
    return count < most ? count : most;
}

EVERYWHERE size_t padded(size_t length)
{
    return runs_of(LANES, length) * LANES + LANES;
}

EVERYWHERE size_t pass_tiles(const matrix_pass *m)
{
    return runs_of(m->band, m->area.rows) * runs_of(STRIP, m->area.columns);
}

/* ---- Range --------------------------------------------------------------------------------- */

INLINE bool matrix_is_finite(const matrix_pass *m)
{
    return *m->peak < (m->doubles ? 0x7ff00000U : INFINITY_BITS);
}

/* M is the matrix that the passes see, times 2 to this power. */
INLINE int matrix_exponent(const matrix_pass *m)
{
    int exponent = m->doubles ? (int)(*m->peak >> 20) - 1023 : (int)(*m->peak >> 23) - 127;
    if (!matrix_is_finite(m) || (exponent >= -SAFE_EXPONENT && exponent <= SAFE_EXPONENT))
        return 0;
    return exponent < -1022 ? -1022 : exponent > 1022 ? 1022 : exponent;
}

INLINE bool is_needless(const matrix_pass *m)
{
    return m->again && matrix_exponent(m) == 0;
}

/* ---- Reading M ----------------------------------------------------------------------------- */

typedef enum reading { FLOATS, SCALED_FLOATS, SCALED_DOUBLES, HIGH_WORDS } reading;

SPECIALISED size_t read_size(reading as)
{
    return as == FLOATS || as == SCALED_FLOATS ? sizeof(float) : sizeof(double);
}

SPECIALISED float read_one(const char *from, unsigned i, reading as, double factor)
{
    switch (as) {
    case FLOATS: return ((const float *)from)[i];
    case SCALED_FLOATS: return (float)(((const float *)from)[i] * factor);
    case SCALED_DOUBLES: return (float)(((const double *)from)[i] * factor);
    default: return float_of((uint32_t)(((const any_u64 *)from)[i] >> 32));
    }
}

/* The lanes from `count` on are zeros. */
SPECIALISED floats read_lanes(const char *from, unsigned count, reading as, double factor)
{
    if (as == FLOATS && count == LANES)
        return f_load(from);
    floats x;
    EACH_PART (p) {
        float lanes[PART_LANES] = {0};
        if (first_lane(p) + PART_LANES <= count) {
            EACH_LANE (i)
                lanes[i] = read_one(from, first_lane(p) + i, as, factor);
        } else {
            for (unsigned i = 0; i + 1 < PART_LANES && first_lane(p) + i < count; i++)
                lanes[i] = read_one(from, first_lane(p) + i, as, factor);
        }
        x.part[p] = part_f_load(lanes);
    }
    return x;
}

typedef struct tile {
    unsigned band, strip, rows, columns;
    size_t row, column; /* of its first element, in M */
    size_t offset;      /* of that element, from the area's first */
} tile;

INLINE tile tile_at(const matrix_pass *m, unsigned index)
{
    unsigned strips = (unsigned)runs_of(STRIP, m->area.columns);
    size_t down = index / strips * m->band;
    size_t across = (size_t)(index % strips) * STRIP;
    tile t = {index / strips,
              index % strips,
              (unsigned)at_most(m->band, m->area.rows - down),
              (unsigned)at_most(STRIP, m->area.columns - across),
              m->area.row + down,
              m->area.column + across,
              down * m->columns + across};
    return t;
}

/* ---- M Q: a warp takes a row --------------------------------------------------------------- */

SPECIALISED floats add_product(floats sum, const char *from, const float *q, unsigned count,
                               reading as, double factor, words *peaks)
{
    reading unscaled = as == SCALED_DOUBLES ? HIGH_WORDS : FLOATS;
    if (peaks)
        *peaks = w_max(*peaks, f_magnitude(read_lanes(from, count, unscaled, 1)));
    return f_fma(read_lanes(from, count, as, factor), f_load(q), sum);
}

/* The first of a row's products is the one that waits for memory, and has time for `peaks`. */
SPECIALISED void row_dot(const matrix_pass *m, const char *row, const float *q, unsigned count,
                         reading as, double factor, words *peaks, float *total)
{
    floats sum = f_splat(0);
    unsigned j = 0;
    NOT_UNROLLED
    for (; j + LANES <= count; j += LANES) {
        const char *from = row + j * read_size(as);
        if (peaks && j * read_size(as) % PREFETCHED == 0)
            prefetch_block(from + TEAM_WARPS * m->columns * read_size(as));
        sum = add_product(sum, from, q + j, LANES, as, factor, peaks);
    }
    if (j < count)
        sum = add_product(sum, row + j * read_size(as), q + j, count - j, as, factor, peaks);
    float dot = f_sum(sum);
    if (first_lane(0) == 0)
        *total += dot;
}

SPECIALISED void times_q_as(const matrix_pass *m, unsigned index, reading as, double factor)
{
    tile t = tile_at(m, index);
    float *p = m->partials + (size_t)t.strip * m->rank * padded(m->rows) + t.row;
    const float *q = m->q + t.column;
    words peaks = w_splat(0);
    for (unsigned i = team_warp(); i < t.rows; i += TEAM_WARPS) {
        const char *row = m->held + (t.offset + i * m->columns) * read_size(as);
        row_dot(m, row, q, t.columns, as, factor, &peaks, p + i);
        for (unsigned k = 1; k < m->rank; k++)
            row_dot(m, row, q + k * m->columns, t.columns, as, factor, NULL,
                    p + k * padded(m->rows) + i);
    }
    uint32_t peak = w_largest(peaks);
    uint32_t *noted = m->peaks + (size_t)index * LANES + team_warp();
    if (first_lane(0) == 0 && peak > *noted)
        *noted = peak;
}

/* Also notes the tile's peaks. */
INLINE void times_q(const matrix_pass *m, unsigned index)
{
    if (is_needless(m))
        return;
    int exponent = m->again ? matrix_exponent(m) : 0;
    if (m->doubles)
        times_q_as(m, index, SCALED_DOUBLES, double_power(-exponent));
    else if (exponent != 0)
        times_q_as(m, index, SCALED_FLOATS, double_power(-exponent));
    else
        times_q_as(m, index, FLOATS, 1);
}

/* ---- M^T P: a warp takes 32 columns, and goes down them a few rows at a time ---------------- */

SPECIALISED void add_rows(const matrix_pass *m, const char *from, const float *p, float *q,
                          unsigned rows, unsigned count, reading as, double factor)
{
    floats x[ROWS_AT_ONCE];
    UNROLLED
    for (unsigned i = 0; i < rows; i++)
        x[i] = read_lanes(from + i * m->columns * read_size(as), count, as, factor);
    NOT_UNROLLED
    for (unsigned k = 0; k < m->rank; k++, p += m->rows, q += padded(m->columns)) {
        floats sum = f_load(q);
        UNROLLED
        for (unsigned i = 0; i < rows; i++)
            sum = f_fma(x[i], f_splat(p[i]), sum);
        f_store(q, sum);
    }
}

SPECIALISED void sweep_rows(const matrix_pass *m, tile t, unsigned i, unsigned rows, reading as,
                            double factor)
{
    const char *first = m->held + (t.offset + i * m->columns) * read_size(as);
    const float *p = m->p + t.row + i;
    float *q = m->partials + (size_t)t.band * m->rank * padded(m->columns) + t.column;
    unsigned j = team_warp() * LANES;
    NOT_UNROLLED
    for (; j + LANES <= t.columns; j += TEAM_WARPS * LANES)
        add_rows(m, first + j * read_size(as), p, q + j, rows, LANES, as, factor);
    if (j < t.columns)
        add_rows(m, first + j * read_size(as), p, q + j, rows, t.columns - j, as, factor);
}

SPECIALISED void times_p_as(const matrix_pass *m, unsigned index, reading as, double factor)
{
    tile t = tile_at(m, index);
    unsigned i = 0;
    for (; i + ROWS_AT_ONCE <= t.rows; i += ROWS_AT_ONCE)
        sweep_rows(m, t, i, ROWS_AT_ONCE, as, factor);
    for (; i < t.rows; i++)
        sweep_rows(m, t, i, 1, as, factor);
}

INLINE void times_p(const matrix_pass *m, unsigned index)
{
    int exponent = matrix_exponent(m);
    if (m->doubles)
        times_p_as(m, index, SCALED_DOUBLES, double_power(-exponent));
    else if (exponent != 0)
        times_p_as(m, index, SCALED_FLOATS, double_power(-exponent));
    else
        times_p_as(m, index, FLOATS, 1);
}

/* ---- P Q^T: a warp takes a row, and goes along it a block at a time ------------------------- */

#define EACH_IN_WARP(i, count) \
    INDEPENDENT for (unsigned i = first_lane(0); (i) < (count); (i) += WARP_THREADS)

SPECIALISED void put_saturated(char *to, unsigned i, hvd_type type, double x)
{
    if (type == HVD_FLOAT64) {
        x = x > DBL_MAX ? DBL_MAX : x;
        ((any_double *)to)[i] = x < -DBL_MAX ? -DBL_MAX : x;
        return;
    }
    uint32_t bits = bits_of((float)x);
    uint32_t size = bits & MAGNITUDE_BITS;
    uint32_t largest = bits_of(float_largest(type));
    float held = float_of((bits & SIGN_BIT) | (size < largest ? size : largest));
    if (type == HVD_FLOAT32)
        ((any_float *)to)[i] = held;
    else
        ((any_u16 *)to)[i] = (uint16_t)(type == HVD_FLOAT16 ? half_of(held) : bfloat_of(held));
}

INLINE floats product_lanes(const matrix_pass *m, size_t row, size_t column)
{
    const float *p = m->p + row;
    const float *q = m->q + column;
    floats sum = f_splat(0);
    NOT_UNROLLED
    for (unsigned k = 0; k < m->rank; k++, p += m->rows, q += m->columns)
        sum = f_fma(f_splat(*p), f_load(q), sum);
    return sum;
}

/* The same float32 values go to the output and come off what is held, so nothing is lost. */
SPECIALISED void deliver(const matrix_pass *m, const float *y, unsigned count, char *output,
                         char *held, hvd_type type, double factor)
{
    double scale = m->scale;
    double share = m->share;
    EACH_IN_WARP (i, count)
        put_saturated(output, i, type, y[i] * scale * factor);
    if (!held)
        return;
    EACH_IN_WARP (i, count) {
        if (type == HVD_FLOAT64)
            put_saturated(held, i, type, ((double *)held)[i] - y[i] * share * factor);
        else
            put_saturated(held, i, HVD_FLOAT32, ((float *)held)[i] - y[i] * share * factor);
    }
}

/* The same for a whole block that needs no float64. The output gets the very bytes that `deliver`
 * would give it, as it must: ranks cut M into different rectangles. */
SPECIALISED void deliver_block(const matrix_pass *m, const float *y, char *output, char *held,
                               hvd_type type)
{
    block x = block_scale(block_load(y, HVD_FLOAT32), (float)m->scale);
    EACH_ROW (r)
        x.row[r] = f_clamp(x.row[r], float_largest(type));
    block_store(output, type, x);
    floats share = f_splat(-(float)m->share);
    for (size_t j = 0; held && j < BLOCK; j += LANES)
        f_store((float *)held + j, f_fma(f_load(y + j), share, f_load((float *)held + j)));
}

SPECIALISED void expand_as(const matrix_pass *m, tile t, float *y, hvd_type type, double factor)
{
    /* What float16 cannot hold is not delivered, and so stays in the residual. */
    bool clips = type == HVD_FLOAT16 && factor == 1;
    size_t held_size = type == HVD_FLOAT64 ? sizeof(double) : sizeof(float);
    bool in_floats = type != HVD_FLOAT64 && factor == 1 && (float)m->scale == m->scale;
    for (unsigned i = team_warp(); i < t.rows; i += TEAM_WARPS) {
        for (unsigned first = 0; first < t.columns; first += BLOCK) {
            size_t offset = t.offset + i * m->columns + first;
            char *output = m->output + offset * float_size(type);
            char *held = m->held ? m->held + offset * held_size : NULL;
            prefetch_block(output + TEAM_WARPS * m->columns * float_size(type));
            if (held)
                prefetch_block(held + TEAM_WARPS * m->columns * held_size);

            unsigned count = (unsigned)at_most(BLOCK, t.columns - first);
            for (unsigned j = 0; j < count; j += LANES) {
                floats product = product_lanes(m, t.row + i, t.column + first + j);
                f_store(y + j, clips ? f_clamp(product, m->half_room) : product);
            }
            if (in_floats && count == BLOCK)
                deliver_block(m, y, output, held, type);
            else
                deliver(m, y, count, output, held, type, factor);
        }
    }
}

/* In place of P Q^T, if M is not finite: NaNs go to the output, and what is held is cleared. */
INLINE void spoil(const matrix_pass *m, tile t)
{
    float nan = float_of(NAN_BITS);
    for (unsigned i = team_warp(); i < t.rows; i += TEAM_WARPS) {
        for (unsigned j = first_lane(0); j < t.columns; j += WARP_THREADS) {
            size_t at = t.offset + i * m->columns + j;
            if (m->type == HVD_FLOAT64)
                ((any_double *)m->output)[at] = canonical_double(nan);
            else if (m->type == HVD_FLOAT32)
                ((any_u32 *)m->output)[at] = NAN_BITS;
            else
                ((any_u16 *)m->output)[at] =
                    (uint16_t)(m->type == HVD_FLOAT16 ? half_of(nan) : bfloat_of(nan));
            if (m->held && m->doubles)
                ((double *)m->held)[at] = 0;
            else if (m->held)
                ((float *)m->held)[at] = 0;
        }
    }
}

INLINE void expand(const matrix_pass *m, unsigned index)
{
    TEAM_SHARED float blocks[TEAM_WARPS][BLOCK];
    float *y = blocks[team_warp()];
    tile t = tile_at(m, index);
    double factor = double_power(matrix_exponent(m));
    if (!matrix_is_finite(m))
        spoil(m, t);
    else if (m->type == HVD_FLOAT32)
        expand_as(m, t, y, HVD_FLOAT32, factor);
    else if (m->type == HVD_FLOAT64)
        expand_as(m, t, y, HVD_FLOAT64, factor);
    else if (m->type == HVD_FLOAT16)
        expand_as(m, t, y, HVD_FLOAT16, factor);
    else
        expand_as(m, t, y, HVD_BFLOAT16, factor);
}

#endif
