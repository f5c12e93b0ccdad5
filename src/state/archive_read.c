/* A rank reads all sections, and takes what is its own. On the layout that was saved, that is its
 * own section as it stands. On another, it is a share of every section's values in its slices. */
#include "src/device/device.h"
#include "src/state/archive.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MAX_VALUES (SIZE_MAX / 16) /* no size that follows from such a count overflows */

typedef struct reader {
    archive *into;
    record_source *in;
    bool any_layout;
    uint64_t allowance; /* of bytes for state: a stream cannot hold more than its own size */

    section_body section;
    archived_set *set; /* that takes from this section, or NULL */
    bool shares;       /* its layout is another */
    bool orphaned;     /* its set does not exist */
    named *name;       /* that takes the runs, or NULL */
} reader;

/* ---- Sections ------------------------------------------------------------------------------ */

static archived_set *set_of(const archive *a, const section_body *s)
{
    for (archived_set *set = a->sets; set < a->sets + a->count; set++)
        if (set->section.members == s->members && set->section.occurrence == s->occurrence)
            return set;
    return NULL;
}

static hvd_status refuse_layout(const reader *r, const section_body *ours)
{
    const section_body *saved = &r->section;
    bool alike = saved->ranks == ours->ranks && saved->nodes == ours->nodes;
    return FAIL(HVD_ERR_MISMATCH,
                "%.200s is from another layout: %u rank(s) on %u node(s), and this %s has %u on "
                "%u%s; hvd_state_load_any_layout takes a file from any",
                r->in->what, saved->ranks, saved->nodes, ours->members ? "process set" : "job",
                ours->ranks, ours->nodes, alike ? ", placed differently" : "");
}

static hvd_status read_section(reader *r, const record *from)
{
    if (from->bytes != sizeof from->section || from->section.ranks == 0)
        return records_damaged(r->in, "a section is malformed");
    r->section = from->section;
    r->set = NULL;
    r->name = NULL;
    const section_body *job = &r->into->sets[0].section;
    bool own = r->section.rank == job->rank;
    archived_set *set =
        r->any_layout && r->into->only ? r->into->sets : set_of(r->into, &r->section);
    /* A set that exists has the rank that wrote this, so only that rank need miss it. */
    r->orphaned = !set && (own || r->section.rank >= job->ranks);
    if (!set)
        return HVD_OK;

    r->shares =
        r->section.layout != set->section.layout || r->section.members != set->section.members;
    if (r->shares && !r->any_layout)
        return refuse_layout(r, &set->section);
    set->sections_due = r->shares ? r->section.ranks : 1;
    if (r->shares || own) {
        if (set->sections_seen > 0 && r->section.rank <= set->latest_rank)
            return records_damaged(r->in, "a rank comes twice, or out of order");
        set->latest_rank = r->section.rank;
        r->set = set;
        set->sections_seen++;
        set->staged.unnamed_uses = r->section.unnamed_uses;
        set->staged.unlisted_uses = r->section.unlisted_uses;
    }
    return HVD_OK;
}

static hvd_status check_complete(const reader *r)
{
    for (size_t i = 0; i < r->into->count; i++) {
        const archived_set *set = &r->into->sets[i];
        if (set->sections_seen != set->sections_due || (i == 0 && set->sections_due == 0))
            return FAIL(HVD_ERR_MISMATCH,
                        "%.200s lacks state that rank %u needs; it may be another rank's export",
                        r->in->what, set->section.rank);
    }
    return HVD_OK;
}

/* ---- Names --------------------------------------------------------------------------------- */

enum { NAME, CODEC, ALGORITHM, TEXTS };

static bool split_texts(const record *from, const char *texts[TEXTS])
{
    if (from->bytes < offsetof(name_body, texts))
        return false;
    const char *next = from->name.texts;
    const char *end = next + (from->bytes - offsetof(name_body, texts));
    for (int i = 0; i < TEXTS; i++) {
        texts[i] = next;
        if (!(next = memchr(next, 0, (size_t)(end - next))))
            return false;
        next++;
    }
    return next == end && *texts[NAME] && strlen(texts[CODEC]) < HVD_CODEC_NAME_SIZE;
}

