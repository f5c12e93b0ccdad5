/* A cluster and a forecast, as JSON. */
#include "src/cli/plan_json.h"

#include "src/base/utf8.h"
#include "src/cli/plan_report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Values -------------------------------------------------------------------------------- */

static void *allocate_or_exit(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory) {
        fputs("hvd: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void set_number(json_t *object, const char *key, double value)
{
    bool is_whole = fabs(value) < 0x1p53 && value == trunc(value);
    json_t *number = is_whole ? json_integer((json_int_t)value) : json_real(value);
    json_object_set_new(object, key, number ? number : json_null());
}

/* The cost model has 0 for "no limit" and "never". */
static void set_unless_zero(json_t *object, const char *key, double value)
{
    set_number(object, key, value > 0 ? value : NAN);
}

void set_text(json_t *object, const char *key, const char *text)
{
    if (!text) {
        json_object_set_new(object, key, json_null());
        return;
    }
    char *valid = allocate_or_exit(2 * strlen(text) + 1), *end = valid;
    while (*text)
        end += utf8_take_character(&text, end);
    json_object_set_new(object, key, json_stringn(valid, (size_t)(end - valid)));
    free(valid);
}

void set_boolean(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

json_t *set_object(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *set_array(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

json_t *append_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

/* ---- The cluster --------------------------------------------------------------------------- */

static void describe_level(json_t *to, const cost_level *level)
{
    set_number(to, "latency", level->latency);
    set_number(to, "overhead", level->overhead);
    set_unless_zero(to, "bandwidth", level->bandwidth);
    set_unless_zero(to, "shared", level->shared);
    set_unless_zero(to, "processor", level->processor);
}

static void describe_cluster(json_t *to, const plan_cluster *cluster)
{
    const cost_cluster *c = &cluster->known.profile.cluster;
    set_text(to, "source", cluster->source);
    set_number(to, "nodes", c->nodes);
    set_number(to, "ranks", c->ranks);
    set_number(to, "domains", c->domains);
    set_number(to, "cores", c->cores);
    set_boolean(to, "gpus", cluster->known.profile.on_gpus);
    set_unless_zero(to, "measuring_seconds", cluster->known.seconds);
    describe_level(set_object(to, "numa"), &c->numa);
    describe_level(set_object(to, "node"), &c->node);
    describe_level(set_object(to, "network"), &c->network);
}

static void describe_straggler(json_t *to, const straggler *slow, const char *host)
{
    static const char *const kinds[] = {
        [SLOW_LINK] = "link", [SLOW_NODE_LINKS] = "node", [SLOW_PROCESSOR] = "processor"};
    set_text(to, "kind", kinds[slow->kind]);
    set_number(to, "node", slow->node);
    set_text(to, "host", host);
    if (slow->kind == SLOW_LINK)
        set_number(to, "other", slow->other);
    set_number(to, "rate", slow->rate);
    set_number(to, "usual", slow->usual);
}

json_t *document_open(const plan_cluster *cluster)
{
    json_set_alloc_funcs(allocate_or_exit, free);
    json_t *document = json_object();
    set_number(document, "version", 1);
    describe_cluster(set_object(document, "cluster"), cluster);
    json_t *list = set_array(document, "slow");
    const stragglers *slow = &cluster->known.slow;
    for (const straggler *each = slow->list; each < slow->list + stragglers_listed(slow); each++)
        describe_straggler(append_object(list), each, cluster->hosts[each->node]);
    return document;
}

void document_print(json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    putchar('\n');
    json_decref(document);
}

/* ---- The forecast -------------------------------------------------------------------------- */

static void describe_cost(json_t *to, const forecast *f, const cost *c)
{
    set_boolean(to, "coded", c->choice.codec != NULL);
    set_text(to, "algorithm", algorithm_name(c));
    set_unless_zero(to, "fragment", (double)c->choice.fragment);
    set_unless_zero(to, "depth", c->choice.depth);
    set_number(to, "seconds", c->seconds);
    set_number(to, "speed_up", forecast_speed_up(f, c));
    set_number(to, "sent_bytes", rint(c->wire_bytes));
    set_number(to, "scratch_bytes", rint(c->scratch));
    set_number(to, "state_bytes", rint(c->state));
    set_number(to, "nmse", c->error);
    set_text(to, "bound", bound_name(c));
}

void print_forecast_json(const plan_request *asked, const plan_calls *calls,
                         const plan_cluster *cluster, const forecast *f)
{
    json_t *document = document_open(cluster);
    set_number(document, "values", (double)calls->values);
    set_number(document, "calls", (double)calls->calls);
    set_text(document, "model", asked->model);
    json_t *codecs = set_array(document, "codecs");
    for (const codec_forecast *each = f->codecs; each < f->codecs + f->codec_count; each++) {
        json_t *item = append_object(codecs);
        set_text(item, "codec", each->name);
        set_unless_zero(item, "pays_from", (double)each->pays_from);
        describe_cost(set_object(item, "best"), f, &each->best);
        json_t *choices = set_array(item, "choices");
        for (int i = 0; i < each->schedules; i++)
            describe_cost(append_object(choices), f, &each->forced[i]);
    }
    document_print(document);
}
