/* One sum between two nodes through any codec, in one process and without MPI or the engine. Every
 * buffer is allocated at the size that the codec has stated, so that an overrun shows. */
#ifndef TESTS_PAIR_PAIR_H
#define TESTS_PAIR_PAIR_H

#include "compress/codec.h"

/* Each built-in codec, with parameters that reach its different paths; then NULL. */
extern const char *const pair_codecs[];

typedef struct pair_call {
    codec_choice choice;
    lane_set lanes;
    hvd_type type;
    size_t count; /* whole blocks */
    const void *inputs[2];
    /* If set, sees every message on its way, and every output and residual. It may change a
     * message. */
    void (*watch)(void *argument, uint8_t *bytes, size_t count, bool is_message);
    void *argument;
} pair_call;

void pair_run(const pair_call *call);

/* From heap.c or fenced.c. Memory is zeroed, and aligned to 16 bytes; NULL may be freed. */
void *pair_allocate(size_t bytes);
void pair_free(void *memory);

#endif
