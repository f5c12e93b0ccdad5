/* What a communicator remembers under each name that calls have used. */
#ifndef STATE_NAMES_H
#define STATE_NAMES_H

#include "compress/codec.h"
#include "src/base/hash_table.h"
#include "src/state/store.h"
#include "src/topo/pipeline.h"

/* Beyond this many, a name without state is forgotten after its call. */
enum { MAX_STATELESS_NAMES = 16384 };

/* The state that a name's calls carry from one to the next. Apart from the contents of the stores,
 * it is the same on every rank. */
typedef struct codec_state {
    uint64_t uses;
    size_t count;  /* of the calls that made it */
    hvd_type kind; /* of the residual and the momentum: float32 or float64 */

    /* These cover the slices that this rank leads, placed by slice_held_at. A stored value is
     * multiplied by its carry when it is used. With a carry of 0 the store may be empty. */
    store residual, momentum;
    double residual_carry, momentum_carry;

    store kept;        /* what a codec keeps for itself */
    uint64_t kept_for; /* a hash of that codec and the shape; 0 if nothing is kept */
} codec_state;

static inline bool codec_state_holds(const codec_state *s)
{
    return s->residual_carry != 0 || s->momentum_carry != 0 || s->kept_for != 0;
}

/* The cut that the residual and the momentum are laid out for. */
static inline slicing codec_state_cut(const codec_state *s, const pipeline *pipe)
{
    return (slicing){s->count, pipe->slices, pipe->layout->local_rank, pipe->layout->local_size};
}

void codec_state_free(codec_state *s);

typedef struct named {
    UT_hash_handle hh;
    uint64_t hash;           /* of the name; it seeds the random draws of its calls */
    bool listed;             /* all ranks keep it; otherwise it is removed after its call */
    bool in_flight;          /* a call is using it */
    bool marked;             /* it can be rolled back to `mark` */
    unsigned failed_imports; /* since its last call; they may have worked on other ranks */
    codec_state state, mark;
    store work, next_kept;     /* allocated ahead of the next call */
    hvd_statistics statistics; /* of this name's calls, with the latest one's plan */
    char name[];
} named;

typedef struct names {
    named *table;
    size_t count, listed;
    bool marked; /* all names are marked, so a new one starts with an empty mark */
    /* These count the uses of calls without a name, and of calls whose name is not listed. */
    uint64_t unnamed_uses, unlisted_uses;
} names;

/* Returns NULL if no entry has this name. */
named *names_find(const names *all, const char *name);
/* Finds the name's entry, or adds one that is not listed yet. */
hvd_status names_take(names *all, const char *name, named **out);
/* Lists an entry if it holds state or there is room. All ranks must do so in the same order. */
void names_list(names *all, named *n);
/* Lists an entry even if there is no room. */
void names_keep(names *all, named *n);
/* The counter that seeds the random draws of a call under this name. */
uint64_t *names_uses(names *all, named *n);
void names_remove(names *all, named *n);
/* Returns the entry after `n`, or the first if `n` is NULL. The order may differ between ranks. */
named *names_next(const names *all, const named *n);
/* Leaves the table empty, as a zeroed one is. */
void names_free(names *all);

#endif
