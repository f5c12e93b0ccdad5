/* Halved's codecs on their own: to ask about one, run one, or add one. None of this needs MPI or
 * hvd_init. A new codec's source also includes the lanes; see <hvd/stages.h>. */
#ifndef HVD_CODEC_H
#define HVD_CODEC_H

#include <hvd/types.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Codecs work on whole blocks of this many values. */
#define HVD_BLOCK 128

/* ---- What a codec string means ------------------------------------------------------------- */

typedef struct hvd_codec_info {
    size_t size;                    /* sizeof(hvd_codec_info); set it first */
    char name[HVD_CODEC_NAME_SIZE]; /* equal choices have equal names */

    /* With E the larger of the inputs' summed energies and the exact sum's energy, and hvd_stats'
     * `encodings`, an allreduce keeps to
     *     |result - exact sum|^2  <=  limit * encodings * E
     * apart from the output type's own rounding. It is 0 for "none", "lossless" and "abs:". For the
     * q codecs it is statistical: data made of a few equal values a block can reach 2.5 times as
     * much, and data with scattered zeros 4 times. It is infinite for a codec that states none, as
     * the sparse and low-rank ones do: their promise is that outputs and residuals add up to the
     * inputs. */
    double limit;
    double tolerance; /* the most that "abs:" lets an element be off; 0 for other codecs */

    double momentum;
    bool nesterov;   /* false if the momentum is the codec's own, and plain */
    bool feedback;   /* in a call that has a name */
    bool needs_name; /* a call without one is refused */
} hvd_codec_info;

/* Describes a codec string, for a call of `count` values. With a NULL `info` it only checks it. */
HVD_API hvd_status hvd_codec_describe(const char *codec, size_t count, hvd_codec_info *info);

/* ---- Running a codec ----------------------------------------------------------------------- */

/* A run of values and the codec for them. Zero means default in `simd`, `stream` and `seed`. */
typedef struct hvd_coding {
    size_t size;       /* sizeof(hvd_coding) */
    const char *codec; /* one of a single round and a fixed size; no state is kept */
    size_t count;      /* a multiple of HVD_BLOCK */
    hvd_type type;     /* a float type */
    const char *simd;  /* host buffers: as HVD_SIMD; default: the best that the CPU has */
    void *stream;      /* device buffers: the work is queued on this cudaStream_t, not awaited */
    uint64_t seed;     /* the same for decoding as for encoding */
} hvd_coding;

/* The size of the encoded values. */
HVD_API hvd_status hvd_encoded_bytes(const hvd_coding *coding, size_t *bytes);

/* The buffers of one call are all in host memory or all on the current GPU. Encoded buffers are
 * aligned to 16 bytes. */
HVD_API hvd_status hvd_encode(const hvd_coding *coding, const void *values, void *encoded);
HVD_API hvd_status hvd_decode(const hvd_coding *coding, const void *encoded, void *values);

/* What a rank in the middle of a schedule does: decodes, adds `values` and encodes the sum into
 * `merged`, in one pass. `work` has room for as many bytes as `values`, and at least 4 a value. */
HVD_API hvd_status hvd_merge(const hvd_coding *coding, const void *encoded, const void *values,
                             void *work, void *merged);

/* ---- Adding a codec ------------------------------------------------------------------------ */

#define HVD_MOST_PARAMETERS 4
#define HVD_SWITCH "0|1" /* words for a parameter that also takes on, off, true and false */

typedef enum hvd_parameter_kind {
    HVD_NUMBER = 0,
    HVD_WHOLE_NUMBER = 1,
    HVD_WORD = 2, /* its value is the word's index */
    HVD_LIST = 3  /* two or more whole numbers, as in 2/6; its value has a bit set for each */
} hvd_parameter_kind;

/* Users give one as ",key=value", and the first also as "name:value". */
typedef struct hvd_parameter {
    const char *key;
    const char *help;
    hvd_parameter_kind kind;
    double least, most;
    double usual; /* the default; if it is required, what a message suggests */
    bool required;
    const char *words; /* as "linear|natural" */
} hvd_parameter;

/* What a call has chosen. */
typedef struct hvd_parameters {
    double value[HVD_MOST_PARAMETERS]; /* in the order of the codec's list */
    bool feedback;
} hvd_parameters;

struct hvd_codec_job;
typedef int hvd_codec_kernel(const struct hvd_codec_job *job, void *stream);

typedef struct hvd_codec {
    size_t size; /* sizeof(hvd_codec), for hvd_codec_register */
    const char *name;
    const char *summary;
    hvd_parameter parameters[HVD_MOST_PARAMETERS]; /* up to the first without a key */
    bool feedback;                                 /* by default; calls then need a name */

    /* The encoded size of a group of `blocks` blocks, in which `terms` nodes' data are summed. */
    size_t (*group_bytes)(const hvd_parameters *parameters, size_t blocks, int terms);
    size_t group_blocks; /* the most in a group; 0 is 480, which is also the limit */
    /* The squared error of one encoding, relative to the energy encoded. May be NULL. */
    double (*limit)(const hvd_parameters *parameters, size_t blocks);

    hvd_codec_kernel *kernels[8];          /* from KERNELS(name); room for later lane sets */
    const struct hvd_codec_extras *extras; /* the library's own; leave it NULL */
} hvd_codec;

/* Makes a codec usable by its name, from then on, in every call and setting of this process. All
 * ranks must register it. What the description points to must last as long as the process. No
 * built-in codec will ever have a "_" in its name, so such a name stays free in later releases. */
HVD_API hvd_status hvd_codec_register(const hvd_codec *codec);

#ifdef __cplusplus
}
#endif

#endif
