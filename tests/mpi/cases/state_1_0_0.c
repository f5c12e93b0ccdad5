/* What release 1.0.0 stored still loads whole. Three ranks; tests/codecs/1.0.0/write.c wrote it.
 *
 * The right contents come from a reader of the documented format that shares no code with the
 * library, and are compared through exact calls, so no codec's present encoding matters. */
#include "tests/mpi/cases/state.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOLDER "tests/codecs/1.0.0/"
#define SAVED_LAYOUT "HVD_NODE_MAP=0,0,1 "
#define ALL_EXACT "HVD_THRESHOLD=1G"

enum { ROWS = 23, COLUMNS = 17, COUNT = ROWS * COLUMNS, STEPS = 3 };
enum { NAME_RECORD = 3, RESIDUAL_RECORD = 4, MOMENTUM_RECORD = 5 };

static const struct {
    const char *name;
    double residual_factor, momentum_factor;
    hvd_type type;
    bool in_set;
} names[] = {{"residual", 1, 0, HVD_FLOAT32, false},  {"float64", 1, 1, HVD_FLOAT64, false},
             {"dgc", 1, 1, HVD_FLOAT32, false},       {"powersgd", 1, 0, HVD_FLOAT32, false},
             {"grandk", 1, 0, HVD_FLOAT32, false},    {"rescaled", 0.3, 0.3, HVD_FLOAT32, false},
             {"only uses", 0, 0, HVD_FLOAT32, false}, {"in a set", 1, 0, HVD_FLOAT32, true}};

/* One name in a file or an export, with its values added up over the ranks. */
typedef struct stored {
    struct {
        uint64_t uses, count, value_bytes;
        double factors[2];
        uint64_t key, kept_bytes;
    } head;
    const char *codec;
    double sums[2][COUNT]; /* of the residual and the momentum, without their factors */
} stored;

static void add_run(stored *s, double *sums, const unsigned char *body, size_t size)
{
    uint64_t index = 0;
    memcpy(&index, body, sizeof index);
    hvd_type type = s->head.value_bytes == sizeof(double) ? HVD_FLOAT64 : HVD_FLOAT32;
    for (size_t i = 0; i < (size - sizeof index) / types[type].size && index + i < COUNT; i++)
        sums[index + i] += (double)value_load(type, body + sizeof index, i);
}

static stored find_stored(bytes file, const char *name)
{
    stored s = {.codec = ""};
    bool is_wanted = false;
    uint32_t frame[2]; /* a record's kind and the length of its body */
    for (size_t at = strlen("HVDSTATE"); at < file.size; at += sizeof frame + frame[1] + 8) {
        memcpy(frame, file.data + at, sizeof frame);
        const unsigned char *body = file.data + at + sizeof frame;
        if (frame[0] == NAME_RECORD) {
            const char *texts = (const char *)body + sizeof s.head;
            is_wanted = strcmp(texts, name) == 0;
            if (is_wanted) {
                memcpy(&s.head, body, sizeof s.head);
                s.codec = texts + strlen(name) + 1;
            }
        } else if (is_wanted && (frame[0] == RESIDUAL_RECORD || frame[0] == MOMENTUM_RECORD)) {
            add_run(&s, s.sums[frame[0] - RESIDUAL_RECORD], body, frame[1]);
        }
    }
    return s;
}

/* Sums zeros, which must bring out `factor` times `sums`. */
static void check_brought_out(trial t, const double *sums, double factor)
{
    double *got = steps_coast(t), largest = 0, off = 0;
    for (size_t i = 0; i < COUNT; i++) {
        largest = fmax(largest, fabs(factor * sums[i]));
        off = fmax(off, fabs(got[i] - factor * sums[i]));
        CHECK(isfinite(got[i]));
    }
    CHECK((largest > 0) == (factor != 0));
    CHECK_THAT(off <= 16 * (double)types[t.type].rounding * largest, "off by %g of %g", off,
               largest);
    free(got);
}

/* For a library that takes every call exact. */
static void check_contents(hvd_process_set set)
{
    bytes file = contents(FOLDER "all.state");
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (names[i].in_set && hvd_process_set_rank(set) < 0)
            continue;
        check_context("\"%s\"", names[i].name);
        stored s = find_stored(file, names[i].name);
        CHECK(s.head.uses == STEPS && s.head.factors[0] == names[i].residual_factor &&
              s.head.factors[1] == names[i].momentum_factor);
        trial t = {.count = COUNT,
                   .type = names[i].type,
                   .options = {.size = sizeof t.options,
                               .name = names[i].name,
                               .codec = "none",
                               .process_set = names[i].in_set ? set : 0}};
        hvd_statistics stats = HVD_STATISTICS_INIT;
        CHECK_OK(hvd_stats_of(&t.options, &stats));
        CHECK_TEXT(stats.codec, s.codec);
        check_brought_out(t, s.sums[0], names[i].residual_factor);
        t.options.codec = "bf16,momentum=0.5"; /* the momentum halves, and half of that is sent */
        check_brought_out(t, s.sums[1], names[i].momentum_factor / 4);
    }
    free(file.data);
}

static hvd_process_set start_with_the_set(const char *settings)
{
    hvd_process_set set = 0;
    start("%s", settings);
    CHECK_OK(hvd_add_process_set((int[]){1, 2}, 2, &set));
    return set;
}

static bytes own_export(const char *stem)
{
    char path[64];
    snprintf(path, sizeof path, FOLDER "%s.%d.export", stem, world.rank);
    return contents(path);
}

CASE(stored_by_1_0_0, a_checkpoint_loads_whole)
{
    hvd_process_set set = start_with_the_set(SAVED_LAYOUT ALL_EXACT);
    bytes exported = own_export("all");
    CHECK_OK(hvd_state_load(FOLDER "all.state"));
    check_same(snapshot(), exported);
    check_contents(set);
    free(exported.data);
}

CASE(stored_by_1_0_0, a_checkpoint_loads_on_another_layout)
{
    hvd_process_set set = start_with_the_set("HVD_NODE_MAP=rank " ALL_EXACT);
    CHECK_OK(hvd_state_load_any_layout(FOLDER "all.state"));
    check_contents(set);
}

CASE(stored_by_1_0_0, exports_import_whole)
{
    hvd_process_set set = start_with_the_set(SAVED_LAYOUT ALL_EXACT);
    bytes exported = own_export("all");
    CHECK_OK(hvd_state_import(exported.data, exported.size, NULL));
    check_same(snapshot(), exported);
    check_contents(set);
    free(exported.data);
}

/* Under another key or size, the next call would drop Q and start afresh without a word. */
CASE(stored_by_1_0_0, powersgd_goes_on_with_its_q)
{
    start(SAVED_LAYOUT "HVD_SELECTIVE=0");
    bytes exported = own_export("powersgd");
    stored before = find_stored(exported, "powersgd");
    trial t = {.count = COUNT,
               .options = {.name = "powersgd",
                           .codec = "powersgd:2",
                           .shape = (size_t[]){ROWS, COLUMNS},
                           .dimensions = 2}};
    CHECK_OK(hvd_state_import(exported.data, exported.size, HVD_OPTIONS(.name = "powersgd")));
    steps_run(t, 0, 1, NULL);
    bytes later = snapshot();
    stored after = find_stored(later, "powersgd");
    CHECK(before.head.key != 0 && before.head.kept_bytes > 0);
    CHECK(after.head.key == before.head.key && after.head.kept_bytes == before.head.kept_bytes);
    CHECK(after.head.uses == STEPS + 1);
    free(later.data);
    free(exported.data);
}
