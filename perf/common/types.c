#include "types.h"

#include "fail.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const element_type types[TYPE_COUNT] = {
    [HVD_FLOAT32] = {"float", "float32", 4, true, true, FLT_EPSILON, FLT_TRUE_MIN, FLT_MAX},
    [HVD_FLOAT64] = {"double", "float64", 8, true, true, DBL_EPSILON, DBL_TRUE_MIN, DBL_MAX},
    [HVD_FLOAT16] = {"half", "float16", 2, true, true, 0x1p-10, 0x1p-24, 65504},
    [HVD_BFLOAT16] = {"bfloat16", "bf16", 2, true, true, 0x1p-7, 0x1p-133, 0x1.fep127},
    [HVD_INT8] = {.name = "int8", .size = 1, .is_signed = true},
    [HVD_INT16] = {.name = "int16", .size = 2, .is_signed = true},
    [HVD_INT32] = {.name = "int32", .size = 4, .is_signed = true},
    [HVD_INT64] = {.name = "int64", .size = 8, .is_signed = true},
    [HVD_UINT8] = {.name = "uint8", .size = 1},
    [HVD_UINT16] = {.name = "uint16", .size = 2},
    [HVD_UINT32] = {.name = "uint32", .size = 4},
    [HVD_UINT64] = {.name = "uint64", .size = 8},
    [HVD_BOOL] = {.name = "bool", .size = 1},
};

const char *const op_names[OP_COUNT] = {[HVD_SUM] = "sum",
                                        [HVD_AVERAGE] = "avg",
                                        [HVD_MIN] = "min",
                                        [HVD_MAX] = "max",
                                        [HVD_PRODUCT] = "prod"};

static bool names_type(const char *name, int type)
{
    return strcasecmp(name, types[type].name) == 0 ||
           (types[type].alias && strcasecmp(name, types[type].alias) == 0);
}

static bool names_op(const char *name, int op)
{
    return strcasecmp(name, op_names[op]) == 0;
}

static void parse_set(const flag *self, const char *text, int members,
                      bool (*names)(const char *, int), const char *choices)
{
    list given = {0};
    list_append(&given, text);
    unsigned set = 0;
    for (int i = 0; i < given.count; i++) {
        unsigned named = 0;
        for (int member = 0; member < members; member++)
            if (strcasecmp(given.items[i], "all") == 0 || names(given.items[i], member))
                named |= 1U << member;
        if (!named)
            fail("--%s takes %s or all, not '%s'", self->name, choices, given.items[i]);
        set |= named;
    }
    *(unsigned *)self->target = set;
}

void parse_types(const flag *self, const char *text)
{
    parse_set(self, text, TYPE_COUNT, names_type,
              "float, double, half, bfloat16, int8 to int64, uint8 to uint64, bool");
}

void parse_ops(const flag *self, const char *text)
{
    parse_set(self, text, OP_COUNT, names_op, "sum, avg, min, max, prod");
}

typedef union single {
    float value;
    uint32_t bits;
} single;

/* The difference between float32's and float16's exponent biases, in float32's exponent field. */
#define REBIAS ((127U - 15U) << 23)

static uint16_t to_half(float value)
{
    single magnitude = {fabsf(value)};
    uint32_t bits = magnitude.value < 0x1p-14F ? (uint32_t)lrintf(magnitude.value * 0x1p24F)
                                               : (magnitude.bits - REBIAS + 0x1000) >> 13;
    return (uint16_t)(bits | ((single){value}.bits >> 16 & 0x8000));
}

static float from_half(uint16_t half)
{
    uint32_t bits = half & 0x7fffU;
    single made = {.bits = (bits << 13) + (bits >= 0x7c00 ? 2 * REBIAS : REBIAS)};
    if (bits < 0x400)
        made.value = (float)bits * 0x1p-24F;
    made.bits |= (half & 0x8000U) << 16;
    return made.value;
}

void narrow(hvd_type type, const double *values, size_t count, void *elements)
{
    uint16_t *shorts = elements;
    if (type == HVD_FLOAT32)
        for (size_t i = 0; i < count; i++)
            ((float *)elements)[i] = (float)values[i];
    else if (type == HVD_FLOAT16)
        for (size_t i = 0; i < count; i++)
            shorts[i] = to_half((float)values[i]);
    else if (type == HVD_BFLOAT16)
        for (size_t i = 0; i < count; i++)
            shorts[i] = (uint16_t)(((single){(float)values[i]}.bits + 0x8000) >> 16);
    else
        memcpy(elements, values, count * sizeof *values);
}

void widen(hvd_type type, const void *elements, size_t count, double *values)
{
    const uint16_t *shorts = elements;
    if (type == HVD_FLOAT32)
        for (size_t i = 0; i < count; i++)
            values[i] = ((const float *)elements)[i];
    else if (type == HVD_FLOAT16)
        for (size_t i = 0; i < count; i++)
            values[i] = from_half(shorts[i]);
    else if (type == HVD_BFLOAT16)
        for (size_t i = 0; i < count; i++)
            values[i] = (single){.bits = (uint32_t)shorts[i] << 16}.value;
    else
        memcpy(values, elements, count * sizeof *values);
}
