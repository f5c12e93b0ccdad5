/* hvd plan: reads its options into a request. */
#include "src/cli/command.h"
#include "src/cli/plan.h"
#include "src/config/words.h"

#include <string.h>

enum { MAX_HIDDEN = 1 << 20, MAX_TOKENS = 1 << 24 };
#define MAX_BYTES (UINT64_C(1) << 50)

enum {
    NODES = 1,
    RANKS,
    GPUS,
    SERVERS,
    LINK,
    PROFILE,
    SAVE,
    SIZE,
    MODEL,
    BUCKET,
    CODEC,
    MESH,
    HIDDEN,
    TOKENS,
    TYPE,
    JSON
};

const struct option plan_options[] = {
    {"nodes", required_argument, NULL, NODES},
    {"ranks", required_argument, NULL, RANKS},
    {"gpus", required_argument, NULL, GPUS},
    {"servers", required_argument, NULL, SERVERS},
    {"link", required_argument, NULL, LINK},
    {"profile", required_argument, NULL, PROFILE},
    {"save", required_argument, NULL, SAVE},
    {"size", required_argument, NULL, SIZE},
    {"model", required_argument, NULL, MODEL},
    {"bucket", required_argument, NULL, BUCKET},
    {"codec", required_argument, NULL, CODEC},
    {"mesh", no_argument, NULL, MESH},
    {"hidden", required_argument, NULL, HIDDEN},
    {"tokens", required_argument, NULL, TOKENS},
    {"type", required_argument, NULL, TYPE},
    {"json", no_argument, NULL, JSON},
    {HELP_OPTION},
    {0},
};

static int read_count(const char *option, const char *text, int max)
{
    uint64_t value = 0;
    if (strpbrk(text, ".-") || !quantity_read(text, strlen(text), plain_units, &value) ||
        value < 1 || value > (uint64_t)max)
        usage_error(&command_plan, "--%s takes a whole number from 1 to %d, not '%s'", option, max,
                    text);
    return (int)value;
}

static size_t read_bytes(const char *option, const char *text)
{
    uint64_t value = 0;
    if (!quantity_read(text, strlen(text), size_units, &value) || value < sizeof(float) ||
        value > MAX_BYTES)
        usage_error(&command_plan, "--%s takes a size from 4 bytes to 1024T, such as 64M, not '%s'",
                    option, text);
    return value;
}

static void read_link(const char *text, plan_request *r)
{
    uint64_t rate = 0, latency = 0;
    if (!link_read(text, &rate, &latency)) {
        if (rate_doubt(text))
            usage_error(&command_plan, "--link: %s, not '%s'", rate_doubt(text), text);
        usage_error(&command_plan,
                    "--link takes a rate and an optional latency, such as 10gbit or 10gbit,50us, "
                    "not '%s'",
                    text);
    }
    r->link = (double)rate / 8;
    r->latency = (double)latency * 1e-9;
}

static int read_value_bytes(const char *type)
{
    if (word_is(type, "float32|fp32|float"))
        return 4;
    if (word_is(type, "bfloat16|bf16|float16|fp16|half"))
        return 2;
    usage_error(&command_plan, "--type takes bfloat16, float16 or float32, not '%s'", type);
}

/* Cuts the list into its items, in place. "none" is left out, since every forecast has it. */
static void read_codecs(char *list, plan_request *r)
{
    for (char *item = list, *next = NULL; item; item = next) {
        size_t length = codec_list_item(item);
        next = item[length] ? item + length + 1 : NULL;
        item[length] = '\0';
        if (word_is(item, "none|off|exact"))
            continue;
        if (r->codec_count == MAX_CODECS)
            usage_error(&command_plan, "--codec takes up to %d codecs, and '%s' is one more",
                        MAX_CODECS, item);
        r->codecs[r->codec_count++] = item;
    }
}

static void read_option(const struct option *given, char *value, plan_request *r)
{
    switch (given->val) {
    case NODES: r->nodes = read_count(given->name, value, PROFILE_MAX_NODES); break;
    case RANKS: r->ranks = read_count(given->name, value, PROFILE_MAX_RANKS); break;
    case GPUS: r->gpus = read_count(given->name, value, PROFILE_MAX_RANKS); break;
    case SERVERS: r->servers = read_count(given->name, value, PROFILE_MAX_NODES); break;
    case LINK: read_link(value, r); break;
    case PROFILE: r->profile = value; break;
    case SAVE: r->save = value; break;
    case SIZE: r->size = read_bytes(given->name, value); break;
    case MODEL: r->model = value; break;
    case BUCKET: r->bucket = read_bytes(given->name, value); break;
    case CODEC: read_codecs(value, r); break;
    case MESH: r->mesh = true; break;
    case HIDDEN: r->hidden = read_count(given->name, value, MAX_HIDDEN); break;
    case TOKENS: r->tokens = read_count(given->name, value, MAX_TOKENS); break;
    case TYPE: r->value_bytes = read_value_bytes(value); break;
    case JSON: r->json = true; break;
    }
}

/* Returns NULL if the options go together. */
static const char *find_conflict(const plan_request *r)
{
    if (r->gpus && r->ranks)
        return "--gpus does not go with '--ranks'";
    if (r->servers && (r->gpus || r->mesh))
        return "--gpus and --mesh do not go with '--servers'";
    if (r->size && r->model)
        return "--size does not go with '--model'";
    if (r->bucket && !r->model)
        return "--bucket needs '--model'";
    if (!r->mesh && (r->hidden || r->tokens || r->value_bytes))
        return "--hidden, --tokens and --type need '--mesh'";
    if (r->mesh && (r->size || r->model))
        return "--size and --model do not go with '--mesh'";
    return r->mesh && r->codec_count > 1 ? "only one codec goes with '--mesh'" : NULL;
}

plan_request plan_read_options(int argc, char **argv)
{
    plan_request r = {0};
    for (const struct option *given; (given = command_next_option(&command_plan, argc, argv));)
        read_option(given, optarg, &r);
    const char *conflict = find_conflict(&r);
    if (conflict)
        usage_error(&command_plan, "%s", conflict);
    return r;
}
