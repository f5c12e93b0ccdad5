/* abs:EPS: every element of the result within EPS of the true one. rel:EPS: within EPS times the
 * largest magnitude in the call.
 *
 * The engine rounds each node's contribution once onto a grid, and adds in float64, where sums of
 * grid points are exact. This packer sends the points as integers of one width a block, or as the
 * differences between neighbours if those are narrower. Points too wide for a lane send their
 * lowest bits apart. A block with any value off the grid, or too far out on it, goes raw. */
#include "compress/codec.h"
#include "compress/widths.h"

/* A form is one of the first two, plus the width, plus the number of low bits. A block is its low
 * bits, its codes, and after differences the first point. */
enum { POINTS = 1 << 8, DIFFERENCES = 2 << 8, WIDTH = 31, LOW_BITS_AT = 10 };

enum {
    LANE_BITS = 29,  /* of a magnitude, so that a difference and its sign fit 31 bits */
    POINT_BITS = 51, /* beyond which DOUBLE_ROUNDER does not give the point */
    EXPONENT_AT = 20 /* in the high word of a float64 */
};

/* Of the largest magnitude, in steps. It may be negative. */
INLINE int magnitude_bits(const char *values, double grid)
{
    uint32_t high = w_largest(block_peaks(block_load_high_words(values)));
    return (int)(high >> EXPONENT_AT) - (int)(bits_of_double(grid) >> 52) + 1;
}

/* Whether the values are all points of the grid, and 32 bits of each from bit `shift` up. */
INLINE bool load_points(const char *values, double grid, unsigned shift, codes *points)
{
    double per_step = 1 / grid;
    words strays = w_splat(0);
    EACH_ROW (r) {
        words stray;
        EACH_PART (p) {
            const any_double *from = (const any_double *)values + (LANES * r + first_lane(p));
            uint32_t point[PART_LANES], off[PART_LANES];
            EACH_LANE (i) {
                double whole = from[i] * per_step + DOUBLE_ROUNDER;
                point[i] =
                    (uint32_t)((bits_of_double(whole) - bits_of_double(DOUBLE_ROUNDER)) >> shift);
                off[i] = bits_of_double((whole - DOUBLE_ROUNDER) * grid) != bits_of_double(from[i]);
            }
            points->row[r].part[p] = part_w_load(point);
            stray.part[p] = part_w_load(off);
        }
        strays = w_or(strays, stray);
    }
    return !w_any(w_above(strays, w_splat(0)));
}

INLINE void store_points(char *values, double grid, codes high, codes low, unsigned low_bits)
{
    double high_step = grid * (1U << low_bits);
    EACH_ROW (r) {
        EACH_PART (p) {
            any_double *to = (any_double *)values + (LANES * r + first_lane(p));
            int32_t highs[PART_LANES], lows[PART_LANES];
            part_w_store(highs, high.row[r].part[p]);
            part_w_store(lows, low.row[r].part[p]);
            EACH_LANE (i)
                to[i] = highs[i] * high_step + lows[i] * grid;
        }
    }
}

INLINE words is_first_lane(void)
{
    return w_above(w_splat(1), w_index());
}

/* The first is 0. */
INLINE codes differences(codes points)
{
    words before = points.row[0];
    EACH_ROW (r) {
        words rotated = w_rotate(points.row[r]);
        points.row[r] = w_sub(points.row[r], w_select(is_first_lane(), before, rotated));
        before = rotated;
    }
    return points;
}

/* Moves the sign to the lowest bit, so that small numbers of either sign are narrow. */
INLINE codes fold_signs(codes c)
{
    EACH_ROW (r)
        c.row[r] = w_xor(w_left(c.row[r], 1), w_above(w_splat(0), c.row[r]));
    return c;
}

INLINE codes unfold_signs(codes c)
{
    EACH_ROW (r)
        c.row[r] = w_xor(w_right(c.row[r], 1), w_sub(w_splat(0), w_mask(c.row[r], 1)));
    return c;
}

