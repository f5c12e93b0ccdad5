/* The format of saved state, and its reader, on jobs that exist in this process alone. */
#include "src/device/device.h"
#include "src/state/archive.h"
#include "src/state/checksum.h"
#include "src/state/manage.h"
#include "tests/unit/draw.h"

#include <float.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MAX_RANKS = 40, MAX_SETS = 3, COUNT = 300, KEPT = 24 };

static record room;

/* One rank. After the set of all ranks, ranks 1 and 2 may have two more sets, of just those two. */
typedef struct member {
    layout layouts[MAX_SETS];
    pipeline teams[MAX_SETS];
    names names[MAX_SETS];
    archived_set sets[MAX_SETS];
    archive archive;
} member;

static void join(member *m, int rank, int size, const int *nodes, int pairs)
{
    static const int pair[] = {1, 2};
    size_t count = rank == 1 || rank == 2 ? 1 + (size_t)pairs : 1;
    *m = (member){.archive = {m->sets, count, &room, NULL}};
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(i == 0 ? layout_make(&m->layouts[i], rank, size, nodes)
                                : layout_make(&m->layouts[i], rank - 1, 2, NULL),
                         HVD_OK);
        m->teams[i] = pipeline_for(&m->layouts[i], 1);
        m->sets[i] =
            (archived_set){.names = &m->names[i], .pipe = &m->teams[i], .members = i ? pair : NULL};
    }
    archive_identify(&m->archive);
}

static void leave(member *m)
{
    for (size_t i = 0; i < m->archive.count; i++) {
        names_free(&m->names[i]);
        layout_free(&m->layouts[i]);
    }
}

/* Element e of the residual is `base` + e. */
static named *give_state(member *m, size_t set, float base)
{
    named *n = NULL;
    assert_int_equal(names_take(&m->names[set], "w", &n), HVD_OK);
    names_keep(&m->names[set], n);
    codec_state *s = &n->state;
    *s = (codec_state){.uses = 7, .count = COUNT, .residual_carry = 2, .kept_for = 9};
    slicing cut = codec_state_cut(s, &m->teams[set]);
    assert_int_equal(store_fit(&s->residual, slices_held(cut) * 4, HOST_MEMORY), HVD_OK);
    assert_int_equal(store_fit(&s->kept, KEPT, HOST_MEMORY), HVD_OK);
    memset(s->kept.data, (int)set + 1, KEPT);
    EACH_DRIVEN (slice, cut) {
        span of = slice_span(cut, slice);
        float *held = (float *)s->residual.data + slice_held_at(cut, slice);
        for (size_t i = 0; i < of.count; i++)
            held[i] = base + (float)(of.first + i);
    }
    return n;
}

/* Checks this rank's slices against `base` + `slope` * e, and returns how many elements it has. */
static size_t check_residual(const member *m, size_t set, double base, double slope)
{
    const codec_state *s = &names_find(&m->names[set], "w")->state;
    assert_true(s->uses == 7 && s->residual_carry == 2 && s->momentum_carry == 0);
    slicing cut = codec_state_cut(s, &m->teams[set]);
    size_t seen = 0;
    EACH_DRIVEN (slice, cut) {
        span of = slice_span(cut, slice);
        const float *held = (const float *)s->residual.data + slice_held_at(cut, slice);
        for (size_t i = 0; i < of.count; i++, seen++)
            assert_true(held[i] == base + slope * (double)(of.first + i));
    }
    return seen;
}

typedef struct stream {
    unsigned char data[1 << 15];
    size_t size, at;
} stream;

static hvd_status append(void *to, const void *data, size_t bytes)
{
    stream *s = to;
    assert_true(bytes <= sizeof s->data - s->size);
    memcpy(s->data + s->size, data, bytes);
    s->size += bytes;
    return HVD_OK;
}

static hvd_status fetch(void *from, void *data, size_t bytes)
{
    stream *s = from;
    assert_true(bytes <= s->size - s->at);
    memcpy(data, s->data + s->at, bytes);
    s->at += bytes;
    return HVD_OK;
}

/* In set i, the residual of node k starts at `base` + 1000 i + k. */
static void save(stream *s, int size, const int *nodes, int pairs, float base)
{
    s->size = 0;
    record_sink out = {.write = append, .to = s};
    assert_int_equal(records_begin(&out), HVD_OK);
    for (int rank = 0; rank < size; rank++) {
        member m;
        join(&m, rank, size, nodes, pairs);
        for (size_t i = 0; i < m.archive.count; i++)
            give_state(&m, i, base + (float)(1000 * i + (size_t)m.layouts[i].node));
        assert_int_equal(archive_write(&m.archive, true, records_put, &out), HVD_OK);
        leave(&m);
    }
    assert_int_equal(records_end(&out), HVD_OK);
}

