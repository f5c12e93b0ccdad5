#include "src/state/manage.h"

#include "src/base/error.h"

#include <math.h>
#include <stdlib.h>

enum { READ_BYTES = 1 << 20 };

static named *picked_after(const names *all, const char *name, const named *n)
{
    if (*name)
        return n ? NULL : names_find(all, name);
    return names_next(all, n);
}

#define EACH_PICKED(n, all, name) \
    for (named *n = picked_after(all, name, NULL); n; n = picked_after(all, name, n))

hvd_status state_check_idle(const names *all, const char *name)
{
    EACH_PICKED (n, all, name)
        if (n->in_flight)
            return FAIL(HVD_ERR_STATE, "a call under the name \"%.80s\" is in flight; wait for it",
                        n->name);
    return HVD_OK;
}

/* ---- Rescaling ----------------------------------------------------------------------------- */

static bool can_rescale(const codec_state *s, double factor)
{
    return isfinite(s->residual_carry * factor) && isfinite(s->momentum_carry * factor);
}

static void rescale(store *values, double *carry, double factor)
{
    *carry *= factor;
    if (*carry == 0)
        store_free(values);
}

static void rescale_state(codec_state *s, double factor)
{
    rescale(&s->residual, &s->residual_carry, factor);
    rescale(&s->momentum, &s->momentum_carry, factor);
}

hvd_status state_rescale(names *all, const char *name, double factor)
{
    if (!isfinite(factor))
        return REFUSE("the factor %g is not finite", factor);
    TRY(state_check_idle(all, name));
    EACH_PICKED (n, all, name)
        if (!can_rescale(&n->state, factor) || !can_rescale(&n->mark, factor))
            return REFUSE("with %g, the factors on the name \"%.80s\" multiply to infinity", factor,
                          n->name);
    EACH_PICKED (n, all, name) {
        rescale_state(&n->state, factor);
        rescale_state(&n->mark, factor);
    }
    return HVD_OK;
}

/* ---- Marks --------------------------------------------------------------------------------- */

static hvd_status copy_if(bool meaningful, store *to, const store *from)
{
    if (meaningful)
        return store_copy(to, from);
    store_free(to);
    return HVD_OK;
}

static hvd_status mark(named *n)
{
    const codec_state *s = &n->state;
    TRY(copy_if(s->residual_carry != 0, &n->mark.residual, &s->residual));
    TRY(copy_if(s->momentum_carry != 0, &n->mark.momentum, &s->momentum));
    TRY(copy_if(s->kept_for != 0, &n->mark.kept, &s->kept));
    codec_state copy = *s;
    copy.residual = n->mark.residual;
    copy.momentum = n->mark.momentum;
    copy.kept = n->mark.kept;
    n->mark = copy;
    n->marked = true;
    return HVD_OK;
}

static void unmark(named *n)
{
    codec_state_free(&n->mark);
    n->marked = false;
}

hvd_status state_mark(names *all, const char *name)
{
    TRY(state_check_idle(all, name));
    if (*name) {
        named *n = NULL;
        TRY(names_take(all, name, &n));
        names_keep(all, n);
    }
    hvd_status status = HVD_OK;
    EACH_PICKED (n, all, name)
        status = status == HVD_OK ? mark(n) : status;
    if (status != HVD_OK)
        EACH_PICKED (n, all, name)
            unmark(n);
    if (!*name)
        all->marked = status == HVD_OK;
    return status;
}

static hvd_status check_marked(const names *all, const char *name)
{
    bool any = all->marked;
    EACH_PICKED (n, all, name) {
        if (!n->marked && *n->name)
            return FAIL(HVD_ERR_STATE,
                        "the name \"%.80s\" has no mark to roll back to; call hvd_state_mark first",
                        n->name);
        any |= n->marked;
    }
    return any ? HVD_OK
               : FAIL(HVD_ERR_STATE, "there is no mark to roll back to; call hvd_state_mark first");
}

hvd_status state_rollback(names *all, const char *name)
{
    TRY(state_check_idle(all, name));
    TRY(check_marked(all, name));
    EACH_PICKED (n, all, name) {
        /* A swap cannot fail half way. Renewing the mark can, and then only the mark is lost. */
        codec_state undone = n->state;
        n->state = n->mark;
        n->mark = undone;
        if (n->marked && mark(n) != HVD_OK)
            unmark(n);
    }
    return HVD_OK;
}

hvd_status state_drop(names *all, const char *name)
{
    TRY(state_check_idle(all, name));
    for (named *n = picked_after(all, name, NULL), *next = NULL; n; n = next) {
        next = picked_after(all, name, n);
        names_remove(all, n);
    }
    if (!*name)
        all->marked = false;
    return HVD_OK;
}

hvd_status state_replace(names *all, const char *name, names *from)
{
    if (from->count > 1)
        return REFUSE("the buffer holds the state of %zu names, not of one", from->count);
    named *given = names_next(from, NULL);
    if (!given)
        return state_drop(all, name);
    named *n = NULL;
    TRY(names_take(all, name, &n));
    names_keep(all, n);
    unmark(n);
    codec_state old = n->state;
    n->state = given->state;
    given->state = old;
    n->statistics = given->statistics;
    n->failed_imports = 0;
    return HVD_OK;
}

void state_note_failed_import(names *all, const char *name)
{
    EACH_PICKED (n, all, name)
        n->failed_imports++;
}

/* ---- Figures ------------------------------------------------------------------------------- */

static uint64_t bytes_of(const codec_state *s)
{
    return s->residual.bytes + s->momentum.bytes + s->kept.bytes;
}

uint64_t state_bytes(const names *all, const char *name)
{
    uint64_t bytes = 0;
    EACH_PICKED (n, all, name)
        bytes += bytes_of(&n->state) + bytes_of(&n->mark) + n->work.bytes + n->next_kept.bytes;
    return bytes;
}

/* Each type's squares are added in the next wider one, where they cannot overflow. */
static long double energy_of(const void *values, size_t count, hvd_type kind)
{
    double of_floats = 0;
    long double of_doubles = 0;
    if (kind == HVD_FLOAT32)
        for (const float *x = values; count > 0; count--, x++)
            of_floats += (double)*x * *x;
    else
        for (const double *x = values; count > 0; count--, x++)
            of_doubles += (long double)*x * *x;
    return of_floats + of_doubles;
}

static hvd_status add_energy(const codec_state *s, const pipeline *pipe, void *room,
                             long double *energy)
{
    slicing cut = codec_state_cut(s, pipe);
    size_t size = element_size(s->kind);
    EACH_DRIVEN (slice, cut) {
        size_t at = slice_held_at(cut, slice) * size;
        size_t end = at + slice_span(cut, slice).count * size;
        for (; at < end; at += READ_BYTES) {
            size_t bytes = end - at < READ_BYTES ? end - at : READ_BYTES;
            TRY(store_read(&s->residual, at, room, bytes));
            *energy +=
                energy_of(room, bytes / size, s->kind) * s->residual_carry * s->residual_carry;
        }
    }
    return HVD_OK;
}

hvd_status state_residual_norm(const names *all, const char *name, const pipeline *pipe,
                               double *norm)
{
    TRY(state_check_idle(all, name));
    void *room = malloc(READ_BYTES);
    hvd_status status = room ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
    long double energy = 0;
    EACH_PICKED (n, all, name)
        if (status == HVD_OK && n->state.residual_carry != 0)
            status = add_energy(&n->state, pipe, room, &energy);
    free(room);
    *norm = (double)sqrtl(energy);
    return status;
}
