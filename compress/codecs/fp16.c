/* fp16: each value rounded to float16, with every group scaled to the top of that type's range. */
#define SIXTEEN_BIT_TYPE HVD_FLOAT16
#include "compress/sixteen.h"

enum { PEAK_LOW = 14, PEAK_HIGH = 14 };

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(fp16)

#ifdef TARGET_SCALAR

static double limit(const hvd_parameters *parameters, size_t blocks)
{
    (void)parameters, (void)blocks;
    return 0x1p-22; /* half of the last of 11 bits, squared */
}

DECLARE_KERNELS(hvd_codec_kernel, fp16);

const hvd_codec codec_fp16 = {
    .name = "fp16",
    .summary = "float16 with a scale for each group, float32 sums",
    .group_bytes = sixteen_group_bytes,
    .limit = limit,
    .group_blocks = SIXTEEN_GROUP_BLOCKS,
    .kernels = KERNELS(fp16),
    .extras = &sixteen_extras,
};

#endif
