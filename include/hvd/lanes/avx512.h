/* The lanes as two AVX-512 registers. Needs its DQ instructions too. */
#ifndef HVD_LANES_AVX512_H
#define HVD_LANES_AVX512_H

#include <hvd/lanes/bits.h>

#include <immintrin.h>

enum { PARTS = 2, PART_LANES = 16 };

typedef __m512 float_part;
typedef __m512i word_part;

#include <hvd/lanes/types.h>

#define part_f_splat _mm512_set1_ps
#define part_f_load _mm512_loadu_ps
#define part_f_store _mm512_storeu_ps
#define part_f_add _mm512_add_ps
#define part_f_sub _mm512_sub_ps
#define part_f_mul _mm512_mul_ps
#define part_f_div _mm512_div_ps
#define part_f_min _mm512_min_ps
#define part_f_max _mm512_max_ps
#define part_f_fma _mm512_fmadd_ps
#define part_f_sqrt _mm512_sqrt_ps
#define part_f_bits _mm512_castps_si512
#define part_f_round _mm512_cvtps_epi32
#define part_f_load_half(from) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from)))
#define part_f_store_half(to, x) \
    _mm256_storeu_si256((void *)(to), _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))

#define part_w_splat(x) _mm512_set1_epi32((int)(x))
#define part_w_load _mm512_loadu_si512
#define part_w_load16(from) _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(from)))
#define part_w_load8(from) _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(from)))
#define part_w_store _mm512_storeu_si512
#define part_w_add _mm512_add_epi32
#define part_w_sub _mm512_sub_epi32
#define part_w_mul _mm512_mullo_epi32
#define part_w_and _mm512_and_si512
#define part_w_or _mm512_or_si512
#define part_w_xor _mm512_xor_si512
#define part_w_min _mm512_min_epi32
#define part_w_max _mm512_max_epi32
#define part_w_above(a, b) _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(a, b))
#define part_w_right_by _mm512_srlv_epi32
#define part_w_as_floats _mm512_castsi512_ps
#define part_w_to_floats _mm512_cvtepi32_ps
#define part_w_chosen(mask) ((unsigned)_mm512_movepi32_mask(mask))
#define part_w_last(x) _mm512_permutexvar_epi32(part_w_splat(15), x)
#define part_w_after(before, x) _mm512_alignr_epi32(x, before, 15)
#define part_w_largest(x) ((uint32_t)_mm512_reduce_max_epi32(x))

INLINE __m512i part_w_left(__m512i x, unsigned bits)
{
    return __builtin_constant_p(bits) && bits == 0 ? x : _mm512_sllv_epi32(x, part_w_splat(bits));
}

INLINE __m512i part_w_right(__m512i x, unsigned bits)
{
    return __builtin_constant_p(bits) && bits == 0 ? x : _mm512_srlv_epi32(x, part_w_splat(bits));
}

/* The lanes that are `distance` from each. */
INLINE __m512 partners(__m512 x, unsigned distance)
{
    switch (distance) {
    case 1: return _mm512_permute_ps(x, 0xb1);
    case 2: return _mm512_permute_ps(x, 0x4e);
    case 4: return _mm512_shuffle_f32x4(x, x, 0xb1);
    default: return _mm512_shuffle_f32x4(x, x, 0x4e);
    }
}

INLINE __m512 part_butterfly(__m512 x, unsigned distance)
{
#define SIGNS(i) (i) & distance ? -1.0F : 1.0F, ((i) + 1) & distance ? -1.0F : 1.0F
    __m512 signs = {SIGNS(0), SIGNS(2),  SIGNS(4),  SIGNS(6),
                    SIGNS(8), SIGNS(10), SIGNS(12), SIGNS(14)};
#undef SIGNS
    return part_f_fma(x, signs, partners(x, distance));
}

INLINE __m512 part_flip(__m512 x, uint32_t bits)
{
    return _mm512_mask_xor_ps(x, (__mmask16)bits, x, part_f_splat(-0.0F));
}

INLINE float part_f_sum(__m512 x)
{
    UNROLLED
    for (unsigned stage = 0; stage < 4; stage++)
        x = part_f_add(x, partners(x, 8U >> stage));
    return _mm512_cvtss_f32(x);
}

INLINE __m512i part_w_scan(__m512i x)
{
    __m512i zero = _mm512_setzero_si512();
    x = part_w_add(x, _mm512_alignr_epi32(x, zero, 15));
    x = part_w_add(x, _mm512_alignr_epi32(x, zero, 14));
    x = part_w_add(x, _mm512_alignr_epi32(x, zero, 12));
    return part_w_add(x, _mm512_alignr_epi32(x, zero, 8));
}

/* The compilers' own reduction adds signed integers, which must not wrap. */
INLINE uint32_t part_w_sum(__m512i x)
{
    UNROLLED
    for (unsigned stage = 0; stage < 4; stage++)
        x = part_w_add(x, part_f_bits(partners(part_w_as_floats(x), 8U >> stage)));
    return (uint32_t)_mm_cvtsi128_si32(_mm512_castsi512_si128(x));
}

#include <hvd/lanes/registers.h>

INLINE uint32_t f_signs(floats x)
{
    return w_ballot((words){{part_f_bits(x.part[0]), part_f_bits(x.part[1])}});
}

#define LANES_COMPRESS

INLINE void f_compress(float *to, floats x, uint32_t bits)
{
    part_f_store(to, _mm512_maskz_compress_ps((__mmask16)bits, x.part[0]));
    part_f_store(to + __builtin_popcount(bits & 0xffff),
                 _mm512_maskz_compress_ps((__mmask16)(bits >> 16), x.part[1]));
}

INLINE floats f_expand(const float *from, uint32_t bits)
{
    const float *second = from + __builtin_popcount(bits & 0xffff);
    return (floats){{_mm512_maskz_expand_ps((__mmask16)bits, part_f_load(from)),
                     _mm512_maskz_expand_ps((__mmask16)(bits >> 16), part_f_load(second))}};
}

INLINE void w_store16(void *to, words x)
{
    EACH_PART (p)
        _mm256_storeu_si256((void *)((char *)to + (size_t)2 * first_lane(p)),
                            _mm512_cvtepi32_epi16(x.part[p]));
}

INLINE void w_store8(void *to, words x)
{
    EACH_PART (p)
        _mm_storeu_si128((void *)((char *)to + first_lane(p)), _mm512_cvtepi32_epi8(x.part[p]));
}

INLINE void w_store4(void *to, words x)
{
    __m512i both = part_w_or(part_w_and(x.part[0], part_w_splat(15)), part_w_left(x.part[1], 4));
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8(both));
}

#endif