static bool is_credible(const name_body *b)
{
    return b->count <= MAX_VALUES && (b->value_bytes == 4 || b->value_bytes == 8) &&
           isfinite(b->residual_carry) && isfinite(b->momentum_carry) &&
           (b->kept_for != 0 || b->kept_bytes == 0);
}

/* hvd_statistics hands out text that lasts. */
static const char *lasting_algorithm(const char *text)
{
    static const char *const known[] = {"ring", "tree",   "direct", "two-level",
                                        "swap", "served", "inline", "node"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcmp(text, known[i]) == 0)
            return known[i];
    return NULL;
}

static hvd_status make_store(reader *r, store *made, size_t bytes, size_t of_them_saved)
{
    if (of_them_saved > r->allowance)
        return records_cut_short(r->in);
    r->allowance -= of_them_saved;
    return store_fit(made, bytes, HOST_MEMORY);
}

static hvd_status make_stores(reader *r, codec_state *s, size_t kept_bytes)
{
    slicing cut = codec_state_cut(s, r->set->pipe);
    size_t size = element_size(s->kind);
    size_t driven = 0;
    EACH_DRIVEN (slice, cut)
        driven += slice_span(cut, slice).count;
    if (s->residual_carry != 0)
        TRY(make_store(r, &s->residual, slices_held(cut) * size, driven * size));
    if (s->momentum_carry != 0)
        TRY(make_store(r, &s->momentum, slices_held(cut) * size, driven * size));
    return s->kept_for ? make_store(r, &s->kept, kept_bytes, kept_bytes) : HVD_OK;
}

static hvd_status check_repeat(const reader *r, const codec_state *again)
{
    const codec_state *s = &r->name->state;
    if (!r->shares)
        return records_damaged(r->in, "a name comes twice");
    if (s->count != again->count || s->kind != again->kind ||
        s->residual_carry != again->residual_carry || s->momentum_carry != again->momentum_carry)
        return FAIL(HVD_ERR_MISMATCH, "the ranks that saved %.200s disagreed on the name \"%.80s\"",
                    r->in->what, r->name->name);
    return HVD_OK;
}

static hvd_status read_name(reader *r, const record *from)
{
    const name_body *b = &from->name;
    const char *texts[TEXTS];
    if (r->section.ranks == 0 || !split_texts(from, texts) || !is_credible(b))
        return records_damaged(r->in, "a name is malformed");
    /* Only a codec knows what it has kept, so on another layout it starts afresh. */
    codec_state s = {.uses = b->uses,
                     .count = b->count,
                     .kind = b->value_bytes == 8 ? HVD_FLOAT64 : HVD_FLOAT32,
                     .residual_carry = b->residual_carry,
                     .momentum_carry = b->momentum_carry,
                     .kept_for = r->set && r->shares ? 0 : b->kept_for};
    if (r->orphaned && codec_state_holds(&s))
        return FAIL(HVD_ERR_MISMATCH,
                    "%.200s holds \"%.80s\" for a process set of %u rank(s), with rank %u, that "
                    "this job lacks; make the set before loading",
                    r->in->what, texts[NAME], r->section.ranks, r->section.rank);
    if (!r->set)
        return HVD_OK;
    TRY(names_take(&r->set->staged, texts[NAME], &r->name));
    if (r->name->listed)
        return check_repeat(r, &s);
    names_keep(&r->set->staged, r->name);
    r->name->state = s;
    memcpy(r->name->statistics.codec, texts[CODEC], strlen(texts[CODEC]) + 1);
    r->name->statistics.algorithm = lasting_algorithm(texts[ALGORITHM]);
    return make_stores(r, &r->name->state, b->kept_bytes);
}

/* ---- Runs ---------------------------------------------------------------------------------- */

static double saturated(double x, double largest)
{
    return x > largest ? largest : x < -largest ? -largest : x;
}

