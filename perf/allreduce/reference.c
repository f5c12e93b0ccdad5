#include "reference.h"

#include "../common/types.h"

#include <math.h>
#include <string.h>

static void combine_floats(hvd_op op, const double *values, size_t count, double *totals)
{
    if (op == HVD_MIN || op == HVD_MAX)
        for (size_t i = 0; i < count; i++)
            totals[i] = (values[i] < totals[i]) == (op == HVD_MIN) ? values[i] : totals[i];
    else if (op == HVD_PRODUCT)
        for (size_t i = 0; i < count; i++)
            totals[i] *= values[i];
    else
        for (size_t i = 0; i < count; i++)
            totals[i] += values[i];
}

void reference_floats(const data *source, size_t first, size_t count, float_reference *out)
{
    static chunk elements;
    static double values[CHUNK], magnitudes[CHUNK], energies[CHUNK];
    memset(magnitudes, 0, sizeof magnitudes);
    memset(energies, 0, sizeof energies);
    for (int rank = 0; rank < source->ranks; rank++) {
        data_chunk(source, rank, first, count, &elements);
        widen(source->type, &elements, count, values);
        if (rank == 0)
            memcpy(out->values, values, count * sizeof *values);
        else
            combine_floats(source->op, values, count, out->values);
        for (size_t i = 0; i < count; i++) {
            magnitudes[i] += fabs(values[i]);
            energies[i] += values[i] * values[i];
        }
    }

    /* Each rank adds one rounding in the accumulator, which for 16-bit floats is float32, and the
     * result is rounded once more to its type. Min and max round nothing. */
    const element_type *type = &types[source->type];
    double drift = source->ranks * fmin(type->epsilon, types[HVD_FLOAT32].epsilon);
    double scale = source->op == HVD_AVERAGE ? 1.0 / source->ranks : 1;
    bool rounds = source->op != HVD_MIN && source->op != HVD_MAX;
    out->input_energy = 0;
    for (size_t i = 0; i < count; i++) {
        out->values[i] *= scale;
        out->input_energy += energies[i] * scale * scale;
        double result = fabs(out->values[i]);
        double largest_partial = source->op == HVD_PRODUCT ? result : magnitudes[i] * scale;
        out->rounding[i] =
            rounds ? drift * largest_partial + type->epsilon * result + type->smallest : 0;
    }
}

/* Holds a sum of 64-bit integers over any number of ranks. */
__extension__ typedef __int128 wide;

static wide load_integer(const element_type *type, const unsigned char *element)
{
    uint64_t word = 0;
    memcpy(&word, element, type->size);
    wide span = (wide)1 << 8 * type->size;
    return type->is_signed && word >= span / 2 ? word - span : word;
}

static wide combine_integers(hvd_op op, wide a, wide b)
{
    switch (op) {
    case HVD_MIN: return a < b ? a : b;
    case HVD_MAX: return a > b ? a : b;
    case HVD_PRODUCT: return (uint64_t)((uint64_t)a * (uint64_t)b);
    default: return a + b;
    }
}

void reference_integers(const data *source, size_t first, size_t count, chunk *out)
{
    static chunk elements;
    static wide totals[CHUNK];
    const element_type *type = &types[source->type];
    for (int rank = 0; rank < source->ranks; rank++) {
        data_chunk(source, rank, first, count, &elements);
        for (size_t i = 0; i < count; i++) {
            wide value = load_integer(type, elements.bytes + i * type->size);
            totals[i] = rank == 0 ? value : combine_integers(source->op, totals[i], value);
        }
    }
    for (size_t i = 0; i < count; i++) {
        wide total = source->op == HVD_AVERAGE ? totals[i] / source->ranks : totals[i];
        uint64_t word = source->type == HVD_BOOL ? total != 0 : (uint64_t)total;
        memcpy(out->bytes + i * type->size, &word, type->size);
    }
}
