/* bf16: each value rounded to bfloat16. */
#define SIXTEEN_BIT_TYPE HVD_BFLOAT16
#include "compress/sixteen.h"

enum { PEAK_LOW = -100, PEAK_HIGH = 64 };

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(bf16)

#ifdef TARGET_SCALAR

static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)parameters, (void)blocks;
    return 0x1p-16; /* half of the last of 8 bits, squared */
}

DECLARE_KERNELS(hvd_codec_kernel, bf16);

const hvd_codec codec_bf16 = {
    .name = "bf16",
    .summary = "bfloat16 on the wire, float32 sums",
    .group_bytes = sixteen_group_bytes,
    .limit = limit,
    .group_blocks = SIXTEEN_GROUP_BLOCKS,
    .kernels = KERNELS(bf16),
    .extras = &sixteen_extras,
};

#endif
