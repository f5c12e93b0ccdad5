/* fp32: float64 travels with the 24 binary digits of float32, and is added in float64.
 *
 * This packer rounds each value as a cast would, but keeps float64's range: a block counts its
 * exponents from its own least, in as few bits as they need. A block goes raw, and so exactly, if
 * it has a value that is denormal or not finite, or that could round to infinity. */
#include "compress/codec.h"
#include "compress/widths.h"

/* A form is ROUNDED, plus the exponents' width, plus what they count from. An exponent of 0 stays
 * 0, and a block of zeros has a width of 0 and takes no room. */
enum { ROUNDED = 1 << 15, WIDTH_AT = 11, WIDTH = 15, EXPONENT = (1 << WIDTH_AT) - 1 };
enum {
    FRACTION_BITS = 23,
    HIGH_BITS = 20, /* of the fraction, in a float64's high word */
    LOW_BITS = FRACTION_BITS - HIGH_BITS,
    DROPPED_BITS = 32 - LOW_BITS,
    DIGIT_BITS = FRACTION_BITS + 1 /* with the sign, which is on top */
};

typedef struct rounded_row {
    words digits, exponents;
    words unfit; /* a mask */
} rounded_row;

INLINE rounded_row load_rounded(const char *values, unsigned r)
{
    const any_u64 *from = (const any_u64 *)values + LANES * r;
    words high = w_load_half_of_64(from, 32), low = w_load_half_of_64(from, 0);
    words exponents = w_mask(w_right(high, HIGH_BITS), EXPONENT);
    words kept =
        w_or(w_left(w_mask(high, (1U << HIGH_BITS) - 1), LOW_BITS), w_right(low, DROPPED_BITS));
    words dropped = w_mask(low, (1U << DROPPED_BITS) - 1);
    words denormal =
        w_and(w_above(w_splat(1), exponents), w_above(w_or(kept, dropped), w_splat(0)));

    /* Ties go to even, and a carry out of the fraction goes into the exponent. */
    words half = w_add(w_splat((1U << (DROPPED_BITS - 1)) - 1), w_mask(kept, 1));
    kept = w_add(kept, w_right(w_add(dropped, half), DROPPED_BITS));
    rounded_row x = {
        w_or(w_left(w_right(high, 31), FRACTION_BITS), w_mask(kept, (1U << FRACTION_BITS) - 1)),
        w_add(exponents, w_right(kept, FRACTION_BITS)), denormal};
    x.unfit = w_or(x.unfit, w_above(x.exponents, w_splat(EXPONENT - 1)));
    return x;
}

INLINE words are_nonzero(words x)
{
    return w_above(x, w_splat(0));
}

INLINE uint32_t describe(const packing_job *job, const char *values)
{
    if (job->type != HVD_FLOAT64)
        return FORM_RAW;
    words unfit = w_splat(0), digits = w_splat(0), highest = w_splat(0), deepest = w_splat(0);
    EACH_ROW (r) {
        rounded_row x = load_rounded(values, r);
        unfit = w_or(unfit, x.unfit);
        digits = w_or(digits, x.digits);
        highest = w_max(highest, x.exponents);
        deepest =
            w_max(deepest, w_and(are_nonzero(x.exponents), w_sub(w_splat(EXPONENT), x.exponents)));
    }
    if (w_any(unfit))
        return FORM_RAW;
    uint32_t top = w_largest(highest);
    if (top == 0) /* negative zeros keep their signs */
        return ROUNDED | (uint32_t)w_any(are_nonzero(digits)) << WIDTH_AT;
    uint32_t base = EXPONENT - 1 - w_largest(deepest);
    return ROUNDED | bits_to_hold(top - base) << WIDTH_AT | base;
}

INLINE unsigned exponent_width(uint32_t form)
{
    return form >> WIDTH_AT & WIDTH;
}

INLINE unsigned digit_width(uint32_t form)
{
    return exponent_width(form) > 0 ? DIGIT_BITS : 0;
}

INLINE unsigned packed_size(const packing_job *job, uint32_t form)
{
    if (job->type != HVD_FLOAT64) /* only a damaged form says that such a block is not raw */
        return BLOCK * float_size(job->type);
    return (digit_width(form) + exponent_width(form)) * UNIT;
}

INLINE void put(const packing_job *job, uint32_t form, const char *values, uint8_t *to)
{
    (void)job;
    codes digits, exponents;
    EACH_ROW (r) {
        rounded_row x = load_rounded(values, r);
        digits.row[r] = x.digits;
        exponents.row[r] =
            w_and(are_nonzero(x.exponents), w_sub(x.exponents, w_splat(form & EXPONENT)));
    }
    codes_store(to, digits, digit_width(form));
    codes_store(to + (size_t)digit_width(form) * UNIT, exponents, exponent_width(form));
}

INLINE void get(const packing_job *job, uint32_t form, const uint8_t *from, char *values)
{
    (void)job;
    codes digits = codes_load(from, digit_width(form));
    codes exponents = codes_load(from + (size_t)digit_width(form) * UNIT, exponent_width(form));
    EACH_ROW (r) {
        words exponent =
            w_add(exponents.row[r], w_and(are_nonzero(exponents.row[r]), w_splat(form & EXPONENT)));
        words sign = w_left(w_right(digits.row[r], FRACTION_BITS), 31);
        words fraction = w_mask(w_right(digits.row[r], LOW_BITS), (1U << HIGH_BITS) - 1);
        w_store64((any_u64 *)values + LANES * r,
                  w_or(w_or(sign, w_left(exponent, HIGH_BITS)), fraction),
                  w_left(digits.row[r], DROPPED_BITS));
    }
}

#include "compress/packer.h"

DEFINE_PACKING_KERNEL(fp32)

#ifdef TARGET_SCALAR

static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)parameters, (void)blocks;
    return 0x1p-48; /* half of the last of 24 bits, squared */
}

DECLARE_KERNELS(packing_kernel, fp32);

const hvd_codec codec_fp32 = {
    .name = "fp32",
    .summary = "float32's digits on the wire, float64 sums; takes no feedback",
    .limit = limit,
    .extras = &(const codec_extras){.packers = KERNELS(fp32), .narrows = true},
};

#endif
