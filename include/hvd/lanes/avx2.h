/* The lanes as four AVX2 registers. Needs FMA and F16C too. */
#ifndef HVD_LANES_AVX2_H
#define HVD_LANES_AVX2_H

#include <hvd/lanes/bits.h>

#include <immintrin.h>

enum { PARTS = 4, PART_LANES = 8 };

typedef __m256 float_part;
typedef __m256i word_part;

#include <hvd/lanes/types.h>

#define part_f_splat _mm256_set1_ps
#define part_f_load(from) _mm256_loadu_ps((const void *)(from))
#define part_f_store(to, x) _mm256_storeu_ps((void *)(to), x)
#define part_f_add _mm256_add_ps
#define part_f_sub _mm256_sub_ps
#define part_f_mul _mm256_mul_ps
#define part_f_div _mm256_div_ps
#define part_f_min _mm256_min_ps
#define part_f_max _mm256_max_ps
#define part_f_fma _mm256_fmadd_ps
#define part_f_sqrt _mm256_sqrt_ps
#define part_f_bits _mm256_castps_si256
#define part_f_round _mm256_cvtps_epi32
#define part_f_load_half(from) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from)))
#define part_f_store_half(to, x) \
    _mm_storeu_si128((void *)(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT))

#define part_w_splat(x) _mm256_set1_epi32((int)(x))
#define part_w_load(from) _mm256_loadu_si256((const void *)(from))
#define part_w_load16(from) _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(from)))
#define part_w_load8(from) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(from)))
#define part_w_store(to, x) _mm256_storeu_si256((void *)(to), x)
#define part_w_add _mm256_add_epi32
#define part_w_sub _mm256_sub_epi32
#define part_w_mul _mm256_mullo_epi32
#define part_w_and _mm256_and_si256
#define part_w_or _mm256_or_si256
#define part_w_xor _mm256_xor_si256
#define part_w_min _mm256_min_epi32
#define part_w_max _mm256_max_epi32
#define part_w_above _mm256_cmpgt_epi32
#define part_w_right_by _mm256_srlv_epi32
#define part_w_as_floats _mm256_castsi256_ps
#define part_w_to_floats _mm256_cvtepi32_ps
#define part_w_chosen(mask) ((unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(mask)))
#define part_w_last(x) _mm256_permutevar8x32_epi32(x, part_w_splat(7))

/* A shift by a register count is fastest in its lane-by-lane form. */
INLINE __m256i part_w_left(__m256i x, unsigned bits)
{
    return __builtin_constant_p(bits) ? (bits ? _mm256_slli_epi32(x, (int)bits) : x)
                                      : _mm256_sllv_epi32(x, part_w_splat(bits));
}

INLINE __m256i part_w_right(__m256i x, unsigned bits)
{
    return __builtin_constant_p(bits) ? (bits ? _mm256_srli_epi32(x, (int)bits) : x)
                                      : _mm256_srlv_epi32(x, part_w_splat(bits));
}

INLINE __m256 part_butterfly(__m256 x, unsigned distance)
{
    switch (distance) {
    case 1:
        return part_f_fma(x, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1),
                          _mm256_permute_ps(x, 0xb1));
    case 2:
        return part_f_fma(x, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1),
                          _mm256_permute_ps(x, 0x4e));
    default:
        return part_f_fma(x, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1),
                          _mm256_permute2f128_ps(x, x, 1));
    }
}

/* A table of every byte's signs leaves one vector instruction a part, where shifts take three. */
#define SIGN(n, i) ((uint32_t)(n) >> (i) << 31)
#define SIGNS_1(n)                                                                          \
    {                                                                                       \
        SIGN(n, 0), SIGN(n, 1), SIGN(n, 2), SIGN(n, 3), SIGN(n, 4), SIGN(n, 5), SIGN(n, 6), \
            SIGN(n, 7)                                                                      \
    }
