/* The implementations that can be timed: Halved with some codec, MPI's and NCCL's. */
#ifndef PERF_CONTENDER_H
#define PERF_CONTENDER_H

#include "../common/memory.h"
#include "../common/types.h"
#include "bench.h"

#include <hvd.h>
#include <hvd_codec.h>

/* Both buffers hold `count` elements. Where a rank gives or gets only its share, that is at its own
 * place in them. */
typedef struct call {
    const memory *place;
    const void *input;
    void *output;
    size_t count;
    hvd_type type;
    hvd_op op;
    int root;
} call;

static inline size_t share_count(const call *made)
{
    return made->count / (size_t)hvd_size();
}

static inline void *own_share(const call *made, const void *buffer)
{
    return (char *)buffer + (size_t)hvd_rank() * share_count(made) * types[made->type].size;
}

/* As nccl-tests' rows give them. */
static inline const char *shown_op(const call *made)
{
    return timed_reduces() ? op_names[made->op] : "none";
}

static inline int shown_root(const call *made)
{
    return timed_has_root() ? made->root : -1;
}

typedef struct contender {
    const char *name; /* one word */
    const char *how;  /* a rival's counterpart of Halved's plan */
    bool is_halved;
    bool sums_for_average;
    hvd_options options;
    hvd_codec_info codec; /* Halved's calls have a name only if it needs one */

    /* Why it cannot make this call, the same on all ranks, or NULL. */
    const char *(*cannot)(const call *wanted);
    /* Returns with the result complete, so that two contenders never use a GPU at once. */
    void (*run)(const struct contender *self, const call *wanted);
    void (*close)(void); /* may be NULL */
} contender;

/* Collective. A NULL codec leaves it to HVD_CODEC. */
contender halved_contender(const memory *place, const char *codec, hvd_algorithm algorithm);
/* Drops any state, so that the next call is a first one. */
void halved_forget(const contender *who);
hvd_statistics halved_statistics(void);
hvd_codec_info halved_describe(const char *codec, size_t count);

/* Collective. */
contender mpi_contender(const memory *place, size_t max_bytes);
contender nccl_contender(const memory *gpu);

#endif
