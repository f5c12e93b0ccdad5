/* The lane-by-lane operations where a part is a single lane, as in a CUDA thread. */
#ifndef HVD_LANES_SINGLE_H
#define HVD_LANES_SINGLE_H

#include <hvd/lanes/bits.h>

#include <math.h>

typedef float float_part;
typedef uint32_t word_part;

// clang-format off
INLINE float part_f_splat(float x) { return x; }
INLINE float part_f_load(const void *from) { return *(const any_float *)from; }
INLINE void part_f_store(void *to, float x) { *(any_float *)to = x; }
INLINE float part_f_add(float a, float b) { return a + b; }
INLINE float part_f_sub(float a, float b) { return a - b; }
INLINE float part_f_mul(float a, float b) { return a * b; }
INLINE float part_f_div(float a, float b) { return a / b; }
#ifdef __CUDACC__
INLINE float part_f_min(float a, float b) { return fminf(a, b); }
INLINE float part_f_max(float a, float b) { return fmaxf(a, b); }
#else /* where those are calls into libm */
INLINE float part_f_min(float a, float b) { return a < b ? a : b; }
INLINE float part_f_max(float a, float b) { return a > b ? a : b; }
#endif
INLINE float part_f_fma(float a, float b, float c) { return fmaf(a, b, c); }
INLINE float part_f_sqrt(float x) { return sqrtf(x); }
INLINE uint32_t part_f_bits(float x) { return bits_of(x); }
INLINE uint32_t part_f_round(float x) { return bits_of(x + 0x1.8p23F) - bits_of(0x1.8p23F); }
INLINE float part_f_load_half(const void *from) { return float_of_half(*(const any_u16 *)from); }
INLINE void part_f_store_half(void *to, float x) { *(any_u16 *)to = (uint16_t)half_of(x); }

INLINE uint32_t part_w_splat(uint32_t x) { return x; }
/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.UndefReturn): callers mask lanes past an end */
INLINE uint32_t part_w_load(const void *from) { return *(const any_u32 *)from; }
INLINE uint32_t part_w_load16(const void *from) { return *(const any_u16 *)from; }
INLINE uint32_t part_w_load8(const void *from) { return *(const uint8_t *)from; }
INLINE void part_w_store(void *to, uint32_t x) { *(any_u32 *)to = x; }
INLINE uint32_t part_w_add(uint32_t a, uint32_t b) { return a + b; }
INLINE uint32_t part_w_sub(uint32_t a, uint32_t b) { return a - b; }
INLINE uint32_t part_w_mul(uint32_t a, uint32_t b) { return a * b; }
INLINE uint32_t part_w_and(uint32_t a, uint32_t b) { return a & b; }
INLINE uint32_t part_w_or(uint32_t a, uint32_t b) { return a | b; }
INLINE uint32_t part_w_xor(uint32_t a, uint32_t b) { return a ^ b; }
INLINE uint32_t part_w_min(uint32_t a, uint32_t b) { return (int32_t)a < (int32_t)b ? a : b; }
INLINE uint32_t part_w_max(uint32_t a, uint32_t b) { return (int32_t)a > (int32_t)b ? a : b; }
INLINE uint32_t part_w_above(uint32_t a, uint32_t b) { return (int32_t)a > (int32_t)b ? ~0U : 0U; }
INLINE uint32_t part_w_left(uint32_t x, unsigned bits) { return x << bits; }
INLINE uint32_t part_w_right(uint32_t x, unsigned bits) { return x >> bits; }
INLINE uint32_t part_w_right_by(uint32_t x, uint32_t bits) { return x >> bits; }
INLINE float part_w_as_floats(uint32_t x) { return float_of(x); }
INLINE float part_w_to_floats(uint32_t x) { return (float)(int32_t)x; }
INLINE unsigned part_w_chosen(uint32_t mask) { return mask >> 31; }
INLINE unsigned part_lowest(unsigned chosen) { (void)chosen; return 0; }
// clang-format on

#endif
