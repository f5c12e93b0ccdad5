#include "tests/mpi/values.h"

#include <float.h>
#include <math.h>
#include <string.h>

const type_facts types[TYPES] = {
    [HVD_FLOAT32] = {"float32", 4, 0x1p-24, 0x1p-149, FLT_MAX},
    [HVD_FLOAT64] = {"float64", 8, 0x1p-53, 0x1p-1074, DBL_MAX},
    [HVD_FLOAT16] = {"float16", 2, 0x1p-11, 0x1p-24, 65504},
    [HVD_BFLOAT16] = {"bfloat16", 2, 0x1p-8, 0x1p-133, 0x1.fep127},
    [HVD_INT8] = {.name = "int8", .size = 1},
    [HVD_INT16] = {.name = "int16", .size = 2},
    [HVD_INT32] = {.name = "int32", .size = 4},
    [HVD_INT64] = {.name = "int64", .size = 8},
    [HVD_UINT8] = {.name = "uint8", .size = 1},
    [HVD_UINT16] = {.name = "uint16", .size = 2},
    [HVD_UINT32] = {.name = "uint32", .size = 4},
    [HVD_UINT64] = {.name = "uint64", .size = 8},
    [HVD_BOOL] = {.name = "bool", .size = 1},
};

/* An element is the first bytes of this, on a little-endian machine. */
typedef union cell {
    uint64_t u64;
    uint32_t u32;
    int64_t i64;
    int32_t i32;
    int16_t i16;
    int8_t i8;
    double f64;
    float f32;
} cell;

/* Scaled by 2^-112, a float's bits line up with a float16's, denormals too. */
static uint64_t float16_bits(float value)
{
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (!(fabsf(value) < 65536))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    return sign | (cell){.f32 = fabsf(value) * 0x1p-112F}.u32 >> 13;
}

static float float16_value(uint32_t bits)
{
    uint32_t rest = bits & 0x7fff;
    float size = (cell){.u32 = rest << 13}.f32 * 0x1p112F;
    if (rest >= 0x7c00)
        size = rest == 0x7c00 ? INFINITY : NAN;
    return bits & 0x8000 ? -size : size;
}

static cell pack(hvd_type type, long double value)
{
    switch (type) {
    case HVD_FLOAT32: return (cell){.u64 = (cell){.f32 = (float)value}.u32};
    case HVD_FLOAT64: return (cell){.f64 = (double)value};
    case HVD_FLOAT16: return (cell){.u64 = float16_bits((float)value)};
    case HVD_BFLOAT16: return (cell){.u64 = (cell){.f32 = (float)value}.u32 >> 16};
    case HVD_BOOL: return (cell){.u64 = value != 0};
    default: return (cell){.u64 = value_bits(value) & UINT64_MAX >> (64 - 8 * types[type].size)};
    }
}

static long double unpack(hvd_type type, cell packed)
{
    switch (type) {
    case HVD_FLOAT32: return packed.f32;
    case HVD_FLOAT64: return packed.f64;
    case HVD_FLOAT16: return float16_value(packed.u32);
    case HVD_BFLOAT16: return (cell){.u32 = packed.u32 << 16}.f32;
    case HVD_INT8: return packed.i8;
    case HVD_INT16: return packed.i16;
    case HVD_INT32: return packed.i32;
    case HVD_INT64: return (long double)packed.i64;
    default: return (long double)packed.u64;
    }
}

void value_store(hvd_type type, void *array, size_t index, long double value)
{
    cell packed = pack(type, value);
    memcpy((char *)array + index * types[type].size, &packed, types[type].size);
}

long double value_load(hvd_type type, const void *array, size_t index)
{
    cell packed = {0};
    memcpy(&packed, (const char *)array + index * types[type].size, types[type].size);
    return unpack(type, packed);
}

long double value_kept(hvd_type type, long double value)
{
    return unpack(type, pack(type, value));
}
