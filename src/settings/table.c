#include "src/settings/table.h"

#include "src/settings/words.h"
#include "src/topology/node_map.h"

#include <string.h>

#define NO_STALL_CHECK "HOROVOD_STALL_CHECK_DISABLE"
#define USUALLY_OBSERVED "lossless,bf16,q8,q4"

static const double NANOSECONDS = 1e9;

/* ---- Kinds of value. Each is true if the text is of its kind, and then has spelled it. ------ */

/* One of `words`, spelled as the first. */
static bool word(parsing *p, const char *words)
{
    if (!word_is(p->text, words))
        return false;
    snprintf(p->canonical, CANONICAL_GROWTH, "%.*s", (int)strcspn(words, "|"), words);
    return true;
}

static bool on_or_off(parsing *p, bool *out)
{
    *out = word(p, ON);
    return *out || word(p, OFF);
}

static bool quantity(parsing *p, const unit *units, uint64_t least, uint64_t most, uint64_t *out)
{
    if (!quantity_read(p->text, strlen(p->text), units, out) || *out < least || *out > most)
        return false;
    quantity_write(*out, units, p->canonical);
    return true;
}

static bool bytes(parsing *p, size_t least, size_t most, size_t *out)
{
    uint64_t value = 0;
    bool valid = quantity(p, size_units, least, most, &value);
    *out = (size_t)value;
    return valid;
}

static bool seconds(parsing *p, double *out)
{
    uint64_t value = 0;
    if (word_is(p->text, "never|off|none|inf"))
        p->text = "0";
    bool valid = quantity(p, duration_units, 0, UINT64_MAX, &value);
    *out = (double)value / NANOSECONDS;
    return valid;
}

/* ---- Parsers ------------------------------------------------------------------------------- */

static bool parse_codec(parsing *p)
{
    if (!codec_parse(p->text, &p->into->codec, p->why, sizeof p->why))
        return false;
    snprintf(p->canonical, CANONICAL_GROWTH, "%s", p->into->codec.name);
    return true;
}

static bool parse_algorithm(parsing *p)
{
    static const char *const names[] = {
        [HVD_ALGORITHM_AUTO] = "auto",
        [HVD_ALGORITHM_RING] = "ring",
        [HVD_ALGORITHM_TREE] = "tree",
        [HVD_ALGORITHM_DIRECT] = "direct",
        [HVD_ALGORITHM_TWO_LEVEL] = "two-level|two_level|twolevel",
    };
    for (hvd_algorithm each = HVD_ALGORITHM_AUTO; each <= HVD_ALGORITHM_TWO_LEVEL; each++) {
        p->into->algorithm = each;
        if (word(p, names[each]))
            return true;
    }
    return false;
}

static bool parse_selective(parsing *p)
{
    return on_or_off(p, &p->into->selective);
}

static bool parse_threshold(parsing *p)
{
    p->into->threshold = THRESHOLD_AUTO;
    return word(p, "auto") || bytes(p, 0, SIZE_MAX, &p->into->threshold);
}

static bool parse_profile(parsing *p)
{
    bool none = word(p, "auto|none|" OFF);
    p->into->profile = none ? NULL : memcpy(p->canonical, p->text, strlen(p->text) + 1);
    return true;
}

static bool parse_link(parsing *p)
{
    uint64_t rate = 0, latency = 0;
    if (!word(p, "auto")) {
        if (!link_read(p->text, &rate, &latency))
            return false;
        char first[QUANTITY_TEXT], second[QUANTITY_TEXT];
        quantity_write(rate, rate_units, first);
        quantity_write(latency, latency_units, second);
        sprintf(p->canonical, "%s%s%s", first, latency ? ", " : "", latency ? second : "");
    }
    p->into->link.bytes_per_second = (double)rate / 8;
    p->into->link.seconds = (double)latency / NANOSECONDS;
    return true;
}

static bool parse_node_map(parsing *p)
{
    p->into->node_map = NULL;
    if (word(p, "auto"))
        return true;
    p->into->node_map = p->canonical;
    if (word(p, NODE_PER_RANK))
        return true;
    char *end = p->canonical;
    for (int node = 0; node_map_next(&p->text, &node);)
        end += sprintf(end, "%s%d", end == p->canonical ? "" : ",", node);
    return *p->text == '\0';
}

static bool parse_fragment(parsing *p)
{
    p->into->fragment_bytes = 0;
    return word(p, "auto") || bytes(p, 1 << 10, 512 << 10, &p->into->fragment_bytes);
}

static bool parse_depth(parsing *p)
{
    uint64_t depth = 0;
    bool whole = p->text[strspn(p->text, "0123456789")] == '\0';
    bool valid = word(p, "auto") || (whole && quantity(p, plain_units, 1, 32, &depth));
    p->into->depth = (int)depth;
    return valid;
}

