/* What the codecs that send the largest values share.
 *
 * Before the coded round, select.c marks the largest values of each slice that a rank drives. In
 * the round, sparse.c adds what arrives to the residual and marks that too, then sends the largest
 * of what is marked. Neither sorts, and only the first reads the whole residual. */
#ifndef COMPRESS_SPARSE_H
#define COMPRESS_SPARSE_H

#include "compress/codec.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { SPARSE_GROUP_BLOCKS = 384, MARK_WORDS = BLOCK / 32 };

/* The first parameters of each such codec. */
enum { SPARSE_SHARE, SPARSE_MERGE, SPARSE_PARAMETERS };
enum { MERGE_SELECT, MERGE_UNION };

#define SHARE_PARAMETER(usual_share, is_required)                                               \
    {                                                                                           \
        .key = "share", .help = "the fraction of the values to send", .least = 1e-9, .most = 1, \
        .usual = (usual_share), .required = (is_required)                                       \
    }
#define MERGE_PARAMETER                                                                  \
    {                                                                                    \
        .key = "merge", .help = "whether a sum is cut back to the share, or kept whole", \
        .kind = HVD_WORD, .words = "select|union"                                        \
    }

/* What some nodes have selected. A merge keeps offered / filled values of a group, so that the
 * groups together keep one share, wherever in the slice its values lie. */
typedef struct offer {
    uint64_t offered; /* values in this group, summed over the nodes */
    double filled;    /* shares of the whole slice: 1 a node, less if it ran out of non-zeros */
} offer;

/* A call's notes on a block of the residual. */
typedef struct block_marks {
    uint32_t word[MARK_WORDS]; /* a bit for each value that may be sent */
    offer held;                /* in a group's first block: of the sum held there; 0 if none */
} block_marks;

EVERYWHERE uint32_t *mark_word(block_marks *marks, size_t index)
{
    return &marks[index / BLOCK].word[index / 32 % MARK_WORDS];
}

EVERYWHERE uint32_t mark_bit(size_t index)
{
    return 1U << index % 32;
}

/* What the coded round gets as `shared`. */
typedef struct selection {
    const char *residual;
    block_marks *marks;  /* for each of its blocks */
    float *filled;       /* for each of its slices */
    size_t slice_blocks; /* from the start of one to the next */
    uint32_t ticket;     /* of the call's first value */
    bool masks_momentum; /* it is zeroed where a value is sent */
} selection;

/* How a codec selects in one call. */
typedef struct selector {
    double share;
    bool estimates; /* a sample's threshold will do */
    bool masks_momentum;
} selector;

/* For codec_rounds. */
codec_memory sparse_memory(const codec_call *call, selector by);
const char *sparse_declines(const codec_call *call);
bool sparse_round(const codec_call *call, selector by, int index, codec_round *out);
void sparse_preload(const codec_call *call);

size_t sparse_group_bytes(const hvd_parameters *parameters, size_t blocks, int terms);
hvd_codec_kernel sparse_scalar;

#ifdef __cplusplus
}
#endif

#endif
