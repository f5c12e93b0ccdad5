/* dgc:F: deep gradient compression. It is topk with momentum ahead of the residual, and what it
 * sends it clears in both. */
#include "compress/sparse.h"

#include <hvd/lanes/target.h>

#ifdef TARGET_SCALAR

enum { WARM_UP = SPARSE_PARAMETERS };
enum { STAGES = 4 }; /* of the warm-up: the first sends a quarter, and each a quarter of the last */

static selector selector_for(const codec_call *call)
{
    double share = call->parameters.value[SPARSE_SHARE];
    uint64_t calls = (uint64_t)call->parameters.value[WARM_UP];
    if (call->use < calls) {
        uint64_t stage = call->use * STAGES / calls;
        double early = 0.25 / (1 << 2 * stage);
        share = early > share ? early : share;
    }
    return (selector){.share = share, .masks_momentum = true};
}

#include "compress/sparse_codec.h"

static const codec_extras extras = {.rounds = &rounds, .varies = true, .own_momentum = 0.9};

const hvd_codec codec_dgc = {
    .name = "dgc",
    .summary = "topk on accumulated momentum, which is cleared where it is sent",
    .parameters = {SHARE_PARAMETER(0.001, false),
                   MERGE_PARAMETER,
                   {.key = "warmup",
                    .help = "calls over which the share falls from 1/4 to its own",
                    .kind = HVD_WHOLE_NUMBER,
                    .most = 1e9}},
    .feedback = true,
    .group_bytes = sparse_group_bytes,
    .group_blocks = SPARSE_GROUP_BLOCKS,
    .kernels = KERNELS(sparse),
    .extras = &extras,
};

#endif
