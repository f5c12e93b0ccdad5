#include "tests/mpi/trial.h"

#include "tests/mpi/reference.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD = 256, FILLER = 0xa5 };

const char *const algorithm_names[ALGORITHMS] = {"default", "auto",   "ring",
                                                 "tree",    "direct", "two-level"};

/* A buffer between guard bytes, with a copy in host memory of what it held before the call. */
typedef struct guarded {
    size_t lead, bytes, total;
    unsigned char *memory, *before, *after;
} guarded;

static guarded guarded_make(const trial *t, bool holds_input)
{
    guarded g = {.lead = GUARD + t->offset, .bytes = t->count * types[t->type].size};
    g.total = g.lead + g.bytes + GUARD;
    g.before = memset(host_alloc(g.total), FILLER, g.total);
    g.after = host_alloc(g.total);
    for (size_t i = 0; holds_input && i < t->count; i++)
        value_store(t->type, g.before + g.lead, i, t->data(t, world.rank, i));
    g.memory = memory_alloc(g.total);
    memory_upload(g.memory, g.before, g.total);
    return g;
}

static void guarded_check(guarded *g, bool written, const char *name)
{
    memory_download(g->after, g->memory, g->total);
    size_t end = g->lead + g->bytes;
    CHECK_THAT(memcmp(g->before, g->after, g->lead) == 0, "bytes before the %s changed", name);
    CHECK_THAT(memcmp(g->before + end, g->after + end, GUARD) == 0, "bytes after the %s changed",
               name);
    CHECK_THAT(written || memcmp(g->before + g->lead, g->after + g->lead, g->bytes) == 0,
               "the %s changed", name);
}

static void guarded_free(guarded *g)
{
    memory_free(g->memory);
    free(g->before);
    free(g->after);
}

static uint64_t digest_of(const unsigned char *bytes, size_t count)
{
    uint64_t digest = count;
    for (size_t at = 0; at < count; at += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, count - at < 8 ? count - at : 8);
        digest = mix(digest, word);
    }
    return digest;
}

static uint64_t digest_of_text(const char *text)
{
    return text ? digest_of((const unsigned char *)text, strlen(text)) : 0;
}

/* Checks that all ranks have the same bytes and plan, and adds up their wire bytes. */
static void compare_ranks(outcome *o)
{
    const hvd_statistics *s = &o->stats;
    struct {
        uint64_t digest, plan, wire_bytes;
    } all[MAX_RANKS], mine = {o->digest, (uint64_t)s->encodings, o->wire_bytes};
    mine.plan = mix(mix(mine.plan, digest_of_text(s->codec)), digest_of_text(s->algorithm));
    world_gather(&mine, all, sizeof mine);
    CHECK_THAT(mine.digest == all[0].digest, "the result differs from rank 0's");
    CHECK_THAT(mine.plan == all[0].plan, "the plan differs from rank 0's");
    o->wire_bytes = 0;
    for (int rank = 0; rank < world.size; rank++)
        o->wire_bytes += all[rank].wire_bytes;
}

static void describe(const trial *t)
{
    static const char *const ops[OPS] = {"sum", "average", "min", "max", "product"};
    unsigned algorithm = t->options.algorithm;
    check_context("%s of %zu %s, %s, codec %s, %s, offset %zu, scales %g %g",
                  (unsigned)t->op < OPS ? ops[t->op] : "?", t->count, types[t->type].name,
                  algorithm < ALGORITHMS ? algorithm_names[algorithm] : "?",
                  t->options.codec ? t->options.codec : "unset",
                  t->in_place ? "in place" : "out of place", t->offset, t->options.prescale,
                  t->options.postscale);
}

hvd_status trial_call(const trial *t, void *input, void *output)
{
    return hvd_allreduce(input, output, t->count, t->type, t->op, &t->options);
}

outcome trial_run(trial t)
{
    t.data = t.data ? t.data : typical;
    t.call = t.call ? t.call : trial_call;
    t.options.size = t.options.size ? t.options.size : sizeof t.options;
    describe(&t);

    guarded input = guarded_make(&t, true), separate = guarded_make(&t, false);
    guarded *output = t.in_place ? &input : &separate;
    uint64_t sent_before = library_stats().wire_bytes;
    CHECK_STATUS(t.call(&t, input.memory + input.lead, output->memory + output->lead), t.status);
    outcome o = {.stats = library_stats()};
    o.wire_bytes = o.stats.wire_bytes - sent_before;

    guarded_check(output, t.status == HVD_OK, "output");
    if (!t.in_place)
        guarded_check(&input, false, "input");
    if (t.status == HVD_OK) {
        o.digest = digest_of(output->after + output->lead, output->bytes);
        compare_ranks(&o);
        reference_check(&t, output->after + output->lead, &o.stats);
    }
    guarded_free(&input);
    guarded_free(&separate);
    return o;
}

void check_usable(void)
{
    trial_run((trial){.count = 1000, .type = HVD_INT32, .seed = 99});
}
