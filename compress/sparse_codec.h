/* The rounds of a sparse codec, whose source first defines
 *
 *   selector selector_for(const codec_call *)
 */
#ifndef COMPRESS_SPARSE_CODEC_H
#define COMPRESS_SPARSE_CODEC_H

#include "compress/sparse.h"

static codec_memory memory(const codec_call *call)
{
    return sparse_memory(call, selector_for(call));
}

static bool next_round(const codec_call *call, int index, codec_round *out)
{
    return sparse_round(call, selector_for(call), index, out);
}

static const codec_rounds rounds = {
    .memory = memory, .declines = sparse_declines, .round = next_round, .preload = sparse_preload};

DECLARE_KERNELS(hvd_codec_kernel, sparse);

#endif