/* With 0 `ways` it copies, and otherwise adds one of that many shares. False if a value is not
 * finite. */
static bool take_values(void *to, const void *from, size_t count, bool doubles, int ways)
{
    for (size_t i = 0; i < count; i++) {
        double x = doubles ? ((const double *)from)[i] : ((const float *)from)[i];
        if (!isfinite(x))
            return false;
        if (doubles)
            ((double *)to)[i] = ways ? saturated(((double *)to)[i] + x / ways, DBL_MAX) : x;
        else
            ((float *)to)[i] = (float)(ways ? saturated(((float *)to)[i] + x / ways, FLT_MAX) : x);
    }
    return true;
}

static bool lies_within(uint64_t first, size_t count, size_t whole)
{
    return first <= whole && count <= whole - first;
}

static hvd_status read_values(reader *r, const run_body *run, size_t bytes, store *into,
                              double carry)
{
    const codec_state *s = &r->name->state;
    size_t size = element_size(s->kind);
    if (carry == 0 || bytes % size != 0 || !lies_within(run->first, bytes / size, s->count))
        return records_damaged(r->in, "values lie outside their name");
    slicing cut = codec_state_cut(s, r->set->pipe);
    size_t run_end = run->first + bytes / size;
    EACH_DRIVEN (slice, cut) {
        span ours = slice_span(cut, slice);
        size_t first = ours.first > run->first ? ours.first : run->first;
        size_t end = ours.first + ours.count < run_end ? ours.first + ours.count : run_end;
        if (first < end &&
            !take_values(into->data + (slice_held_at(cut, slice) + first - ours.first) * size,
                         run->bytes + (first - run->first) * size, end - first,
                         s->kind == HVD_FLOAT64, r->shares ? r->set->pipe->layout->nodes : 0))
            return records_damaged(r->in, "a value is not finite");
    }
    return HVD_OK;
}

static hvd_status read_run(reader *r, const record *from)
{
    if (r->section.ranks == 0 || from->bytes <= sizeof from->run.first || (r->set && !r->name))
        return records_damaged(r->in, "a run is malformed");
    if (!r->set)
        return HVD_OK;
    codec_state *s = &r->name->state;
    size_t bytes = from->bytes - sizeof from->run.first;
    if (from->kind == RECORD_RESIDUAL)
        return read_values(r, &from->run, bytes, &s->residual, s->residual_carry);
    if (from->kind == RECORD_MOMENTUM)
        return read_values(r, &from->run, bytes, &s->momentum, s->momentum_carry);
    if (r->shares)
        return HVD_OK;
    if (!lies_within(from->run.first, bytes, s->kept.bytes))
        return records_damaged(r->in, "a codec's bytes lie outside their name");
    return store_write(&s->kept, from->run.first, from->run.bytes, bytes);
}

static hvd_status read_stream(reader *r)
{
    record *next = r->into->room;
    r->section = (section_body){0};
    TRY(records_open(r->in, next));
    for (;;) {
        TRY(records_get(r->in, next));
        switch (next->kind) {
        case RECORD_SECTION: TRY(read_section(r, next)); break;
        case RECORD_NAME: TRY(read_name(r, next)); break;
        case RECORD_RESIDUAL:
        case RECORD_MOMENTUM:
        case RECORD_KEPT: TRY(read_run(r, next)); break;
        case RECORD_END: return HVD_OK;
        default: return records_damaged(r->in, "a record is of no known kind");
        }
    }
}

hvd_status archive_read(archive *a, record_source *in, bool any_layout)
{
    reader r = {.into = a, .in = in, .any_layout = any_layout, .allowance = in->bytes};
    do
        TRY(read_stream(&r));
    while (in->at < in->bytes);
    return check_complete(&r);
}

void archive_settle(archive *a, bool replace)
{
    for (archived_set *set = a->sets; set < a->sets + a->count; set++) {
        names_free(replace ? set->names : &set->staged);
        if (replace)
            *set->names = set->staged;
        set->staged = (names){0};
        set->sections_seen = set->sections_due = 0;
    }
}
