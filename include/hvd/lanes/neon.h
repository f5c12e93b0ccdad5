/* The lanes as eight NEON registers, on 64-bit Arm. */
#ifndef HVD_LANES_NEON_H
#define HVD_LANES_NEON_H

#include <hvd/lanes/bits.h>

#include <arm_neon.h>

enum { PARTS = 8, PART_LANES = 4 };

typedef float32x4_t float_part;
typedef uint32x4_t word_part;

#include <hvd/lanes/types.h>

/* Memory goes through these, since the loads of typed lanes assume that type's alignment. */
typedef float32x4_t UNALIGNED any_float_part;
typedef uint32x4_t UNALIGNED any_word_part;
typedef uint16x4_t UNALIGNED any_u16x4;

#define as_signed vreinterpretq_s32_u32
#define as_unsigned vreinterpretq_u32_s32

#define part_f_splat vdupq_n_f32
#define part_f_load(from) (*(const any_float_part *)(from))
#define part_f_store(to, x) (*(any_float_part *)(to) = (x))
#define part_f_add vaddq_f32
#define part_f_sub vsubq_f32
#define part_f_mul vmulq_f32
#define part_f_div vdivq_f32
#define part_f_min vminq_f32
#define part_f_max vmaxq_f32
#define part_f_fma(a, b, c) vfmaq_f32(c, a, b)
#define part_f_sqrt vsqrtq_f32
#define part_f_bits vreinterpretq_u32_f32
#define part_f_round(x) as_unsigned(vcvtnq_s32_f32(x))
#define part_f_load_half(from) vcvt_f32_f16(vreinterpret_f16_u16(*(const any_u16x4 *)(from)))
#define part_f_store_half(to, x) (*(any_u16x4 *)(to) = vreinterpret_u16_f16(vcvt_f16_f32(x)))

#define part_w_splat vdupq_n_u32
#define part_w_load(from) (*(const any_word_part *)(from))
#define part_w_load16(from) vmovl_u16(*(const any_u16x4 *)(from))
#define part_w_load8(from) vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(*(const any_u32 *)(from)))))
#define part_w_store(to, x) (*(any_word_part *)(to) = (x))
#define part_w_add vaddq_u32
#define part_w_sub vsubq_u32
#define part_w_mul vmulq_u32
#define part_w_and vandq_u32
#define part_w_or vorrq_u32
#define part_w_xor veorq_u32
#define part_w_min(a, b) as_unsigned(vminq_s32(as_signed(a), as_signed(b)))
#define part_w_max(a, b) as_unsigned(vmaxq_s32(as_signed(a), as_signed(b)))
#define part_w_above(a, b) vcgtq_s32(as_signed(a), as_signed(b))
#define part_w_left(x, bits) ((x) << (bits))
#define part_w_right(x, bits) ((x) >> (bits))
#define part_w_right_by(x, bits) ((x) >> (bits))
#define part_w_as_floats vreinterpretq_f32_u32
#define part_w_to_floats(x) vcvtq_f32_s32(as_signed(x))
#define part_w_last(x) vdupq_laneq_u32(x, 3)
#define part_w_after(before, x) vextq_u32(before, x, 3)
#define part_w_sum vaddvq_u32
#define part_w_largest(x) ((uint32_t)vmaxvq_s32(as_signed(x)))

INLINE unsigned part_w_chosen(uint32x4_t mask)
{
    return vaddvq_u32(mask >> 31 << (uint32x4_t){0, 1, 2, 3});
}

INLINE float32x4_t part_butterfly(float32x4_t x, unsigned distance)
{
    if (distance == 1)
        return vfmaq_f32(vrev64q_f32(x), x, (float32x4_t){1, -1, 1, -1});
    return vfmaq_f32(vextq_f32(x, x, 2), x, (float32x4_t){1, 1, -1, -1});
}

INLINE float32x4_t part_flip(float32x4_t x, uint32_t bits)
{
    uint32x4_t signs = part_w_splat(bits) >> (uint32x4_t){0, 1, 2, 3} << 31;
    return part_w_as_floats(part_f_bits(x) ^ signs);
}

INLINE float part_f_sum(float32x4_t x)
{
    return vpadds_f32(vadd_f32(vget_low_f32(x), vget_high_f32(x)));
}

INLINE uint32x4_t part_w_scan(uint32x4_t x)
{
    x = part_w_add(x, vextq_u32(part_w_splat(0), x, 3));
    return part_w_add(x, vextq_u32(part_w_splat(0), x, 2));
}

#include <hvd/lanes/registers.h>

INLINE uint32_t f_signs(floats x)
{
    words bits;
    EACH_PART (p)
        bits.part[p] = part_f_bits(x.part[p]);
    return w_ballot(bits);
}

/* The low 16 bits of two parts. */
INLINE uint16x8_t narrow_pair(const uint32x4_t *parts)
{
    return vuzp1q_u16(vreinterpretq_u16_u32(parts[0]), vreinterpretq_u16_u32(parts[1]));
}

/* The low 8 bits of four. */
INLINE uint8x16_t narrow_four(const uint32x4_t *parts)
{
    return vuzp1q_u8(vreinterpretq_u8_u16(narrow_pair(parts)),
                     vreinterpretq_u8_u16(narrow_pair(parts + 2)));
}

INLINE void w_store16(void *to, words x)
{
    UNROLLED
    for (size_t p = 0; p < PARTS; p += 2)
        vst1q_u8((uint8_t *)to + 8 * p, vreinterpretq_u8_u16(narrow_pair(x.part + p)));
}

INLINE void w_store8(void *to, words x)
{
    vst1q_u8(to, narrow_four(x.part));
    vst1q_u8((uint8_t *)to + 16, narrow_four(x.part + 4));
}

INLINE void w_store4(void *to, words x)
{
    vst1q_u8(to, vsliq_n_u8(narrow_four(x.part), narrow_four(x.part + 4), 4));
}

#endif