INLINE unsigned width_of(codes c)
{
    c = fold_signs(c);
    return bits_to_hold(w_largest(w_or(w_or(c.row[0], c.row[1]), w_or(c.row[2], c.row[3]))));
}

INLINE uint32_t describe(const packing_job *job, const char *values)
{
    int bits = magnitude_bits(values, job->grid);
    unsigned low_bits = bits > LANE_BITS ? (unsigned)bits - LANE_BITS : 0;
    codes points;
    if (job->grid == 0 || bits > POINT_BITS || !load_points(values, job->grid, low_bits, &points))
        return FORM_RAW;
    unsigned plain = width_of(points);
    unsigned differenced = width_of(differences(points));
    return low_bits << LOW_BITS_AT |
           (differenced < plain ? DIFFERENCES | differenced : POINTS | plain);
}

INLINE unsigned low_bits_of(uint32_t form)
{
    return form >> LOW_BITS_AT & WIDTH;
}

INLINE unsigned packed_size(const packing_job *job, uint32_t form)
{
    (void)job;
    return (low_bits_of(form) + (form & WIDTH)) * UNIT + (form & DIFFERENCES ? 4 : 0);
}

INLINE void put(const packing_job *job, uint32_t form, const char *values, uint8_t *to)
{
    unsigned low_bits = low_bits_of(form);
    codes c;
    if (low_bits > 0) {
        load_points(values, job->grid, 0, &c);
        EACH_ROW (r)
            c.row[r] = w_mask(c.row[r], (1U << low_bits) - 1);
        codes_store(to, c, low_bits);
        to += (size_t)low_bits * UNIT;
    }
    load_points(values, job->grid, low_bits, &c);
    if (form & DIFFERENCES) {
        *(any_u32 *)(to + (size_t)(form & WIDTH) * UNIT) = w_sum(w_and(c.row[0], is_first_lane()));
        c = differences(c);
    }
    codes_store(to, fold_signs(c), form & WIDTH);
}

INLINE void get(const packing_job *job, uint32_t form, const uint8_t *from, char *values)
{
    unsigned low_bits = low_bits_of(form);
    const uint8_t *high = from + (size_t)low_bits * UNIT;
    codes c = unfold_signs(codes_load(high, form & WIDTH));
    if (form & DIFFERENCES) {
        uint32_t point = *(const any_u32 *)(high + (size_t)(form & WIDTH) * UNIT);
        EACH_ROW (r) {
            words steps = c.row[r];
            c.row[r] = w_add(w_scan(steps), w_splat(point));
            point += w_sum(steps);
        }
    }
    store_points(values, job->grid, c, codes_load(from, low_bits), low_bits);
}

#include "compress/packer.h"

DEFINE_PACKING_KERNEL(abs)

#ifdef TARGET_SCALAR

static double tolerance(const hvd_parameters *parameters)
{
    return parameters->value[0];
}

DECLARE_KERNELS(packing_kernel, abs);

const hvd_codec codec_abs = {
    .name = "abs",
    .summary = "every element within eps of the true sum",
    .parameters = {{"eps", "the largest error", HVD_NUMBER, DBL_TRUE_MIN, DBL_MAX, 1e-6, true,
                    NULL}},
    .extras = &(const codec_extras){.packers = KERNELS(abs), .tolerance = tolerance},
};

/* No input has less energy than its largest value's. */
static double relative_limit(const hvd_parameters *parameters, size_t blocks)
{
    return (double)(blocks + 1) * BLOCK * tolerance(parameters) * tolerance(parameters);
}

const hvd_codec codec_rel = {
    .name = "rel",
    .summary = "every element within eps times the largest magnitude in the call",
    .parameters = {{"eps", "the largest error, as a share of that magnitude", HVD_NUMBER, 1e-16, 1,
                    1e-6, true, NULL}},
    .limit = relative_limit,
    .extras =
        &(const codec_extras){.packers = KERNELS(abs), .tolerance = tolerance, .relative = true},
};

#endif
