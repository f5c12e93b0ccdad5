/* topk:F: the fraction F of each slice with the largest magnitudes. */
#include "compress/sparse.h"

#include <hvd/lanes/target.h>

#ifdef TARGET_SCALAR

static selector selector_for(const codec_call *call)
{
    return (selector){.share = call->parameters.value[SPARSE_SHARE]};
}

#include "compress/sparse_codec.h"

static const codec_extras extras = {.rounds = &rounds, .varies = true};

const hvd_codec codec_topk = {
    .name = "topk",
    .summary = "the largest values, with their places",
    .parameters = {SHARE_PARAMETER(0.01, true), MERGE_PARAMETER},
    .feedback = true,
    .group_bytes = sparse_group_bytes,
    .group_blocks = SPARSE_GROUP_BLOCKS,
    .kernels = KERNELS(sparse),
    .extras = &extras,
};

#endif
