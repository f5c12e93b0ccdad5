/* Halved's codecs on their own, to measure or inspect them. None of this needs MPI or hvd_init. */
#ifndef HVD_CODEC_H
#define HVD_CODEC_H

#include <hvd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Codecs work on whole blocks of this many values. */
#define HVD_BLOCK 128

/* The limit that a codec states for an allreduce of `count` values. With E the larger of the
 * inputs' summed energies and the exact sum's energy, and hvd_stats' `encodings`,
 *     |result - exact sum|^2  <=  limit * encodings * E
 * apart from the output type's own rounding. It is 0 for "none", "lossless" and "abs:". For the q
 * codecs it is statistical: data made of a few equal values a block can reach 2.5 times as much. */
HVD_API hvd_status hvd_codec_limit(const char *codec, size_t count, double *limit);

/* The most that "abs:" lets an element be off, apart from that rounding; 0 for other codecs. */
HVD_API hvd_status hvd_codec_tolerance(const char *codec, double *tolerance);

/* A run of values and the codec for them. Zero means default in `simd`, `stream` and `seed`. */
typedef struct hvd_coding {
    size_t size;       /* sizeof(hvd_coding) */
    const char *codec; /* one of fixed size: not "none", "lossless" or "abs:" */
    size_t count;      /* a multiple of HVD_BLOCK */
    hvd_type type;     /* a float type */
    const char *simd;  /* host buffers: "scalar" or "avx2"; default: the best that the CPU has */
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

#ifdef __cplusplus
}
#endif

#endif
