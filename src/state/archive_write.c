/* Writes one rank's codec state as a run of records. */
#include "src/state/archive.h"
#include "src/state/checksum.h"

#include <stdlib.h>
#include <string.h>

static uint64_t layout_checksum(const pipeline *pipe)
{
    const layout *l = pipe->layout;
    uint64_t sum = checksum(0, &pipe->slices, sizeof pipe->slices);
    sum = checksum(sum, l->first, ((size_t)l->nodes + 1) * sizeof *l->first);
    return checksum(sum, l->ranks, (size_t)l->size * sizeof *l->ranks);
}

void archive_identify(archive *a)
{
    for (archived_set *set = a->sets; set < a->sets + a->count; set++) {
        const layout *l = set->pipe->layout;
        size_t member_bytes = (size_t)l->size * sizeof *set->members;
        set->section = (section_body){
            .members = set->members ? checksum(0, set->members, member_bytes) | 1 : 0,
            .layout = layout_checksum(set->pipe),
            .ranks = (uint32_t)l->size,
            .nodes = (uint32_t)l->nodes,
            .rank = (uint32_t)(set->members ? set->members[l->rank] : l->rank),
            .unnamed_uses = set->names->unnamed_uses,
            .unlisted_uses = set->names->unlisted_uses};
        for (const archived_set *older = a->sets; older < set; older++)
            set->section.occurrence += older->section.members == set->section.members;
    }
}

typedef struct writer {
    record *room;
    const char *only;
    bool values;
    record_taker *take;
    void *argument;
} writer;

static hvd_status emit(const writer *w, record_kind kind, size_t bytes)
{
    w->room->kind = kind;
    w->room->bytes = (uint32_t)bytes;
    return w->take(w->argument, w->room);
}

/* The units of `whole`, which lie in the store from unit `held_at` on. */
static hvd_status write_runs(const writer *w, record_kind kind, const store *from, size_t unit,
                             span whole, size_t held_at)
{
    run_body *run = &w->room->run;
    size_t most = sizeof run->bytes / unit;
    for (size_t done = 0; done < whole.count; done += most) {
        size_t bytes = (whole.count - done < most ? whole.count - done : most) * unit;
        run->first = whole.first + done;
        if (w->values)
            TRY(store_read(from, (held_at + done) * unit, run->bytes, bytes));
        TRY(emit(w, kind, sizeof run->first + bytes));
    }
    return HVD_OK;
}

static hvd_status write_slices(const writer *w, record_kind kind, const store *from,
                               const codec_state *s, const pipeline *pipe)
{
    slicing cut = codec_state_cut(s, pipe);
    EACH_DRIVEN (slice, cut)
        TRY(write_runs(w, kind, from, element_size(s->kind), slice_span(cut, slice),
                       slice_held_at(cut, slice)));
    return HVD_OK;
}

static hvd_status write_name(const writer *w, const named *n, const pipeline *pipe)
{
    const codec_state *s = &n->state;
    name_body *body = &w->room->name;
    body->uses = s->uses;
    body->count = s->count;
    body->value_bytes = element_size(s->kind);
    body->residual_carry = s->residual_carry;
    body->momentum_carry = s->momentum_carry;
    body->kept_for = s->kept_for;
    body->kept_bytes = s->kept_for ? s->kept.bytes : 0;
    span kept = {0, body->kept_bytes};

    const char *algorithm = n->statistics.algorithm;
    const char *texts[] = {n->name, n->statistics.codec, algorithm ? algorithm : ""};
    size_t used = 0;
    for (int i = 0; i < 3; i++) {
        size_t bytes = strlen(texts[i]) + 1;
        if (bytes > sizeof body->texts - used)
            return REFUSE("the name \"%.80s...\" is too long to save", n->name);
        memcpy(body->texts + used, texts[i], bytes);
        used += bytes;
    }
    TRY(emit(w, RECORD_NAME, offsetof(name_body, texts) + used));

    if (s->residual_carry != 0)
        TRY(write_slices(w, RECORD_RESIDUAL, &s->residual, s, pipe));
    if (s->momentum_carry != 0)
        TRY(write_slices(w, RECORD_MOMENTUM, &s->momentum, s, pipe));
    return write_runs(w, RECORD_KEPT, &s->kept, 1, kept, 0);
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(const named *const *)left)->name, (*(const named *const *)right)->name);
}

/* Names go in order, so that equal state gives equal bytes. */
static hvd_status write_section(const writer *w, const archived_set *set)
{
    w->room->section = set->section;
    TRY(emit(w, RECORD_SECTION, sizeof set->section));
    if (w->only) {
        const named *n = names_find(set->names, w->only);
        return n && n->listed ? write_name(w, n, set->pipe) : HVD_OK;
    }
    const named **sorted = (const named **)calloc(set->names->count + 1, sizeof(named *));
    if (!sorted)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    size_t count = 0;
    for (const named *n = names_next(set->names, NULL); n; n = names_next(set->names, n))
        if (n->listed && *n->name)
            sorted[count++] = n;
    qsort((void *)sorted, count, sizeof(named *), by_name);
    hvd_status status = HVD_OK;
    for (size_t i = 0; i < count && status == HVD_OK; i++)
        status = write_name(w, sorted[i], set->pipe);
    free((void *)sorted);
    return status;
}

hvd_status archive_write(const archive *a, bool values, record_taker *take, void *argument)
{
    writer w = {a->room, a->only, values, take, argument};
    for (size_t i = 0; i < a->count; i++)
        TRY(write_section(&w, &a->sets[i]));
    return HVD_OK;
}

hvd_status archive_export(const archive *a, record_sink *out)
{
    TRY(records_begin(out));
    TRY(archive_write(a, out->write != NULL, records_put, out));
    return records_end(out);
}
