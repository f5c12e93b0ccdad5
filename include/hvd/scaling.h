/* How driver.h takes a decoded block to memory: scaled back from the codec's range, and either
 * stored as a result or settled with a residual. */
#ifndef HVD_SCALING_H
#define HVD_SCALING_H

#include <hvd/stages.h>

/* What comes before each encoded group. */
typedef struct prefix {
    int32_t exponent;
    float peak;       /* no finite magnitude that was encoded is larger */
    uint32_t suspect; /* 0 only if all values were finite */
    uint32_t zero;
} prefix;

/* Multiplies by 2^exponent * scale on the way to memory. It takes two factors to span the range.
 * Values up to `room` fit the type, and mostly the whole group is known to be far within that. */
typedef struct scaling {
    double first, second;
    float narrow_first, narrow_second;
    float room;
    bool all_safe;
} scaling;

INLINE scaling scaling_for(prefix head, double scale, hvd_type type)
{
    double largest = type == HVD_FLOAT64 ? DBL_MAX : FLT_MAX;
    double first = double_power(head.exponent / 2);
    double second = double_power(head.exponent - head.exponent / 2) * scale;
    second = second < largest ? second : largest;
    second = second > -largest ? second : -largest;

    double gain = first * (second < 0 ? -second : second);
    double room = (type == HVD_FLOAT64 ? DBL_MAX : float_largest(type)) / gain;
    room = room < 0x1p126 ? room : 0x1p126;
    scaling by = {first,        second,
                  (float)first, (float)second,
                  (float)room,  !head.suspect && 2.0 * MAX_GROWTH * head.peak <= room};
    return by;
}

/* Makes infinite what exceeds `room` by more than rounding can. */
INLINE block overflowed(block x, float room)
{
    float limit = room * (1 + 0x1p-10F);
#ifdef SPREADS_ERRORS /* so in a block that mostly overflows, a value may fit only by its error */
    limit = block_energy(x) > BLOCK * limit * limit ? 0 : limit;
#endif
    EACH_ROW (r) {
        words size = f_magnitude(x.row[r]);
        words infinite = w_and(w_above(size, w_splat(bits_of(limit))), w_splat(INFINITY_BITS));
        x.row[r] = w_as_floats(w_or(w_max(size, infinite), w_mask(f_bits(x.row[r]), SIGN_BIT)));
    }
    return x;
}

INLINE void scale_and_store(void *to, hvd_type type, block x, scaling by, overflow_risk risk,
                            bool risky)
{
    if (RARELY(risky) && risk == RESULT_MAY_OVERFLOW)
        x = overflowed(x, by.room);
    if (type == HVD_FLOAT64) {
        if (risky)
            block_store_doubles(to, x, by.first, by.second, true);
        else
            block_store_doubles(to, x, by.first, by.second, false);
        return;
    }
    if (risky) {
        block scaled = block_scale(block_scale(x, by.narrow_first), by.narrow_second);
        x = block_tame(scaled, x, float_largest(type));
    } else if (by.narrow_first != 1 || by.narrow_second != 1) {
        x = block_scale(by.narrow_first == 1 ? x : block_scale(x, by.narrow_first),
                        by.narrow_second);
    }
    block_store(to, type, x);
}

APART void store_apart(void *to, hvd_type type, block x, scaling by, overflow_risk risk, bool risky)
{
    scale_and_store(to, type, x, by, risk, risky);
}

INLINE void store_scaled(void *to, hvd_type type, block x, scaling by, overflow_risk risk)
{
    bool risky = !by.all_safe && block_exceeds(x, by.room / 2);
    if (TEAM_THREADS == 1 && (RARELY(risky) || type == HVD_FLOAT64))
        store_apart(to, type, x, by, risk, risky);
    else
        scale_and_store(to, type, x, by, risk, risky);
}

APART void settle_doubles(void *residual, block x, scaling by, bool takes_off, float limit)
{
    block_add_to_doubles(residual, x, by.first, takes_off ? -by.second : by.second,
                         limit == FLT_MAX ? DBL_MAX : limit, takes_off);
}

/* Adds a decoded block to the residual, or takes it off. What is taken off always leaves it finite.
 * So does what is added, unless that is not finite, or the sum may overflow and does. */
INLINE void settle(void *residual, hvd_type type, block x, scaling by, bool takes_off,
                   overflow_risk risk)
{
    float limit = takes_off || risk == NO_OVERFLOW ? FLT_MAX : float_of(INFINITY_BITS);
    if (type == HVD_FLOAT64) {
        settle_doubles(residual, x, by, takes_off, limit);
        return;
    }
    block old = block_load(residual, HVD_FLOAT32);
    block term = by.narrow_first == 1 ? x : block_scale(x, by.narrow_first);
    floats factor = f_splat(takes_off ? -by.narrow_second : by.narrow_second);
    block sum;
    EACH_ROW (r)
        sum.row[r] = f_fma(term.row[r], factor, old.row[r]);
    if (RARELY(block_exceeds(sum, FLT_MAX))) {
        EACH_ROW (r) {
            words worse = w_max(f_magnitude(old.row[r]), f_magnitude(x.row[r]));
            words finite = w_above(w_splat(INFINITY_BITS), worse);
            sum.row[r] = w_as_floats(w_select(finite, f_bits(f_clamp(sum.row[r], limit)),
                                              w_splat(takes_off ? 0 : NAN_BITS)));
        }
    }
    block_store(residual, HVD_FLOAT32, sum);
}

#endif