static bool parse_shared_memory(parsing *p)
{
    p->into->shared_memory = SIZE_MAX;
    if (word_is(p->text, OFF "|none"))
        p->text = "0";
    return word(p, "unlimited|auto|" ON) || bytes(p, 0, SIZE_MAX, &p->into->shared_memory);
}

static bool parse_nccl(parsing *p)
{
    return on_or_off(p, &p->into->nccl);
}

static bool parse_cuda_aware(parsing *p)
{
    bool on = false, stated = on_or_off(p, &on);
    choice forced = on ? CHOICE_ON : CHOICE_OFF;
    p->into->cuda_aware = stated ? forced : CHOICE_AUTO;
    return stated || word(p, "auto");
}

static bool parse_simd(parsing *p)
{
    if (word_is(p->text, "auto"))
        p->text = lane_set_name(lane_set_best());
    for (lane_set each = LANES_SCALAR; each < LANE_SETS; each++) {
        if (each == LANES_CUDA || !word(p, lane_set_name(each)))
            continue;
        p->into->simd = each;
        snprintf(p->why, sizeof p->why, "this CPU or build lacks it; the best here is %s",
                 lane_set_name(lane_set_best()));
        return lane_set_runs_here(each);
    }
    return false;
}

static bool parse_stall_warning(parsing *p)
{
    return seconds(p, &p->into->stall_warning);
}

static bool parse_timeout(parsing *p)
{
    return seconds(p, &p->into->timeout);
}

static bool parse_timeline(parsing *p)
{
    bool off = word(p, OFF "|dynamic"); /* Horovod's word for "only when a call starts one" */
    p->into->timeline = off ? NULL : memcpy(p->canonical, p->text, strlen(p->text) + 1);
    return true;
}

static bool parse_report(parsing *p)
{
    p->into->report = NULL;
    if (word(p, OFF))
        return true;
    if (!word(p, REPORT_TO_STDERR "|" ON))
        memcpy(p->canonical, p->text, strlen(p->text) + 1);
    p->into->report = p->canonical;
    return true;
}

/* Appends one codec of a list, unless it is there already. */
static bool add_observed(parsing *p, const char *text, size_t length, size_t room)
{
    char item[2 * CODEC_NAME];
    codec_choice added, *list = p->into->observe.codecs;
    int *count = &p->into->observe.count;
    if (snprintf(item, sizeof item, "%.*s", (int)length, text) >= (int)sizeof item ||
        !codec_parse(item, &added, p->why, sizeof p->why))
        return false;
    if (settings_check_stateless(&added) != HVD_OK) {
        snprintf(p->why, sizeof p->why, "%s", hvd_last_error());
        return false;
    }
    for (int i = 0; i < *count; i++)
        if (strcmp(list[i].name, added.name) == 0)
            return true;
    if (*count == MOST_OBSERVED)
        return false;
    list[(*count)++] = added;
    size_t used = strlen(p->canonical);
    snprintf(p->canonical + used, room - used, "%s%s", used ? "," : "", added.name);
    return true;
}

/* A codec's own ",key=value" does not start another. */
static size_t codec_length(const char *list)
{
    size_t length = strcspn(list, ",");
    while (list[length] && list[length + 1 + strcspn(list + length + 1, ",=")] == '=')
        length += 1 + strcspn(list + length + 1, ",");
    return length;
}

static bool parse_observe(parsing *p)
{
    size_t room = strlen(p->text) + CANONICAL_GROWTH;
    p->into->observe.count = 0;
    if (word(p, OFF))
        return true;
    for (const char *item = word_is(p->text, ON) ? USUALLY_OBSERVED : p->text;; item++) {
        size_t length = codec_length(item);
        if (!add_observed(p, item, length, room))
            return false;
        item += length;
        if (!*item)
            return true;
    }
}

static bool parse_audit(parsing *p)
{
    p->into->audit = 0;
    bool whole = p->text[strspn(p->text, "0123456789")] == '\0';
    return word(p, OFF) || (whole && quantity(p, plain_units, 1, UINT64_MAX, &p->into->audit));
}

/* ---- The table ----------------------------------------------------------------------------- */

enum { PER_RANK, SHARED };

