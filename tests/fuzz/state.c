/* Saved state, damaged, mostly with its checksums made right again. What is taken must also export
 * and import. The first byte chooses the reader's layout, and whether checksums are mended. */
#include "src/device/device.h"
#include "src/state/archive.h"
#include "src/state/checksum.h"
#include "tests/fuzz/fuzz.h"

enum { MAGIC = 8, ROOM = 1 << 16, VALUES = 130, KEPT = 24 };
enum { ANY_LAYOUT = 1, LEAVES_CHECKSUMS = 2, LARGER_JOB = 4 };

typedef struct stream {
    uint8_t data[ROOM];
    size_t size, at;
} stream;

static hvd_status append(void *to, const void *data, size_t bytes)
{
    stream *s = to;
    INSIST(bytes <= ROOM - s->size);
    memcpy(s->data + s->size, data, bytes);
    s->size += bytes;
    return HVD_OK;
}

static hvd_status fetch(void *from, void *data, size_t bytes)
{
    stream *s = from;
    INSIST(bytes <= s->size - s->at);
    memcpy(data, s->data + s->at, bytes);
    s->at += bytes;
    return HVD_OK;
}

typedef struct rank {
    layout layout;
    pipeline pipeline;
    names names;
    archived_set set;
    archive archive;
} rank;

static void open_rank(rank *r, int size)
{
    static record room;
    *r = (rank){.set = {.names = &r->names, .pipe = &r->pipeline},
                .archive = {&r->set, 1, &room, NULL}};
    INSIST(layout_make(&r->layout, 0, size, (const int[]){0, 0, 1}) == HVD_OK);
    r->pipeline = pipeline_for(&r->layout, 1);
    archive_identify(&r->archive);
}

static void close_rank(rank *r)
{
    names_free(&r->names);
    layout_free(&r->layout);
}

static void export_to(const rank *r, stream *s)
{
    s->size = s->at = 0;
    INSIST(archive_export(&r->archive, &(record_sink){.write = append, .to = s}) == HVD_OK);
}

static hvd_status import_from(rank *r, stream *s, bool any_layout)
{
    record_source in = {.read = fetch, .from = s, .what = "the input", .bytes = s->size};
    hvd_status status = archive_read(&r->archive, &in, any_layout);
    archive_settle(&r->archive, status == HVD_OK);
    return status;
}

static void make_specimen(stream *s)
{
    rank r;
    open_rank(&r, 1);
    for (int i = 0; i < 2; i++) {
        named *n = NULL;
        INSIST(names_take(&r.names, i ? "a" : "b", &n) == HVD_OK);
        names_keep(&r.names, n);
        codec_state *state = &n->state;
        *state = (codec_state){.count = i ? 3 : VALUES,
                               .kind = (hvd_type)i,
                               .residual_carry = 1,
                               .momentum_carry = i,
                               .kept_for = 9};
        size_t bytes = slices_held(codec_state_cut(state, &r.pipeline)) * element_size(state->kind);
        INSIST(store_fit(&state->residual, bytes, HOST_MEMORY) == HVD_OK);
        INSIST(store_fit(&state->momentum, bytes, HOST_MEMORY) == HVD_OK);
        INSIST(store_fit(&state->kept, KEPT, HOST_MEMORY) == HVD_OK);
    }
    export_to(&r, s);
    INSIST(import_from(&r, s, false) == HVD_OK);
    s->at = 0;
    close_rank(&r);
}

static void mend_checksums(stream *s)
{
    uint64_t sum = 0;
    for (size_t at = MAGIC; s->size - at >= RECORD_HEAD + sizeof sum; at += sizeof sum) {
        uint32_t body = 0;
        memcpy(&body, s->data + at + offsetof(record, bytes), sizeof body);
        if (body > s->size - at - RECORD_HEAD - sizeof sum)
            return;
        sum = checksum(sum, s->data + at, RECORD_HEAD + body);
        at += RECORD_HEAD + body;
        memcpy(s->data + at, &sum, sizeof sum);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static stream s;
    if (size == 0)
        return 0;
    make_specimen(&s);
    damage(s.data, s.size, data + 1, size - 1);
    if (!(data[0] & LEAVES_CHECKSUMS))
        mend_checksums(&s);
    rank r;
    open_rank(&r, data[0] & LARGER_JOB ? 3 : 1);
    if (import_from(&r, &s, data[0] & ANY_LAYOUT) == HVD_OK) {
        export_to(&r, &s);
        INSIST(import_from(&r, &s, false) == HVD_OK);
    } else {
        INSIST(r.names.count == 0 && *hvd_last_error());
    }
    close_rank(&r);
    return 0;
}
