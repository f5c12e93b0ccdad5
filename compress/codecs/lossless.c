/* lossless: the same bits in fewer bytes, where exponents are alike or values are zero.
 *
 * A dense block sends each exponent as 3 bits, counted down from the block's largest; those too far
 * down escape into a list. A sparse block sends a bit for each value, and the ones that are not 0.
 */
#include "compress/codec.h"

#include <hvd/codes.h>

/* A form is one of these plus the length of the block's list. */
enum { DENSE = 1 << 8, SPARSE = 2 << 8, LISTED = 0xff };
enum { DEPTH_BITS = 3, ESCAPE = (1 << DEPTH_BITS) - 1 };

/* A row of values of any float type, with the sign at the top of `high`. */
typedef struct bit_row {
    words high, low;
} bit_row;

INLINE bit_row load_row(const char *values, hvd_type type, unsigned r)
{
    const char *from = values + (size_t)r * LANES * float_size(type);
    bit_row x = {w_splat(0), w_splat(0)};
    if (type == HVD_FLOAT64) {
        x.high = w_load_half_of_64(from, 32);
        x.low = w_load_half_of_64(from, 0);
    } else {
        x.high = type == HVD_FLOAT32 ? w_load(from) : w_left(w_load16(from), 16);
    }
    return x;
}

INLINE void store_row(char *values, hvd_type type, unsigned r, bit_row x)
{
    char *to = values + (size_t)r * LANES * float_size(type);
    if (type == HVD_FLOAT64)
        w_store64(to, x.high, x.low);
    else if (type == HVD_FLOAT32)
        w_store(to, x.high);
    else
        w_store16(to, w_right(x.high, 16));
}

INLINE unsigned exponent_bits(hvd_type type)
{
    if (type == HVD_FLOAT64)
        return 11;
    return type == HVD_FLOAT16 ? 5 : 8;
}

INLINE unsigned exponent_bytes(hvd_type type)
{
    return (exponent_bits(type) + 7) / 8;
}

/* A dense code stands for a value's top 16 bits: its sign, its depth, and the mantissa bits there.
 */
INLINE unsigned mantissa_bits(hvd_type type)
{
    return 15 - exponent_bits(type);
}

INLINE unsigned code_width(hvd_type type)
{
    return 1 + DEPTH_BITS + mantissa_bits(type);
}

INLINE words exponents(bit_row x, hvd_type type)
{
    return w_right(w_left(x.high, 1), 32 - exponent_bits(type));
}

INLINE uint32_t largest_exponent(const char *values, hvd_type type)
{
    words largest = w_splat(0);
    EACH_ROW (r)
        largest = w_max(largest, exponents(load_row(values, type, r), type));
    return w_largest(largest);
}

INLINE words depths(bit_row x, hvd_type type, uint32_t largest)
{
    return w_min(w_sub(w_splat(largest), exponents(x, type)), w_splat(ESCAPE));
}

INLINE words escapes(words depth)
{
    return w_above(depth, w_splat(ESCAPE - 1));
}

INLINE words nonzero(bit_row x)
{
    words any = w_or(x.high, x.low);
    return w_or(w_above(any, w_splat(0)), w_above(w_splat(0), any));
}

/* Where the lanes of `mask` go in a list that has *length entries so far. */
INLINE words list_places(words mask, uint32_t *length)
{
    words ones = w_mask(mask, 1);
    words places = w_add(w_sub(w_scan(ones), ones), w_splat(*length));
    *length += w_sum(ones);
    return places;
}

/* The same for reading, where a damaged block may have more lanes than entries. */
INLINE words places_up_to(uint32_t last, words mask, uint32_t *length)
{
    return w_min(list_places(mask, length), w_splat(last));
}

/* A block of zeros takes no room at all. */
INLINE unsigned presence_width(uint32_t listed)
{
    return listed > 0;
}

/* A block is its codes, then in a dense one the values' lower bits, then its list. */
INLINE unsigned list_offset(hvd_type type, uint32_t form)
{
    if (form & DENSE)
        return code_width(type) * UNIT + BLOCK * (float_size(type) - 2);
    return presence_width(form & LISTED) * UNIT;
}

/* A dense block's list opens with the largest exponent. */
INLINE unsigned list_end(hvd_type type, uint32_t form)
{
    unsigned listed = form & LISTED;
    return list_offset(type, form) +
           (form & DENSE ? (listed + 1) * exponent_bytes(type) : listed * float_size(type));
}

INLINE unsigned packed_size(const packing_job *job, uint32_t form)
{
    return (list_end(job->type, form) + 3) / 4 * 4;
}

INLINE uint32_t describe(const packing_job *job, const char *values)
{
    uint32_t largest = largest_exponent(values, job->type);
    words counts = w_splat(0);
    EACH_ROW (r) {
        bit_row x = load_row(values, job->type, r);
        counts = w_add(counts, w_mask(escapes(depths(x, job->type, largest)), 1));
        counts = w_add(counts, w_mask(nonzero(x), 1 << 8));
    }
    uint32_t both = w_sum(counts);
    uint32_t dense = DENSE | (both & LISTED);
    uint32_t sparse = SPARSE | both >> 8;
    uint32_t form = packed_size(job, sparse) < packed_size(job, dense) ? sparse : dense;
    return packed_size(job, form) < BLOCK * float_size(job->type) ? form : (uint32_t)FORM_RAW;
}

/* ---- Dense blocks -------------------------------------------------------------------------- */