const setting setting_table[] = {
    {"HVD_CODEC", parse_codec, SHARED, "none", "a codec, such as `none`, `bf16` or `q4`",
     "The codec for calls that name none.", NULL},
    {"HVD_ALGORITHM", parse_algorithm, SHARED, "auto",
     "`auto`, `ring`, `tree`, `direct` or `two-level`",
     "The schedule between nodes, for calls that name none.", NULL},
    {"HVD_SELECTIVE", parse_selective, SHARED, "on", "`on` or `off`",
     "On, a call goes exact where its codec would not pay. Off, the codec applies to every float "
     "sum and average, however small, and on a single node each rank acts as a node.",
     NULL},
    {"HVD_THRESHOLD", parse_threshold, SHARED, "auto", "`auto`, or a size, such as `64K`",
     "With a size, a codec runs on calls between nodes of that size or more, whatever the link, "
     "and "
     "nothing is measured. It counts while `HVD_SELECTIVE` is on.",
     NULL},
    {"HVD_LINK", parse_link, SHARED, "auto",
     "`auto`, or a rate and an optional latency, such as `10gbit` or `10gbit,50us`",
     "States the link between nodes, in place of measuring it.", NULL},
    {"HVD_PROFILE", parse_profile, SHARED, "auto", "`auto`, or a file name",
     "A profile that `hvd plan --save` wrote, in place of measuring one. Rank 0 reads it, and "
     "`HVD_LINK` overrides its link.",
     NULL},
    {"HVD_NODE_MAP", parse_node_map, SHARED, "auto",
     "`auto`, `rank`, or a number for each rank, such as `0,0,1`",
     "The node of each rank; `rank` gives each its own. It can only split real nodes.", NULL},
    {"HVD_FRAGMENT", parse_fragment, SHARED, "auto", "`auto`, or a size from `1K` to `512K`",
     "The size that messages between nodes aim at; a coded one is at least a group.", NULL},
    {"HVD_DEPTH", parse_depth, SHARED, "auto", "`auto`, or a whole number from `1` to `32`",
     "How many fragments are in flight at once.", NULL},
    {"HVD_SHARED_MEMORY", parse_shared_memory, SHARED, "unlimited",
     "`unlimited`, `off`, or a size, such as `64M`",
     "The most shared memory that a node may use. When it is short the depth is lowered, and at "
     "last every rank acts as its own node.",
     NULL},
    {"HVD_NCCL", parse_nccl, SHARED, "on", "`on` or `off`",
     "Whether GPU buffers may go through NCCL inside a node.", NULL},
    {"HVD_CUDA_AWARE", parse_cuda_aware, SHARED, "auto", "`auto`, `on` or `off`",
     "`auto` hands device memory to MPI if MPI supports that and no NCCL communicator is in use. "
     "`on` does so beside NCCL too, alternating the two. `off` always stages through the host.",
     NULL},
    {"HVD_SIMD", parse_simd, PER_RANK, "auto", "`auto`, `scalar` or `avx2`",
     "The instructions for host kernels; `auto` is the best that the CPU has, and one that it "
     "lacks is an error. It never changes a result.",
     NULL},
    {"HVD_STALL_WARNING", parse_stall_warning, SHARED, "60", "seconds, or `0` for never",
     "How long a call waits before it warns, naming the ranks that are missing.",
     &(const synonym){"HOROVOD_STALL_CHECK_TIME_SECONDS", NO_STALL_CHECK}},
    {"HVD_TIMEOUT", parse_timeout, SHARED, "1800", "seconds, or `0` for never",
     "How long a call waits before it fails with `HVD_ERR_TIMEOUT`.",
     &(const synonym){"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS", NO_STALL_CHECK}},
    {"HVD_TIMELINE", parse_timeline, SHARED, "off", "`off`, or a file name",
     "Where rank 0 writes a trace of its calls, which Perfetto opens. With `%r` in the name, each "
     "rank writes a file of its own.",
     &(const synonym){"HOROVOD_TIMELINE", NULL}},
    {"HVD_REPORT", parse_report, SHARED, "off", "`off`, `on` for stderr, or a file name",
     "Where rank 0 lists the drop-in's calls at exit. With `%r` in the name, each rank writes a "
     "file of its own.",
     NULL},
    {"HVD_OBSERVE", parse_observe, SHARED, "off",
     "`off`, `on` for `" USUALLY_OBSERVED "`, or up to 8 codecs with commas between",
     "The drop-in returns MPI's own results, and reports what each codec would have done. It "
     "overrides `HVD_CODEC` and `HVD_AUDIT` there.",
     NULL},
    {"HVD_AUDIT", parse_audit, SHARED, "off", "`off`, or a whole number N",
     "The drop-in repeats every Nth coded call in MPI, and reports the error and the time saved.",
     NULL},
};
_Static_assert(sizeof setting_table == SETTINGS * sizeof(setting), "SETTINGS counts the table");

void setting_table_write(FILE *file)
{
    fputs("| setting | values | default | ranks | meaning |\n|---|---|---|---|---|\n", file);
    for (const setting *s = setting_table; s < setting_table + SETTINGS; s++) {
        fprintf(file, "| `%s` | %s | `%s` | %s | %s", s->name, s->accepts, s->initial,
                s->shared ? "agree" : "may differ", s->help);
        if (s->horovod)
            fprintf(file, " If unset, `%s` stands for it.", s->horovod->name);
        if (s->horovod && s->horovod->disabled_by)
            fprintf(file, " `%s=1` overrides that with `0`.", s->horovod->disabled_by);
        fputs(" |\n", file);
    }
}
