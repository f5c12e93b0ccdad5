#include "src/ops/signature.h"

#include "src/base/hash.h"
#include "src/device/device.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KIND,
    NAME,
    COUNT,
    SHAPE,
    TYPE,
    OP,
    ROOT,
    PRESCALE,
    POSTSCALE,
    ALGORITHM,
    CODEC,
    MEMORY,
    PRIORITY,
    STATE
};

static const char *const field_names[SIGNATURE_FIELDS] = {
    "kind of call", "name",      "count",     "shape", "type",   "op",       "root",
    "prescale",     "postscale", "algorithm", "codec", "memory", "priority", "name's state"};

static uint64_t hash_shape(const request *r)
{
    uint64_t hash = r->dimensions;
    for (size_t d = request_is_uneven(r); d < r->dimensions; d++)
        hash = hash_word(hash, r->shape[d]);
    return hash;
}

static size_t shared_count(const request *r)
{
    return request_is_uneven(r) ? 0 : r->count;
}

static uint64_t hash_double(uint64_t hash, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return hash_word(hash, bits);
}

uint64_t signature_hash(const request *r)
{
    uint64_t small = r->kind | r->type << 4 | r->op << 12 | r->algorithm << 20 |
                     (unsigned)(r->device == HOST_MEMORY) << 28;
    uint64_t hash = hash_word(hash_word(hash_word(0, small), shared_count(r)), hash_shape(r));
    hash = hash_double(hash_double(hash, r->prescale), r->postscale);
    hash = hash_word(hash, (uint32_t)r->priority | (uint64_t)r->root << 32);
    return hash_text(hash_text(hash, r->name), r->codec.name);
}

uint64_t signature_add_state(uint64_t hash, const state_summary *s)
{
    hash = hash_word(hash, 2 * s->uses + s->import_failed);
    if (s->residual_factor == 0 && s->momentum_factor == 0)
        return hash;
    /* Adding 0 makes -0, which a negative factor leaves, the same as 0. */
    return hash_double(hash_double(hash, s->residual_factor + 0), s->momentum_factor + 0);
}

/* Values that differ only past the cut must still read differently. */
static void mark_if_cut(char *text, size_t wanted, uint64_t hash)
{
    if (wanted >= FIELD_TEXT)
        sprintf(text + FIELD_TEXT - 24, "... (#%016" PRIx64 ")", hash);
}

static void describe_shape(char *text, const request *r)
{
    size_t used = (size_t)snprintf(text, FIELD_TEXT, r->dimensions ? "[" : "none");
    if (request_is_uneven(r) && r->dimensions)
        used = (size_t)snprintf(text, FIELD_TEXT, r->dimensions > 1 ? "[any, " : "[any]");
    for (size_t d = request_is_uneven(r); d < r->dimensions && used < FIELD_TEXT; d++)
        used += (size_t)snprintf(text + used, FIELD_TEXT - used,
                                 d + 1 < r->dimensions ? "%zu, " : "%zu]", r->shape[d]);
    mark_if_cut(text, used, hash_shape(r));
}

/* As short as still tells it from its neighbours. */
static void describe_scale(char *text, double scale)
{
    snprintf(text, FIELD_TEXT, "%g", scale);
    if (strtod(text, NULL) != scale)
        snprintf(text, FIELD_TEXT, "%.17g", scale);
}

static void describe_held(char *text, const char *what, double factor)
{
    char number[FIELD_TEXT];
    describe_scale(number, factor);
    size_t used = strlen(text);
    snprintf(text + used, FIELD_TEXT - used, factor == 1 ? "%s" : "%s times %.24s", what, number);
}

static void describe_state(char *text, const state_summary *s)
{
    snprintf(text, FIELD_TEXT, "%s%" PRIu64 " uses and %s",
             s->import_failed ? "a failed import, " : "", s->uses,
             s->residual_factor == 0 ? "no residual" : "");
    if (s->residual_factor != 0)
        describe_held(text, "a residual", s->residual_factor);
    if (s->momentum_factor != 0)
        describe_held(text, ", with momentum", s->momentum_factor);
}

