/* What the library knows about a codec beyond hvd_codec.h, and a choice of one for a call. */
#ifndef COMPRESS_CODEC_H
#define COMPRESS_CODEC_H

#include "compress/rounds.h"

enum {
    CODEC_NAME = HVD_CODEC_NAME_SIZE,
    LARGEST_GROUP = 62 << 10,         /* encoded, with its prefix */
    LARGEST_VARYING_GROUP = 200 << 10 /* the same, if its size depends on the data */
};

typedef hvd_codec codec;

/* A codec is of one of two families. One with `kernels` merges encoded messages. One with `packers`
 * leaves the adding exact, and shrinks the messages. */
typedef struct hvd_codec_extras {
    packing_kernel *packers[LANE_SETS];
    /* With packers: the most that any element of a result may be off; NULL if it is exact. */
    double (*tolerance)(const hvd_parameters *parameters);
    bool relative; /* the tolerance is a share of the inputs' largest finite magnitude */
    /* With packers: they round every message of float64, and leave other types alone. What they
     * drop is not kept, so there is no feedback. */
    bool narrows;

    const codec_rounds *rounds; /* NULL if it has just the one */
    /* A message is one group. After its prefix comes the size of the rest, as a uint32_t that
     * counts itself; group_bytes is the most that it takes. Only for a codec with rounds, and its
     * jobs always have `feedback`, since its messages take the place of `sum`. */
    bool varies;
    bool encodes_once; /* its codes are added as they are */

    /* Whether its decoded values are near enough to the true ones to show an overflow, in a call
     * without feedback; may be NULL. */
    bool (*shows_overflow)(const hvd_parameters *parameters);
    /* Whether a named call has feedback though it does not ask; may be NULL. */
    bool (*feedback_if_named)(const hvd_parameters *parameters);
    /* If not 0, the codec always has feedback, and momentum of this much by default. That is then
     * plain and not Nesterov's. */
    double own_momentum;
    /* The share of the residual that each call leaves for later ones. Only without rounds. */
    double deferred;
    /* A codec with the same parameters and bytes, and less error for more work; may be NULL, or the
     * codec itself. Where there is one, the planner turns idle time into a smaller error. */
    const codec *refined;
} codec_extras;

static inline const codec_extras *extras_of(const codec *c)
{
    static codec_extras none; /* never written; C++ would want a const one initialised */
    return c && c->extras ? c->extras : &none;
}

/* These take NULL, for "none". */
static inline bool codec_recodes(const codec *c)
{
    return c && !extras_of(c)->packers[LANES_SCALAR];
}

static inline bool codec_packs(const codec *c)
{
    return c && !codec_recodes(c);
}

static inline bool codec_loses(const codec *c)
{
    return codec_recodes(c) || extras_of(c)->tolerance || extras_of(c)->narrows;
}

/* A codec whose rounds are all exact has no kernel of its own. */
static inline bool codec_runs_on_gpu(const codec *c)
{
    return c->kernels[LANES_CUDA] || extras_of(c)->packers[LANES_CUDA] || extras_of(c)->rounds;
}

extern const codec codec_q_nmse; /* which "q:nmse=" names */
extern const codec codec_q_trellis;

/* The registered codecs in turn, then NULL. */
const codec *codec_at(size_t index);

/* Adds a codec, which must outlive its use. On failure returns false, and says why. */
bool codec_register(const codec *added, char *why, size_t why_size);

/* A parsed codec string. */
typedef struct codec_choice {
    const hvd_codec *codec; /* NULL for "none" */
    hvd_parameters parameters;
    double momentum;
    bool feedback_stated;
    char name[CODEC_NAME]; /* canonical: equal choices have equal names */
} codec_choice;

/* Takes either case and stray spaces. On failure returns false, and says why in `why`. */
bool codec_parse(const char *text, codec_choice *out, char *why, size_t why_size);

/* The length of the first codec in a list with commas between. ",key=value" starts no other. */
size_t codec_list_item(const char *list);

/* Gives a named call the feedback that it has by default. */
void codec_suit_name(codec_choice *choice);

/* What it keeps from call to call, as "feedback"; NULL if nothing. */
const char *codec_state_kept(const codec_choice *choice);
/* Why no other collective can use it, as in "keeps state"; or NULL. */
const char *codec_needs_allreduce(const codec_choice *choice);

/* A choice as the ranks of one layout run it. */
typedef struct codec_format {
    const hvd_codec *codec;
    hvd_parameters parameters;
    size_t group_blocks; /* few enough that a sum of all nodes fits a message */
    bool doubled;        /* a block takes the room of two */
} codec_format;

codec_format codec_format_for(const codec_choice *choice, int nodes);

/* A codec whose size varies sends values as they are, and states its sizes for float32. Scratch
 * holds no more than GROUP_BLOCKS of doubles. */
static inline codec_format codec_format_for_doubles(codec_format format)
{
    format.doubled = extras_of(format.codec)->varies;
    format.group_blocks >>= format.doubled || format.group_blocks > GROUP_BLOCKS;
    return format;
}

/* The encoded size of `count` values, a multiple of BLOCK, that sum `terms` nodes' data. */
size_t codec_bytes(const codec_format *format, size_t count, int terms);

/* A job for `count` values, a multiple of BLOCK, with no buffers yet. */
codec_job codec_job_for(const codec_format *format, size_t count, hvd_type type);
encoding codec_encoding(const codec_format *format, const void *data, uint32_t seed, int terms);

#endif