#define SIGNS_4(n) SIGNS_1(n), SIGNS_1((n) + 1), SIGNS_1((n) + 2), SIGNS_1((n) + 3)
#define SIGNS_16(n) SIGNS_4(n), SIGNS_4((n) + 4), SIGNS_4((n) + 8), SIGNS_4((n) + 12)
#define SIGNS_64(n) SIGNS_16(n), SIGNS_16((n) + 16), SIGNS_16((n) + 32), SIGNS_16((n) + 48)

INLINE __m256 part_flip(__m256 x, uint32_t bits)
{
    static const _Alignas(64)
        uint32_t signs[256][PART_LANES] = {SIGNS_64(0), SIGNS_64(64), SIGNS_64(128), SIGNS_64(192)};
    return _mm256_xor_ps(x, part_f_load(signs[bits & 0xff]));
}

INLINE float part_f_sum(__m256 x)
{
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

INLINE uint32_t part_w_sum(__m256i x)
{
    x = part_w_add(x, _mm256_permute2x128_si256(x, x, 1));
    x = part_w_add(x, _mm256_shuffle_epi32(x, 0x4e));
    return (uint32_t)_mm256_cvtsi256_si32(part_w_add(x, _mm256_shuffle_epi32(x, 0xb1)));
}

INLINE uint32_t part_w_largest(__m256i x)
{
    x = part_w_max(x, _mm256_permute2x128_si256(x, x, 1));
    x = part_w_max(x, _mm256_shuffle_epi32(x, 0x4e));
    return (uint32_t)_mm256_cvtsi256_si32(part_w_max(x, _mm256_shuffle_epi32(x, 0xb1)));
}

INLINE __m256i part_w_scan(__m256i x)
{
    x = part_w_add(x, _mm256_slli_si256(x, 4));
    x = part_w_add(x, _mm256_slli_si256(x, 8));
    __m256i ends = _mm256_shuffle_epi32(x, 0xff);
    return part_w_add(x, _mm256_permute2x128_si256(ends, ends, 0x08));
}

INLINE __m256i part_w_after(__m256i before, __m256i x)
{
    return _mm256_permutevar8x32_epi32(_mm256_blend_epi32(x, before, 0x80),
                                       _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
}

#include <hvd/lanes/registers.h>

/* Packing with saturation keeps a word's sign. */
INLINE uint32_t f_signs(floats x)
{
    __m256i low = _mm256_packs_epi32(part_f_bits(x.part[0]), part_f_bits(x.part[1]));
    __m256i high = _mm256_packs_epi32(part_f_bits(x.part[2]), part_f_bits(x.part[3]));
    return (uint32_t)_mm256_movemask_epi8(_mm256_permutevar8x32_epi32(
        _mm256_packs_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

/* The low 16 bits of two parts, in the order that the packing instruction leaves them. */
INLINE __m256i pack_pair(__m256i a, __m256i b, uint32_t mask)
{
    return _mm256_packus_epi32(part_w_and(a, part_w_splat(mask)),
                               part_w_and(b, part_w_splat(mask)));
}

INLINE __m256i pack_bytes(words x, uint32_t mask)
{
    __m256i bytes = _mm256_packus_epi16(pack_pair(x.part[0], x.part[1], mask),
                                        pack_pair(x.part[2], x.part[3], mask));
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE void w_store16(void *to, words x)
{
    part_w_store(to, _mm256_permute4x64_epi64(pack_pair(x.part[0], x.part[1], 0xffff), 0xd8));
    part_w_store((char *)to + 32,
                 _mm256_permute4x64_epi64(pack_pair(x.part[2], x.part[3], 0xffff), 0xd8));
}

INLINE void w_store8(void *to, words x)
{
    part_w_store(to, pack_bytes(x, 0xff));
}

INLINE void w_store4(void *to, words x)
{
    __m256i bytes = pack_bytes(x, 15);
    __m128i high = _mm_slli_epi16(_mm256_extracti128_si256(bytes, 1), 4);
    _mm_storeu_si128(to, _mm_or_si128(_mm256_castsi256_si128(bytes), high));
}

#endif
