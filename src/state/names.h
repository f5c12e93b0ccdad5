/* What a communicator remembers under each name that calls have used. */
#ifndef STATE_NAMES_H
#define STATE_NAMES_H

#include "compress/codec.h"
#include "src/base/hash_table.h"
#include "src/state/store.h"
#include "src/topo/pipeline.h"

/* Beyond this many, a name without state is forgotten after its call. */
enum { MAX_STATELESS_NAMES = 16384 };

/* What calls depend on. All but the stores is the same on every rank. */
typedef struct codec_state {
    uint64_t uses;
    size_t count;  /* of the calls that made it */
    hvd_type kind; /* of the residual and the momentum: float32 or float64 */

    /* Over the slices that this rank leads, at slice_held_at. A stored value counts as itself
     * times its carry; with a carry of 0 the store means nothing, and may be empty. */
    store residual, momentum;
    double residual_carry, momentum_carry;

    store kept;        /* a codec's own */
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
    bool listed;             /* all ranks remember it; otherwise it lasts for one call */
    bool in_flight;          /* a call has it */
    bool marked;             /* it can be rolled back to `mark` */
    unsigned failed_imports; /* that no call has checked yet: they may have worked on other ranks */
    codec_state state, mark;
    store work, next_kept;     /* ready for the next call */
    hvd_statistics statistics; /* of this name's calls, with the latest one's plan */
    char name[];
} named;

typedef struct names {
    named *table;
    size_t count, listed;
    bool marked; /* as a whole, so that a new name starts with an empty mark */
    /* What stands in for a name's uses in calls that have none, or one that is not listed. */
    uint64_t unnamed_uses, unlisted_uses;
} names;

/* NULL if there is none. */
named *names_find(const names *all, const char *name);
/* Finds it, or adds it unlisted. */
hvd_status names_take(names *all, const char *name, named **out);
/* Lists it, if it holds state or there is room. All ranks do so in the same order. */
void names_list(names *all, named *n);
/* Lists it in any case. */
void names_keep(names *all, named *n);
/* The counter that seeds the random draws of a call under this name. */
uint64_t *names_uses(names *all, named *n);
void names_remove(names *all, named *n);
/* The entry after `n`, or after NULL the first; in an order that may differ between ranks. */
named *names_next(const names *all, const named *n);
/* Leaves the table empty, as a zeroed one is. */
void names_free(names *all);

#endif