static void describe(signature *s, const request *r)
{
    static const char *const ops[] = {"sum", "average", "min", "max", "product", "adasum"};
    static const char *const algorithms[] = {"default", "auto",   "ring",
                                             "tree",    "direct", "two-level"};
    const char *plain[SIGNATURE_FIELDS] = {[KIND] = call_kind_name(r->kind),
                                           [TYPE] = element_name(r->type),
                                           [OP] = ops[r->op],
                                           [ALGORITHM] = algorithms[r->algorithm],
                                           [CODEC] = r->codec.name,
                                           [MEMORY] = r->device == HOST_MEMORY ? "host" : "device"};
    for (int f = 0; f < SIGNATURE_FIELDS; f++)
        snprintf(s->fields[f], FIELD_TEXT, "%s", plain[f] ? plain[f] : "");
    int wanted = snprintf(s->fields[NAME], FIELD_TEXT, "\"%s\"", r->name);
    mark_if_cut(s->fields[NAME], (size_t)wanted, hash_text(0, r->name));
    snprintf(s->fields[COUNT], FIELD_TEXT, "%zu", shared_count(r));
    snprintf(s->fields[ROOT], FIELD_TEXT, "%d", r->root);
    describe_state(s->fields[STATE], &r->state);
    snprintf(s->fields[PRIORITY], FIELD_TEXT, "%d", r->priority);
    describe_shape(s->fields[SHAPE], r);
    describe_scale(s->fields[PRESCALE], r->prescale);
    describe_scale(s->fields[POSTSCALE], r->postscale);
}

/* SIGNATURE_FIELDS if there is none. */
static int first_difference(const signature *a, const signature *b)
{
    int f = 0;
    while (f < SIGNATURE_FIELDS && strcmp(a->fields[f], b->fields[f]) == 0)
        f++;
    return f;
}

void mismatch_open(mismatch *d, const request *r, const char *why, int rank)
{
    memset(d, 0, sizeof *d);
    d->first.rank = r ? rank : INT_MAX;
    d->refusal = r ? r->refused : HVD_OK;
    d->refusing_rank = d->refusal == HVD_OK ? INT_MAX : rank;
    if (d->refusal != HVD_OK)
        snprintf(d->why, sizeof d->why, "%s", why);
    else if (r)
        describe(&d->first, r);
    d->other = d->first;
}

size_t mismatch_merge(void *unused, const void *lower, const void *higher, void *out)
{
    (void)unused;
    const mismatch *a = lower;
    const mismatch *b = higher;
    mismatch merged = *(b->refusing_rank < a->refusing_rank ? b : a);
    merged.first = merged.other = b->first.rank < a->first.rank ? b->first : a->first;
    const signature *candidates[] = {&a->first, &a->other, &b->first, &b->other};
    int lowest = INT_MAX;
    for (int i = 0; i < 4; i++) {
        if (candidates[i]->rank < lowest &&
            first_difference(candidates[i], &merged.first) < SIGNATURE_FIELDS) {
            merged.other = *candidates[i];
            lowest = merged.other.rank;
        }
    }
    memcpy(out, &merged, sizeof merged);
    return sizeof merged;
}

hvd_status mismatch_explain(const mismatch *d)
{
    if (d->refusal != HVD_OK)
        return FAIL(d->refusal, "rank %d: %s", d->refusing_rank, d->why);
    int f = first_difference(&d->first, &d->other);
    if (f == SIGNATURE_FIELDS)
        return FAIL(HVD_ERR_MISMATCH, "ranks disagree on the call");
    return FAIL(HVD_ERR_MISMATCH, "ranks disagree on the %s: rank %d has %s, rank %d has %s",
                field_names[f], d->first.rank, d->first.fields[f], d->other.rank,
                d->other.fields[f]);
}
