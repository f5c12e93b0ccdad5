/* abs:EPS: every element of the result within EPS of the true one.
 *
 * The engine rounds each node's contribution once onto a grid, and adds in float64, where sums of
 * grid points are exact. This packer sends the points as integers of one width a block, or as the
 * differences between neighbours if those are narrower. A block with any value off the grid, or too
 * far out on it, goes raw. */
#include "compress/codec.h"

#include <hvd/codes.h>

/* A form is one of these plus the width. Differences are followed by the first point. */
enum { POINTS = 1 << 8, DIFFERENCES = 2 << 8, WIDTH = 31 };

#define FARTHEST_POINT 0x1p29 /* so that a difference and its sign fit 31 bits */

/* Whether the values are all points of the grid, and which. */
INLINE bool load_points(const char *values, double grid, codes *points)
{
    double per_step = 1 / grid;
    words strays = w_splat(0);
    EACH_ROW (r) {
        words stray;
        EACH_PART (p) {
            const any_double *from = (const any_double *)values + (LANES * r + first_lane(p));
            uint32_t point[PART_LANES], off[PART_LANES];
            EACH_LANE (i) {
                double steps = from[i] * per_step;
                double whole = steps + DOUBLE_ROUNDER;
                point[i] = (uint32_t)bits_of_double(whole);
                off[i] = (uint32_t)((whole - DOUBLE_ROUNDER) * grid != from[i]) |
                         (uint32_t)(steps * steps >= FARTHEST_POINT * FARTHEST_POINT);
            }
            points->row[r].part[p] = part_w_load(point);
            stray.part[p] = part_w_load(off);
        }
        strays = w_or(strays, stray);
    }
    return !w_any(w_above(strays, w_splat(0)));
}

INLINE void store_points(char *values, double grid, codes points)
{
    EACH_ROW (r) {
        EACH_PART (p) {
            any_double *to = (any_double *)values + (LANES * r + first_lane(p));
            int32_t point[PART_LANES];
            part_w_store(point, points.row[r].part[p]);
            EACH_LANE (i)
                to[i] = point[i] * grid;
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
    uint32_t largest = w_largest(w_or(w_or(c.row[0], c.row[1]), w_or(c.row[2], c.row[3])));
    return largest ? (unsigned)(bits_of_double(largest) >> 52) - 1022 : 0;
}

INLINE uint32_t describe(const packing_job *job, const char *values)
{
    codes points;
    if (job->grid == 0 || !load_points(values, job->grid, &points))
        return FORM_RAW;
    unsigned plain = width_of(points);
    unsigned differenced = width_of(differences(points));
    return differenced < plain ? DIFFERENCES | differenced : POINTS | plain;
}

INLINE unsigned packed_size(const packing_job *job, uint32_t form)
{
    (void)job;
    return (form & WIDTH) * UNIT + (form & DIFFERENCES ? 4 : 0);
}

INLINE void put(const packing_job *job, uint32_t form, const char *values, uint8_t *to)
{
    codes c;
    load_points(values, job->grid, &c);
    if (form & DIFFERENCES) {
        *(any_u32 *)(to + (size_t)(form & WIDTH) * UNIT) = w_sum(w_and(c.row[0], is_first_lane()));
        c = differences(c);
    }
    codes_store(to, fold_signs(c), form & WIDTH);
}

INLINE void get(const packing_job *job, uint32_t form, const uint8_t *from, char *values)
{
    codes c = unfold_signs(codes_load(from, form & WIDTH));
    if (form & DIFFERENCES) {
        uint32_t point = *(const any_u32 *)(from + (size_t)(form & WIDTH) * UNIT);
        EACH_ROW (r) {
            words steps = c.row[r];
            c.row[r] = w_add(w_scan(steps), w_splat(point));
            point += w_sum(steps);
        }
    }
    store_points(values, job->grid, c);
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

#endif
