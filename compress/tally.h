/* The account of its own error that a message of q:nmse= carries. */
#ifndef COMPRESS_TALLY_H
#define COMPRESS_TALLY_H

#include "compress/codec.h"

/* Sums of squares over one group. The true ones are these times 4^exponent. */
typedef struct tally {
    float error;   /* measured, over all the encodings that went into the message */
    float reserve; /* what more there may be, if several nodes have dropped like blocks */
    int32_t exponent;
} tally;

/* Follows the group's prefix. */
typedef struct tallied_head {
    uint32_t bytes; /* from here on */
    tally so_far;
} tallied_head;

/* Opens the codec's `work`. A tally for each block of the call follows it. */
typedef struct target_head {
    codec_report report;
    double aim; /* the target that the encoders work to, in this attempt */
    int32_t nodes, unused;
} target_head;

#ifndef __cplusplus
extern const codec_rounds rounds_to_target;
#endif

#endif
