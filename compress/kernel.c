/* The names of lane sets and elements, and which sets this CPU runs. */
#include "compress/kernel.h"

const char *lane_set_name(lane_set set)
{
    static const char *const names[LANE_SETS] = {"scalar", "avx2", "avx512", "neon", "cuda"};
    return names[set];
}

bool lane_set_runs_here(lane_set set)
{
    if (!exact_kernels[set])
        return false;
#if defined(__x86_64__)
    /* Every CPU with both of these has F16C too. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (set == LANES_AVX2)
        return avx2;
    if (set == LANES_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    if (set == LANES_NEON)
        return true;
#endif
    return set == LANES_SCALAR;
}

lane_set lane_set_best(void)
{
    lane_set best = LANES_SCALAR;
    EACH_HOST_LANE_SET (set)
        best = set;
    return best;
}

const char *element_name(element kind)
{
    static const char *const names[] = {"float32", "float64", "float16", "bfloat16", "int8",
                                        "int16",   "int32",   "int64",   "uint8",    "uint16",
                                        "uint32",  "uint64",  "bool",    "int128"};
    return names[kind];
}
