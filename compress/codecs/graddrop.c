/* graddrop:F: the values that reach a threshold, which the fraction F of a sample does. */
#include "compress/sparse.h"

#include <hvd/lanes/target.h>

#ifdef TARGET_SCALAR

static selector selector_for(const codec_call *call)
{
    return (selector){.share = call->parameters.value[SPARSE_SHARE], .estimates = true};
}

#include "compress/sparse_codec.h"

static const codec_extras extras = {.rounds = &rounds, .varies = true};

const hvd_codec codec_graddrop = {
    .name = "graddrop",
    .summary = "the values above a threshold that is estimated from a sample",
    .parameters = {SHARE_PARAMETER(0.001, false), MERGE_PARAMETER},
    .feedback = true,
    .group_bytes = sparse_group_bytes,
    .group_blocks = SPARSE_GROUP_BLOCKS,
    .kernels = KERNELS(sparse),
    .extras = &extras,
};

#endif
