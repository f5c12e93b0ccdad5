/* What qsgd-mn, grandk-mn and their -ts forms share.
 *
 * The peak W is the largest finite magnitude on any node, and a value's share is x / W. A scale of
 * B bits has s = 2^B - 1 levels on each side of zero. Each node rounds s times the share to a
 * whole number, its code; the codes are then added exactly. Of several scales, an element takes the
 * finest at which no node's code can exceed the reach, which is the coarsest scale's s.
 *
 * A set of scales is a word with bit B set for each. */
#ifndef COMPRESS_SHARED_SCALE_H
#define COMPRESS_SHARED_SCALE_H

#include "compress/codec.h"
#include "compress/items.h"

#include <hvd/codes.h>

/* A signed word holds the sum of any two codes of this width. */
enum { WIDEST_CODE = 30, FINEST_SCALE = 16 };

/* What the ranks have agreed on, in the call's memory. */
typedef struct agreement {
    double peak;    /* infinite if screening has found a value that is not finite */
    uint8_t *flags; /* as codes: an element's bit k says that it fits the k-th finer scale */
    uint32_t scales;
    unsigned finer_scales;
} agreement;

EVERYWHERE uint32_t coarsest_levels(uint32_t scales)
{
    return (scales & (0U - scales)) - 1;
}

EVERYWHERE uint32_t without_coarsest(uint32_t scales)
{
    return scales & (scales - 1);
}

/* The bits for 0 .. 2 * terms * reach. That is an odd number of values, so all ones is spare. */
EVERYWHERE unsigned code_width(uint32_t scales, int terms)
{
    uint64_t largest = 2 * (uint64_t)terms * coarsest_levels(scales);
    unsigned width = 0;
    while (largest >> width)
        width++;
    return width;
}

INLINE uint8_t *flags_of_block(const agreement *a, size_t position)
{
    return a->flags + position * UNIT * a->finer_scales;
}

/* Dividing needs no care for denormals or overflow, and leaves every finite share within 1. */
INLINE floats row_of_shares(const void *values, size_t row, bool doubles, double peak)
{
    double divisor = peak == 0 ? 1 : peak;
    if (!doubles)
        return f_div(f_load((const any_float *)values + row * LANES), f_splat((float)divisor));
    floats shares;
    EACH_PART (p) {
        const any_double *from = (const any_double *)values + (row * LANES + first_lane(p));
        float lanes[PART_LANES];
        EACH_LANE (i)
            lanes[i] = (float)(from[i] / divisor);
        shares.part[p] = part_f_load(lanes);
    }
    return shares;
}

#ifdef TARGET_SCALAR

/* The kernel of qsgd_mn.c, which rounds and adds codes. Its jobs share an agreement. */
hvd_codec_kernel code_sum_scalar;
DECLARE_KERNELS(hvd_codec_kernel, code_sum);

/* The sum of the drivers' `values`, laid out as a residual for `cut`, over its whole blocks. */
typedef struct summation {
    uint32_t scales;
    slicing cut;
    void *values, *output;
    bool screens; /* it first clears the call's residual of what is not finite */
} summation;

/* These do for a summation what codec_rounds asks. It works in the first bytes of the call's
 * `work`, a multiple of 256, and they open with the agreement. */
size_t summation_work_bytes(const codec_call *call, const summation *s);
const char *summation_declines(const codec_call *call, uint32_t scales);
bool summation_round(const codec_call *call, const summation *s, int index, codec_round *out);
void summation_preload(const codec_call *call);

/* A family's codecs differ only in how their `parameters` give the scales. This makes
 * NAME_group_bytes and NAME_extras from that, the family's memory_for and round_for, and any more
 * fields of codec_rounds. */
#define DEFINE_SCALES(name, scales, ...)                                                         \
    static uint32_t name##_scales(const hvd_parameters *parameters)                              \
    {                                                                                            \
        return scales;                                                                           \
    }                                                                                            \
    static size_t name##_group_bytes(const hvd_parameters *parameters, size_t blocks, int terms) \
    {                                                                                            \
        return blocks * UNIT * code_width(name##_scales(parameters), terms);                     \
    }                                                                                            \
    static codec_memory name##_memory(const codec_call *call)                                    \
    {                                                                                            \
        return memory_for(call, name##_scales(&call->parameters));                               \
    }                                                                                            \
    static const char *name##_declines(const codec_call *call)                                   \
    {                                                                                            \
        return summation_declines(call, name##_scales(&call->parameters));                       \
    }                                                                                            \
    static bool name##_round(const codec_call *call, int index, codec_round *out)                \
    {                                                                                            \
        return round_for(call, name##_scales(&call->parameters), index, out);                    \
    }                                                                                            \
    static const codec_rounds name##_rounds = {name##_memory, name##_declines, name##_round,     \
                                               __VA_ARGS__};                                     \
    static const codec_extras name##_extras = {.rounds = &name##_rounds, .encodes_once = true}

#endif

#endif
