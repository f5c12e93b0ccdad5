#include "src/config/parsers.h"

#include "src/base/node_list.h"
#include "src/config/words.h"

#include <string.h>
#include <strings.h>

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

static bool whole_number(parsing *p, uint64_t most, uint64_t *out)
{
    return p->text[strspn(p->text, "0123456789")] == '\0' && quantity(p, plain_units, 1, most, out);
}

/* "auto" is 0. */
static bool count_or_auto(parsing *p, int most, int *out)
{
    uint64_t count = 0;
    bool valid = word(p, "auto") || whole_number(p, (uint64_t)most, &count);
    *out = (int)count;
    return valid;
}

static bool seconds(parsing *p, double *out)
{
    uint64_t value = 0;
    if (word_is(p->text, "never|off|none|inf|infinite|unlimited"))
        p->text = "0";
    bool valid = duration_read(p->text, &value);
    quantity_write(value, duration_units, p->canonical);
    *out = (double)value / NANOSECONDS;
    return valid;
}

/* ---- Parsers ------------------------------------------------------------------------------- */

bool parse_codec(parsing *p)
{
    if (!codec_parse(p->text, &p->into->codec, p->why, sizeof p->why))
        return false;
    snprintf(p->canonical, CANONICAL_GROWTH, "%s", p->into->codec.name);
    return true;
}

bool parse_algorithm(parsing *p)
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

bool parse_selective(parsing *p)
{
    return on_or_off(p, &p->into->selective);
}

bool parse_threshold(parsing *p)
{
    p->into->threshold = THRESHOLD_AUTO;
    return word(p, "auto") || bytes(p, 0, SIZE_MAX, &p->into->threshold);
}

bool parse_profile(parsing *p)
{
    bool none = word(p, "auto|none|" OFF);
    p->into->profile = none ? NULL : memcpy(p->canonical, p->text, strlen(p->text) + 1);
    return true;
}

bool parse_link(parsing *p)
{
    uint64_t rate = 0, latency = 0;
    if (!word(p, "auto")) {
        if (rate_doubt(p->text))
            snprintf(p->why, sizeof p->why, "%s", rate_doubt(p->text));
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

bool parse_node_map(parsing *p)
{
    p->into->node_map = NULL;
    if (word(p, "auto"))
        return true;
    p->into->node_map = p->canonical;
    if (word(p, NODE_PER_RANK))
        return true;
    char *end = p->canonical;
    for (int node = 0; node_list_next(&p->text, &node);)
        end += sprintf(end, "%s%d", end == p->canonical ? "" : ",", node);
    return *p->text == '\0';
}

bool parse_fragment(parsing *p)
{
    p->into->fragment_bytes = 0;
    return word(p, "auto") || bytes(p, 1 << 10, 512 << 10, &p->into->fragment_bytes);
}

bool parse_depth(parsing *p)
{
    return count_or_auto(p, 32, &p->into->depth);
}

bool parse_shared_memory(parsing *p)
{
    p->into->shared_memory = SIZE_MAX;
    if (word_is(p->text, OFF "|none"))
        p->text = "0";
    return word(p, "unlimited|auto|" ON) || bytes(p, 0, SIZE_MAX, &p->into->shared_memory);
}

static bool on_off_or_auto(parsing *p, choice *into)
{
    bool on = false, stated = on_or_off(p, &on);
    choice forced = on ? CHOICE_ON : CHOICE_OFF;
    *into = stated ? forced : CHOICE_AUTO;
    return stated || word(p, "auto");
}

bool parse_nccl(parsing *p)
{
    return on_off_or_auto(p, &p->into->nccl);
}

bool parse_cuda_ipc(parsing *p)
{
    return on_or_off(p, &p->into->cuda_ipc);
}

bool parse_cuda_aware(parsing *p)
{
    return on_off_or_auto(p, &p->into->cuda_aware);
}

bool parse_simd(parsing *p)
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

bool parse_threads(parsing *p)
{
    return count_or_auto(p, MAX_THREADS, &p->into->threads);
}

bool parse_stall_warning(parsing *p)
{
    return seconds(p, &p->into->stall_warning);
}

bool parse_timeout(parsing *p)
{
    return seconds(p, &p->into->timeout);
}

bool parse_log(parsing *p)
{
    p->into->log = word(p, "debug") ? LOG_DEBUG : word(p, "info|" ON) ? LOG_INFO : LOG_OFF;
    return p->into->log != LOG_OFF || word(p, OFF);
}

bool parse_timeline(parsing *p)
{
    bool off = word(p, OFF "|dynamic"); /* Horovod's word for "only when a call starts one" */
    p->into->timeline = off ? NULL : memcpy(p->canonical, p->text, strlen(p->text) + 1);
    return true;
}

const char *const collective_group_names[CALL_GROUPS] = {"sums", "alltoall", "allgather", "bcast"};

static bool add_calls(bool *calls, const char *text, size_t length)
{
    static const char *const spellings[CALL_GROUPS] = {
        "sums|sum|allreduce|reduce|reduce_scatter|reduce_scatter_block", "alltoall|alltoallv",
        "allgather|allgatherv", "bcast|broadcast"};
    char item[32];
    if (snprintf(item, sizeof item, "%.*s", (int)length, text) >= (int)sizeof item)
        return false;
    const char *name = strncasecmp(item, "MPI_", 4) == 0 ? item + 4 : item;
    bool known = false;
    for (int group = 0; group < CALL_GROUPS; group++)
        if (word_is(name, spellings[group]) || word_is(name, "all"))
            known = calls[group] = true;
    return known;
}

bool parse_calls(parsing *p)
{
    static const char between[] = "," BLANKS;
    bool *calls = memset(p->into->calls, 0, sizeof p->into->calls);
    for (const char *item = p->text; *(item += strspn(item, between));) {
        size_t length = strcspn(item, between);
        if (!add_calls(calls, item, length))
            return false;
        item += length;
    }
    calls[SUMS] = true;
    char *end = p->canonical;
    for (int group = 0; group < CALL_GROUPS; group++)
        if (calls[group])
            end += sprintf(end, group == SUMS ? "%s" : ",%s", collective_group_names[group]);
    return true;
}

bool parse_report(parsing *p)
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
    if (*count == MAX_OBSERVED)
        return false;
    list[(*count)++] = added;
    size_t used = strlen(p->canonical);
    snprintf(p->canonical + used, room - used, "%s%s", used ? "," : "", added.name);
    return true;
}

bool parse_observe(parsing *p)
{
    size_t room = strlen(p->text) + CANONICAL_GROWTH;
    p->into->observe.count = 0;
    if (word(p, OFF))
        return true;
    for (const char *item = word_is(p->text, ON) ? USUALLY_OBSERVED : p->text;; item++) {
        size_t length = codec_list_item(item);
        if (!add_observed(p, item, length, room))
            return false;
        item += length;
        if (!*item)
            return true;
    }
}

bool parse_audit(parsing *p)
{
    p->into->audit = 0;
    return word(p, OFF) || whole_number(p, UINT64_MAX, &p->into->audit);
}
