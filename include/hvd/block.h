/* A block of 128 values in the lanes, and its way from and to memory in each float type. */
#ifndef HVD_BLOCK_H
#define HVD_BLOCK_H

#include <hvd/lanes/lanes.h>

enum { ROWS = BLOCK / LANES };

#define EACH_ROW(r) UNROLLED for (unsigned r = 0; (r) < ROWS; (r)++)

/* For long code on a block that a CPU has in memory. A GPU's rows always stay in registers. */
#ifdef TARGET_CUDA
#define EACH_ROW_IN_TURN EACH_ROW
#else
#define EACH_ROW_IN_TURN(r) NOT_UNROLLED for (unsigned r = 0; (r) < ROWS; (r)++)
#endif

/* Value 32 * r + i is lane i of row r. */
typedef struct block {
    floats row[ROWS];
} block;

INLINE block block_splat(float value)
{
    block x;
    EACH_ROW (r)
        x.row[r] = f_splat(value);
    return x;
}

INLINE block block_scale(block x, float factor)
{
    EACH_ROW (r)
        x.row[r] = f_scale(x.row[r], factor);
    return x;
}

INLINE float block_energy(block x)
{
    floats squares = f_mul(x.row[0], x.row[0]);
    UNROLLED
    for (unsigned r = 1; r < ROWS; r++)
        squares = f_fma(x.row[r], x.row[r], squares);
    return f_sum(squares);
}

/* Each lane's largest f_magnitude. */
INLINE words block_peaks(block x)
{
    return w_max(w_max(f_magnitude(x.row[0]), f_magnitude(x.row[1])),
                 w_max(f_magnitude(x.row[2]), f_magnitude(x.row[3])));
}

/* Whether a value is NaN, or larger than `limit`. */
INLINE bool block_exceeds(block x, float limit)
{
    return w_any(w_above(block_peaks(x), w_splat(bits_of(limit))));
}

INLINE unsigned float_size(hvd_type type)
{
    if (type == HVD_FLOAT32)
        return 4;
    return type == HVD_FLOAT64 ? 8 : 2;
}

/* Not for float64. */
INLINE block block_load(const void *from, hvd_type type)
{
    block x;
    if (type == HVD_FLOAT32) {
        EACH_ROW (r)
            x.row[r] = f_load((const char *)from + sizeof(float) * LANES * r);
    } else if (type == HVD_FLOAT16) {
        EACH_ROW (r)
            x.row[r] = f_load_half((const char *)from + sizeof(uint16_t) * LANES * r);
    } else {
        EACH_ROW (r)
            x.row[r] = w_as_floats(
                w_left(w_load16((const char *)from + sizeof(uint16_t) * LANES * r), 16));
    }
    return x;
}

/* Not for float64. Any NaN must be canonical. */
INLINE void block_store(void *to, hvd_type type, block x)
{
    if (type == HVD_FLOAT32) {
        EACH_ROW (r)
            f_store((char *)to + sizeof(float) * LANES * r, x.row[r]);
    } else if (type == HVD_FLOAT16) {
        EACH_ROW (r)
            f_store_half((char *)to + sizeof(uint16_t) * LANES * r, x.row[r]);
    } else {
        EACH_ROW (r) {
            words bits = f_bits(x.row[r]);
            words half_up = w_add(w_splat(0x7fff), w_mask(w_right(bits, 16), 1));
            w_store16((char *)to + sizeof(uint16_t) * LANES * r, w_right(w_add(bits, half_up), 16));
        }
    }
}

/* Makes NaNs canonical, and holds `scaled` within `limit` wherever `unscaled` was finite. */
INLINE block block_tame(block scaled, block unscaled, float limit)
{
    EACH_ROW (r) {
        floats x = scaled.row[r];
        words finite = w_above(w_splat(INFINITY_BITS), f_magnitude(unscaled.row[r]));
        words nan = w_above(f_magnitude(x), w_splat(INFINITY_BITS));
        words bits = w_select(finite, f_bits(f_clamp(x, limit)), f_bits(x));
        scaled.row[r] = w_as_floats(w_select(nan, w_splat(NAN_BITS), bits));
    }
    return scaled;
}

/* block_store for values whose finite ones are known to fit the type. */
INLINE void block_store_canonical(void *to, hvd_type type, block x)
{
    block_store(to, type, block_exceeds(x, FLT_MAX) ? block_tame(x, x, FLT_MAX) : x);
}

INLINE block block_load_doubles(const void *from, double factor)
{
    block x;
    EACH_ROW (r) {
        EACH_PART (p) {
            const any_double *values = (const any_double *)from + (LANES * r + first_lane(p));
            float lanes[PART_LANES];
            EACH_LANE (i)
                lanes[i] = (float)(values[i] * factor);
            x.row[r].part[p] = part_f_load(lanes);
        }
    }
    return x;
}

/* The high halves of float64 values, as if they were floats. */
INLINE block block_load_high_words(const void *from)
{
    block x;
    EACH_ROW (r)
        x.row[r] = w_as_floats(w_load_half_of_64((const any_u64 *)from + LANES * r, 32));
    return x;
}

/* Stores x * first * second; finite values saturate if `tame` is set, and NaNs need it. */
INLINE void block_store_doubles(void *to, block x, double first, double second, bool tame)
{
    EACH_ROW_IN_TURN (r) {
        EACH_PART (p) {
            any_double *values = (any_double *)to + (LANES * r + first_lane(p));
            float lanes[PART_LANES];
            part_f_store(lanes, x.row[r].part[p]);
            EACH_LANE (i) {
                double value = lanes[i] * first * second;
                if (tame && (bits_of(lanes[i]) & MAGNITUDE_BITS) < INFINITY_BITS) {
                    value = value < DBL_MAX ? value : DBL_MAX;
                    value = value > -DBL_MAX ? value : -DBL_MAX;
                }
                values[i] = tame ? canonical_double(value) : value;
            }
        }
    }
}

/* Adds x * first * second. A sum of finite values is held within `limit`; any other is NaN, or 0 if
 * `clears`. */
INLINE void block_add_to_doubles(void *to, block x, double first, double second, double limit,
                                 bool clears)
{
    EACH_ROW_IN_TURN (r) {
        EACH_PART (p) {
            any_double *values = (any_double *)to + (LANES * r + first_lane(p));
            float lanes[PART_LANES];
            part_f_store(lanes, x.row[r].part[p]);
            EACH_LANE (i) {
                double sum = values[i] + lanes[i] * first * second;
                double fault = (values[i] - values[i]) + (lanes[i] - lanes[i]);
                sum = sum < limit ? sum : limit;
                sum = sum > -limit ? sum : -limit;
                values[i] = fault == 0 ? sum : clears ? 0 : canonical_double(fault);
            }
        }
    }
}

#endif