static hvd_status load(member *m, stream *s, bool any_layout)
{
    s->at = 0;
    record_source in = {.read = fetch, .from = s, .what = "it", .bytes = s->size};
    hvd_status status = archive_read(&m->archive, &in, any_layout);
    archive_settle(&m->archive, status == HVD_OK);
    return status;
}

static const int two_and_one[] = {0, 0, 1};

static void the_checksum_is_crc_64_xz(void **state)
{
    (void)state;
    for (size_t cut = 0; cut <= 9; cut++)
        assert_true(checksum(checksum(0, "123456789", cut), &"123456789"[cut], 9 - cut) ==
                    0x995dc9bbdf1939faU);
}

static void sets_of_equal_members_each_get_their_own(void **state)
{
    (void)state;
    stream s;
    save(&s, 3, two_and_one, 2, 0);
    for (int rank = 0; rank < 3; rank++) {
        member m;
        join(&m, rank, 3, two_and_one, 2);
        assert_int_equal(load(&m, &s, false), HVD_OK);
        for (size_t i = 0; i < m.archive.count; i++) {
            assert_true(check_residual(&m, i, 1000.0 * (double)i + m.layouts[i].node, 1) > 0);
            assert_int_equal(names_find(&m.names[i], "w")->state.kept.data[KEPT - 1], i + 1);
        }
        leave(&m);
    }
}

static void a_missing_set_is_refused_and_a_new_one_emptied(void **state)
{
    (void)state;
    stream s;
    member m;
    save(&s, 3, two_and_one, 2, 0);
    join(&m, 2, 3, two_and_one, 1);
    assert_int_equal(load(&m, &s, false), HVD_ERR_MISMATCH);
    assert_non_null(strstr(hvd_last_error(), "a process set of 2 rank(s), with rank 2"));
    leave(&m);
    join(&m, 0, 1, NULL, 0);
    assert_int_equal(load(&m, &s, true), HVD_ERR_MISMATCH);
    leave(&m);

    save(&s, 3, two_and_one, 1, 0);
    join(&m, 2, 3, two_and_one, 2);
    give_state(&m, 2, 0);
    assert_int_equal(load(&m, &s, false), HVD_OK);
    assert_true(m.names[1].count == 1 && m.names[2].count == 0);
    leave(&m);
}

/* The first node has more ranks than there are slices. */
static void another_layout_shares_the_sum_among_its_nodes(void **state)
{
    (void)state;
    stream s;
    save(&s, 3, two_and_one, 2, 0);
    const int nodes[MAX_RANKS] = {[35] = 1, 1, 1, 2, 3};
    size_t seen = 0;
    for (int rank = 0; rank < MAX_RANKS; rank++) {
        member m;
        join(&m, rank, MAX_RANKS, nodes, 2);
        assert_int_equal(load(&m, &s, false), HVD_ERR_MISMATCH);
        assert_int_equal(load(&m, &s, true), HVD_OK);
        seen += check_residual(&m, 0, 0.25, 0.5);
        assert_true(names_find(&m.names[0], "w")->state.kept_for == 0);
        if (rank == 2) /* its pairs are as they were */
            check_residual(&m, 2, 2001, 1);
        leave(&m);
    }
    assert_int_equal(seen, 4 * COUNT);
}

static void nothing_infinite_gets_in(void **state)
{
    (void)state;
    stream s;
    member m;
    join(&m, 0, 1, NULL, 0);
    save(&s, 3, NULL, 0, FLT_MAX);
    assert_int_equal(load(&m, &s, true), HVD_OK);
    save(&s, 1, NULL, 0, INFINITY);
    assert_int_equal(load(&m, &s, false), HVD_ERR_FILE);
    check_residual(&m, 0, FLT_MAX, 0);
    leave(&m);
}

static void every_cut_and_every_changed_byte_is_noticed(void **state)
{
    (void)state;
    stream s;
    member m;
    save(&s, 3, two_and_one, 0, 0);
    join(&m, 1, 3, two_and_one, 0);
    give_state(&m, 0, 5);
    size_t whole = s.size;
    for (size_t at = 0; at < whole; at++) {
        s.size = at;
        assert_int_equal(load(&m, &s, false), HVD_ERR_FILE);
        s.size = whole;
        s.data[at] ^= 1 << at % 8;
        assert_int_equal(load(&m, &s, false), HVD_ERR_FILE);
        s.data[at] ^= 1 << at % 8;
    }
    check_residual(&m, 0, 5, 1);
    leave(&m);
}