INLINE unsigned lower_bits_offset(hvd_type type, unsigned r)
{
    return code_width(type) * UNIT + r * LANES * (float_size(type) - 2);
}

INLINE void put_dense(hvd_type type, const char *values, uint8_t *to)
{
    uint8_t *list = to + list_offset(type, DENSE);
    uint32_t largest = largest_exponent(values, type);
    uint32_t length = 1;
    unsigned mantissa = mantissa_bits(type);
    w_scatter(list, w_splat(0), w_splat(largest), w_above(w_splat(1), w_index()),
              exponent_bytes(type));
    codes c;
    EACH_ROW (r) {
        bit_row x = load_row(values, type, r);
        words depth = depths(x, type, largest);
        words sign_and_depth = w_or(w_left(w_right(x.high, 31), DEPTH_BITS), depth);
        c.row[r] = w_or(w_left(sign_and_depth, mantissa),
                        w_mask(w_right(x.high, 16), (1U << mantissa) - 1));
        if (float_size(type) >= 4)
            w_store16(to + lower_bits_offset(type, r), x.high);
        if (float_size(type) == 8)
            w_store(to + lower_bits_offset(type, r) + 2 * LANES, x.low);
        if (w_any(escapes(depth)))
            w_scatter(list, list_places(escapes(depth), &length), exponents(x, type),
                      escapes(depth), exponent_bytes(type));
    }
    codes_store(to, c, code_width(type));
}

INLINE void get_dense(hvd_type type, uint32_t listed, const uint8_t *from, char *values)
{
    const uint8_t *list = from + list_offset(type, DENSE);
    uint32_t largest = exponent_bytes(type) == 1 ? *list : *(const any_u16 *)list;
    uint32_t length = 1;
    unsigned mantissa = mantissa_bits(type);
    codes c = codes_load(from, code_width(type));
    EACH_ROW (r) {
        words depth = w_mask(w_right(c.row[r], mantissa), ESCAPE);
        words exponent = w_sub(w_splat(largest), depth);
        if (w_any(escapes(depth)))
            exponent = w_gather(exponent, list, places_up_to(listed, escapes(depth), &length),
                                escapes(depth), exponent_bytes(type));
        words sign = w_left(w_right(c.row[r], mantissa + DEPTH_BITS), 31);
        words top = w_or(w_left(exponent, mantissa), w_mask(c.row[r], (1U << mantissa) - 1));
        bit_row x = {w_or(sign, w_left(top, 16)), w_splat(0)};
        if (float_size(type) >= 4)
            x.high = w_or(x.high, w_load16(from + lower_bits_offset(type, r)));
        if (float_size(type) == 8)
            x.low = w_load(from + lower_bits_offset(type, r) + 2 * LANES);
        store_row(values, type, r, x);
    }
}

/* ---- Sparse blocks: the list has all high words, then any low ones ------------------------- */

INLINE unsigned high_bytes(hvd_type type)
{
    return float_size(type) == 2 ? 2 : 4;
}

INLINE void put_sparse(hvd_type type, uint32_t listed, const char *values, uint8_t *to)
{
    uint32_t length = 0;
    codes present;
    EACH_ROW (r) {
        bit_row x = load_row(values, type, r);
        words mask = nonzero(x);
        words places = list_places(mask, &length);
        present.row[r] = w_mask(mask, 1);
        w_scatter(to + UNIT, places, w_right(x.high, 32 - 8 * high_bytes(type)), mask,
                  high_bytes(type));
        if (type == HVD_FLOAT64)
            w_scatter(to + UNIT + (size_t)4 * listed, places, x.low, mask, 4);
    }
    codes_store(to, present, presence_width(listed));
}

INLINE void get_sparse(hvd_type type, uint32_t listed, const uint8_t *from, char *values)
{
    uint32_t length = 0;
    codes present = codes_load(from, presence_width(listed));
    EACH_ROW (r) {
        words mask = w_above(present.row[r], w_splat(0));
        words places = places_up_to(listed - 1, mask, &length);
        words high = w_gather(w_splat(0), from + UNIT, places, mask, high_bytes(type));
        bit_row x = {w_left(high, 32 - 8 * high_bytes(type)), w_splat(0)};
        if (type == HVD_FLOAT64)
            x.low = w_gather(x.low, from + UNIT + (size_t)4 * listed, places, mask, 4);
        store_row(values, type, r, x);
    }
}

INLINE void put(const packing_job *job, uint32_t form, const char *values, uint8_t *to)
{
    if (form & DENSE)
        put_dense(job->type, values, to);
    else
        put_sparse(job->type, form & LISTED, values, to);
    unsigned end = list_end(job->type, form);
    words padding = w_above(w_splat(packed_size(job, form) - end), w_index());
    w_scatter(to + end, w_index(), w_splat(0), padding, 1);
}

INLINE void get(const packing_job *job, uint32_t form, const uint8_t *from, char *values)
{
    if (form & DENSE)
        get_dense(job->type, form & LISTED, from, values);
    else
        get_sparse(job->type, form & LISTED, from, values);
}

#include "compress/packer.h"

DEFINE_PACKING_KERNEL(lossless)

#ifdef TARGET_SCALAR

DECLARE_KERNELS(packing_kernel, lossless);

const hvd_codec codec_lossless = {
    .name = "lossless",
    .summary = "the same result as none, with exponents and zeros packed",
    .extras = &(const codec_extras){.packers = KERNELS(lossless)},
};

#endif
