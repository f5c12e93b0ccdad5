#include "compress/kernel.h"

const char *lane_set_name(lane_set set)
{
    static const char *const names[LANE_SETS] = {"scalar", "avx2", "cuda"};
    return names[set];
}

bool lane_set_runs_here(lane_set set)
{
#ifdef __x86_64__
    /* Every CPU with both of these has F16C too. */
    if (set == LANES_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    return set == LANES_SCALAR;
}

lane_set lane_set_best(void)
{
    return lane_set_runs_here(LANES_AVX2) ? LANES_AVX2 : LANES_SCALAR;
}

const char *element_name(element kind)
{
    static const char *const names[] = {"float32", "float64", "float16", "bfloat16", "int8",
                                        "int16",   "int32",   "int64",   "uint8",    "uint16",
                                        "uint32",  "uint64",  "bool",    "int128"};
    return names[kind];
}
