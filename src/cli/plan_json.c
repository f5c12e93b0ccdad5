/* A cluster and a forecast, as JSON. */
#include "src/base/json.h"
#include "src/cli/plan_report.h"

void write_string(const char *key, const char *text)
{
    printf("\"%s\": ", key);
    json_write_string(stdout, text);
}

/* The model has 0 for "no limit" and "never". */
static void write_or_null(const char *key, double value)
{
    if (value > 0)
        printf(", \"%s\": %.10g", key, value);
    else
        printf(", \"%s\": null", key);
}

static void write_level(const char *name, const cost_level *l)
{
    printf(",\n    \"%s\": {\"latency\": %.6g, \"overhead\": %.6g", name, l->latency, l->overhead);
    write_or_null("bandwidth", l->bandwidth);
    write_or_null("shared", l->shared);
    write_or_null("processor", l->processor);
    putchar('}');
}

void write_cluster(const plan_site *site)
{
    static const char *const kinds[] = {
        [SLOW_LINK] = "link", [SLOW_NODE_LINKS] = "node", [SLOW_PROCESSOR] = "processor"};
    const cost_cluster *c = &site->known.profile.cluster;
    printf(
        "  \"cluster\": {\n    \"source\": \"%s\", \"nodes\": %d, \"ranks\": %d, \"domains\": %d, "
        "\"cores\": %.6g, \"gpus\": %s",
        site->source, c->nodes, c->ranks, c->domains, c->cores,
        site->known.profile.on_gpus ? "true" : "false");
    write_or_null("measuring_seconds", site->known.seconds);
    write_level("numa", &c->numa);
    write_level("node", &c->node);
    write_level("network", &c->network);
    fputs("\n  },\n  \"slow\": [", stdout);
    const stragglers *slow = &site->known.slow;
    for (const straggler *l = slow->list; l < slow->list + stragglers_listed(slow); l++) {
        printf("%s\n    {\"kind\": \"%s\", \"node\": %d, ", l == slow->list ? "" : ",",
               kinds[l->kind], l->node);
        write_string("host", site->hosts[l->node]);
        if (l->kind == SLOW_LINK)
            printf(", \"other\": %d", l->other);
        printf(", \"rate\": %.6g, \"usual\": %.6g}", l->rate, l->usual);
    }
    fputs("],\n", stdout);
}

static void write_cost(const forecast *f, const cost *c)
{
    printf("{\"coded\": %s, \"algorithm\": \"%s\"", c->choice.codec ? "true" : "false",
           algorithm_name(c));
    write_or_null("fragment", (double)c->choice.fragment);
    write_or_null("depth", c->choice.depth);
    printf(
        ", \"seconds\": %.6g, \"speed_up\": %.6g, \"sent_bytes\": %.0f, \"scratch_bytes\": %.0f, "
        "\"state_bytes\": %.0f, \"nmse\": %.6g, \"bound\": \"%s\"}",
        c->seconds, forecast_speed_up(f, c), c->wire_bytes, c->scratch, c->state, c->error,
        bound_name(c));
}

void write_forecast(const plan_request *asked, const plan_calls *calls, const plan_site *site,
                    const forecast *f)
{
    fputs("{\n  \"version\": 1,\n", stdout);
    write_cluster(site);
    printf("  \"values\": %zu, \"calls\": %zu, ", calls->values, calls->calls);
    if (asked->model)
        write_string("model", asked->model);
    else
        fputs("\"model\": null", stdout);
    fputs(",\n  \"codecs\": [", stdout);
    for (const codec_forecast *each = f->codecs; each < f->codecs + f->codec_count; each++) {
        printf("%s\n    {", each == f->codecs ? "" : ",");
        write_string("codec", each->name);
        write_or_null("pays_from", (double)each->pays_from);
        fputs(",\n     \"best\": ", stdout);
        write_cost(f, &each->best);
        fputs(",\n     \"choices\": [", stdout);
        for (int i = 0; i < each->schedules; i++) {
            printf("%s\n       ", i ? "," : "");
            write_cost(f, &each->forced[i]);
        }
        fputs("]}", stdout);
    }
    puts("]\n}");
}