/* Changes the heads of some records, and gives all their checksums again. */
static void forge(stream *s, uint64_t *random)
{
    static const uint32_t telling[] = {0, 1, 2, 4, 8, COUNT, 1 << 20, 0x7ff00000, UINT32_MAX};
    uint64_t sum = 0;
    for (size_t at = 8; at + RECORD_HEAD + 80 <= sizeof s->data && at < s->size;) {
        uint32_t head[2];
        memcpy(head, s->data + at, sizeof head);
        if (draw(random) % 12 == 0) {
            uint32_t word = draw(random) % 3 ? telling[draw(random) % 9] : (uint32_t)draw(random);
            size_t words = head[1] < 72 ? 2 + head[1] / 4 : 20;
            memcpy(s->data + at + 4 * (draw(random) % words), &word, sizeof word);
            memcpy(head, s->data + at, sizeof head);
        }
        size_t bytes = RECORD_HEAD + (size_t)head[1];
        if (at + bytes + sizeof sum > s->size)
            return;
        sum = checksum(sum, s->data + at, bytes);
        memcpy(s->data + at + bytes, &sum, sizeof sum);
        at += bytes + sizeof sum;
    }
}

static void forged_records_are_refused_or_make_sound_state(void **state)
{
    (void)state;
    stream good;
    save(&good, 3, two_and_one, 2, 0);
    uint64_t random = 0;
    int outcomes[HVD_ERR_FILE + 1] = {0};
    for (int round = 0; round < 20000; round++) {
        stream s = good;
        forge(&s, &random);
        member m;
        join(&m, round % 3, 3, round % 2 ? two_and_one : NULL, 2);
        outcomes[load(&m, &s, true)]++;
        for (size_t i = 0; i < m.archive.count; i++) {
            double norm = 0;
            assert_int_equal(state_residual_norm(&m.names[i], "", &m.teams[i], &norm), HVD_OK);
            assert_false(isnan(norm));
            assert_true(state_bytes(&m.names[i], "") < 2 * s.size);
        }
        leave(&m);
    }
    assert_true(outcomes[HVD_OK] > 0 && outcomes[HVD_ERR_FILE] > 0 &&
                outcomes[HVD_ERR_MISMATCH] > 0);
    assert_int_equal(outcomes[HVD_ERR_MEMORY], 0);
}

static void a_name_in_flight_is_left_alone(void **state)
{
    (void)state;
    member m;
    join(&m, 0, 1, NULL, 0);
    named *n = give_state(&m, 0, 5);
    assert_int_equal(state_mark(m.names, ""), HVD_OK);
    n->in_flight = true;
    for (int all = 0; all < 2; all++) {
        const char *name = all ? "" : "w";
        double norm = 0;
        assert_int_equal(state_rescale(m.names, name, 3), HVD_ERR_STATE);
        assert_int_equal(state_mark(m.names, name), HVD_ERR_STATE);
        assert_int_equal(state_rollback(m.names, name), HVD_ERR_STATE);
        assert_int_equal(state_drop(m.names, name), HVD_ERR_STATE);
        assert_int_equal(state_residual_norm(m.names, name, m.teams, &norm), HVD_ERR_STATE);
    }
    assert_int_equal(state_mark(m.names, "another"), HVD_OK);
    check_residual(&m, 0, 5, 1);
    leave(&m);
}

static void a_mark_keeps_its_memory_and_covers_what_a_codec_keeps(void **state)
{
    (void)state;
    member m;
    join(&m, 0, 1, NULL, 0);
    named *n = give_state(&m, 0, 5);
    assert_int_equal(state_mark(m.names, "w"), HVD_OK);
    const char *first = n->mark.residual.data;
    assert_int_equal(state_mark(m.names, "w"), HVD_OK);
    assert_ptr_equal(n->mark.residual.data, first);
    n->state.uses++;
    n->state.kept.data[0] = 99;
    memset(n->state.residual.data, 0, n->state.residual.bytes);
    assert_int_equal(state_rollback(m.names, "w"), HVD_OK);
    check_residual(&m, 0, 5, 1);
    assert_int_equal(n->state.kept.data[0], 1);
    leave(&m);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_is_crc_64_xz),
        cmocka_unit_test(sets_of_equal_members_each_get_their_own),
        cmocka_unit_test(a_missing_set_is_refused_and_a_new_one_emptied),
        cmocka_unit_test(another_layout_shares_the_sum_among_its_nodes),
        cmocka_unit_test(nothing_infinite_gets_in),
        cmocka_unit_test(every_cut_and_every_changed_byte_is_noticed),
        cmocka_unit_test(forged_records_are_refused_or_make_sound_state),
        cmocka_unit_test(a_name_in_flight_is_left_alone),
        cmocka_unit_test(a_mark_keeps_its_memory_and_covers_what_a_codec_keeps),
    };
    return cmocka_run_group_tests_name("archive", tests, NULL, NULL);
}
