/* A cluster and a forecast, as text. */
#include "src/cli/plan_report.h"

#include <string.h>

/* In the first of `names` that leaves under four digits. Each is `factor` times the one before. */
static words scaled(double value, double factor, const char *const *names)
{
    words made;
    for (; value >= 999.5 && names[1]; names++)
        value /= factor;
    snprintf(made.text, sizeof made.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value, *names);
    return made;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

words as_time(double seconds)
{
    return scaled(seconds * 1e6, 1000, NAMES("us", "ms", "s"));
}

words as_size(double bytes)
{
    return bytes > 0 ? scaled(bytes, 1024, NAMES("B", "KiB", "MiB", "GiB", "TiB")) : (words){"-"};
}

static words as_bit_rate(double rate)
{
    return rate > 0 ? scaled(rate * 8e-3, 1000, NAMES("kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"))
                    : (words){"-"};
}

static words as_byte_rate(double rate)
{
    return rate > 0 ? scaled(rate * 1e-6, 1000, NAMES("MB/s", "GB/s", "TB/s")) : (words){"-"};
}

static const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static void print_level(const char *name, const cost_level *l)
{
    printf("  %-8s %9s %13s %13s %11s\n", name, as_time(l->latency).text,
           as_bit_rate(l->bandwidth).text, as_bit_rate(l->shared).text,
           as_byte_rate(l->processor).text);
}

void print_cluster(const plan_cluster *cluster)
{
    const profile *p = &cluster->known.profile;
    const cost_cluster *c = &p->cluster;
    printf("%d node%s of %d %s%s", c->nodes, plural(c->nodes), c->ranks,
           p->on_gpus ? "GPU" : "rank", plural(c->ranks));
    if (c->cores < c->ranks)
        printf(" on %.3g core%s", c->cores, plural(c->cores));
    if (cluster->hosts)
        printf(", measured in %s\n", as_time(cluster->known.seconds).text);
    else if (strcmp(cluster->source, "profile") == 0)
        puts(", from a profile");
    else
        puts(", as described; other figures are assumed, and --save lists them");
    printf("  %-8s %9s %13s %13s %11s\n", "level", "latency", "bandwidth", "shared", "processor");
    if (c->domains > 1)
        print_level("numa", &c->numa);
    if (c->ranks > 1)
        print_level("node", c->domains > 1 ? &c->node : &c->numa);
    if (c->nodes > 1)
        print_level("network", &c->network);
}

void print_stragglers(const plan_cluster *cluster)
{
    const stragglers *slow = &cluster->known.slow;
    for (const straggler *l = slow->list; l < slow->list + stragglers_listed(slow); l++) {
        words (*as_rate)(double) = l->kind == SLOW_PROCESSOR ? as_byte_rate : as_bit_rate;
        printf("Slow: node %d (%s) ", l->node, cluster->hosts[l->node]);
        if (l->kind == SLOW_LINK)
            printf("reaches node %d (%s)", l->other, cluster->hosts[l->other]);
        else
            fputs(l->kind == SLOW_PROCESSOR ? "encodes" : "reaches both its neighbours", stdout);
        printf(" at %s, against %s elsewhere.\n", as_rate(l->rate).text, as_rate(l->usual).text);
    }
    if (slow->count > MAX_STRAGGLERS)
        printf("Slow: %d more.\n", slow->count - MAX_STRAGGLERS);
    if (slow->count > 0)
        puts("A call waits for the slowest, so the profile has its figures.");
}

#define COLUMNS "  %-*s %-9s %8s %5s %9s %8s %9s %9s %8s  %-*s"

/* `last` is for one more column, or is empty. */
static void print_heading(int width, const char *last)
{
    printf(COLUMNS "%s\n", width, "codec", "algorithm", "fragment", "depth", "time", "speed-up",
           "sent", "memory", "NMSE", *last ? 11 : 0, "bound by", last);
}

static void print_cost(const forecast *f, int width, const char *name, const cost *c,
                       const char *last)
{
    words depth = {"-"}, gain, error = {"exact"};
    if (c->choice.workload)
        snprintf(depth.text, sizeof depth.text, "%d", c->choice.depth);
    snprintf(gain.text, sizeof gain.text, "%.2fx", forecast_speed_up(f, c));
    if (c->error > 0)
        snprintf(error.text, sizeof error.text, "%.2g", c->error);
    printf(COLUMNS "%s\n", width, name, algorithm_name(c), as_size((double)c->choice.fragment).text,
           depth.text, as_time(c->seconds).text, gain.text, as_size(c->wire_bytes).text,
           as_size(c->scratch + c->state).text, error.text, *last ? 11 : 0, bound_name(c), last);
}

void print_forecast(const plan_request *asked, const plan_calls *calls, const plan_cluster *cluster,
                    const forecast *f)
{
    const codec_forecast *end = f->codecs + f->codec_count;
    int width = (int)strlen("codec");
    for (const codec_forecast *each = f->codecs; each < end; each++)
        width = (int)strlen(each->name) > width ? (int)strlen(each->name) : width;

    print_cluster(cluster);
    print_stragglers(cluster);
    printf("\nPredicted for %s of float32", as_size((double)calls->values * sizeof(float)).text);
    if (asked->model)
        printf(": %s, %zu values in %zu call%s", asked->model, calls->values, calls->calls,
               plural((double)calls->calls));
    puts("\n\nThe best choice where each codec is permitted");
    print_heading(width, "pays from");
    for (const codec_forecast *each = f->codecs; each < end; each++) {
        words from = each->pays_from ? as_size((double)each->pays_from) : (words){"never"};
        print_cost(f, width, each->name, &each->best, each == f->codecs ? "-" : from.text);
    }
    if (cluster->known.profile.cluster.nodes == 1)
        return;
    puts("\nEvery choice");
    print_heading(width, "");
    for (const codec_forecast *each = f->codecs; each < end; each++) {
        for (int i = 0; i < each->schedules; i++)
            print_cost(f, width, each->name, &each->forced[i], "");
    }
}
