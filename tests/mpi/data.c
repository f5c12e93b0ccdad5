/* The inputs that several groups of cases use. */
#include "tests/mpi/trial.h"

/* Bell-shaped, within +-2. */
static double bell(uint64_t bits)
{
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    /* Dividing by an odd number fills a float64's mantissa. */
    return (double)sum / 0xffff - 2;
}

long double typical(const trial *t, int rank, size_t index)
{
    uint64_t common = mix(t->seed, index), own = mix(common, (uint64_t)rank);
    if (t->type == HVD_BOOL) /* often unanimous, or "and" and "or" would be constant */
        return (long double)((common & 2 ? common : own) & 1);
    if (!is_float(t->type))
        return (long double)own;
    if (t->op == HVD_PRODUCT)
        return (own & 1 ? 1 : -1) * (1 + bell(own) / 4);
    return bell(own) / (1 << mix(~t->seed, index / HVD_BLOCK) % 8);
}

long double constant(const trial *t, int rank, size_t index)
{
    (void)rank, (void)index;
    return t->parameter;
}
