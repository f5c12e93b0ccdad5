/* The inputs that several groups of cases use. */
#include "tests/mpi/trial.h"

const char *const sample_codecs[] = {"none",
                                     "lossless",
                                     "abs:1e-3",
                                     "abs:1e-30",
                                     "rel:1e-4",
                                     "fp32",
                                     "q-trellis:3",
                                     "bf16",
                                     "fp16",
                                     "q1",
                                     "q2",
                                     "q2.7",
                                     "q4",
                                     "q8",
                                     "q:nmse=1e-3",
                                     "onebit",
                                     "tbq:0.1",
                                     "terngrad",
                                     "minmax:1,stochastic=1",
                                     "minmax:5",
                                     "minmax:2,stochastic=1",
                                     "dithering:15",
                                     "dithering:6,levels=natural",
                                     "topk:0.05",
                                     "topk:0.3,merge=union",
                                     "graddrop:0.1",
                                     "dgc:0.1",
                                     "randomk:0.2",
                                     "qsgd-mn:6",
                                     "qsgd-mn-ts:3/8",
                                     "grandk-mn:200",
                                     "grandk-mn-ts:200",
                                     "powersgd:2"};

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
