/* What a codec is, and how one is named. */
#ifndef COMPRESS_CODEC_H
#define COMPRESS_CODEC_H

#include "compress/kernel.h"

enum { CODEC_NAME = 32, CODEC_ROUNDS = 4, CODEC_SHARED = 64 };

/* A codec's rounds run one after another. All but the last reduce a few floats exactly, such as a
 * shared scale; the last sends the data through the codec's kernel, which can read those floats. */
typedef struct codec_round {
    /* Local work: fills this rank's `shared` floats, which hold the round before's result. */
    void (*prepare)(const void *input, size_t count, hvd_type type, float *shared);
    size_t count; /* at most CODEC_SHARED */
    hvd_op op;
} codec_round;

/* A codec is of one of two families. One with `kernels` decodes, adds and encodes at each merge.
 * One with `packers` leaves the adding exact, and shrinks the messages. */
typedef struct codec {
    const char *name;  /* with its colon, if a value follows one */
    const char *forms; /* for messages: "q1 .. q8" */
    /* Reads what follows the name; NULL if nothing may. False if it is not valid. */
    bool (*parse)(const char *text, codec_parameters *out);
    /* The encoded size of a group, a multiple of GROUP_ALIGN. */
    size_t (*group_bytes)(const codec_parameters *parameters, size_t blocks);
    /* Squared error of one encoding, relative to the energy encoded. */
    double (*limit)(const codec_parameters *parameters, size_t blocks);
    size_t group_blocks; /* at most GROUP_BLOCKS */
    int opening_rounds;
    codec_round opening[CODEC_ROUNDS - 1];
    codec_kernel *kernels[LANE_SETS]; /* NULL where the codec was not built for a lane set */

    packing_kernel *packers[LANE_SETS];
    /* The most that any element of a result may be off; NULL if the result is exact. */
    double (*tolerance)(const codec_parameters *parameters);
} codec;

/* All lane sets give the same bytes, so plain C can stand in for any. */
static inline codec_kernel *codec_host_kernel(const codec *c, lane_set lanes)
{
    return c->kernels[c->kernels[lanes] ? lanes : LANES_SCALAR];
}

static inline packing_kernel *codec_host_packer(const codec *c, lane_set lanes)
{
    return c->packers[c->packers[lanes] ? lanes : LANES_SCALAR];
}

/* These take NULL, for "none". */
static inline bool codec_recodes(const codec *c)
{
    return c && c->kernels[LANES_SCALAR];
}

static inline bool codec_packs(const codec *c)
{
    return c && c->packers[LANES_SCALAR];
}

static inline bool codec_loses(const codec *c)
{
    return codec_recodes(c) || (c && c->tolerance);
}

/* A parsed codec string. */
typedef struct codec_choice {
    const codec *codec; /* NULL for "none" */
    codec_parameters parameters;
    char name[CODEC_NAME]; /* canonical: equal choices have equal names */
} codec_choice;

/* Takes either case and stray spaces. On failure returns false, and says why in `why`. */
bool codec_parse(const char *text, codec_choice *out, char *why, size_t why_size);

/* For a codec's parse: all of `text` as a decimal such as "2.5" or "1e-6", whatever the locale. */
bool codec_read_decimal(const char *text, double *out);

/* Adds a codec, which must outlive its use. False if the name is taken or the table is full. */
bool codec_register(const codec *added);

/* The registered codecs in turn, then NULL. */
const codec *codec_at(size_t index);

/* A job for `count` values, a multiple of BLOCK, with no buffers yet. */
codec_job codec_job_for(const codec_choice *choice, size_t count, hvd_type type);

/* The encoded size of `count` values, a multiple of BLOCK. */
size_t codec_bytes(const codec_choice *choice, size_t count);

#endif
