/* hvd plan: reads its flags into a request. */
#include "src/cli/command.h"
#include "src/cli/plan.h"
#include "src/config/words.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYTES (UINT64_C(1) << 50)

static bool read_count(const char *text, uint64_t most, int *out)
{
    uint64_t value = 0;
    bool valid = !strpbrk(text, ".-") && quantity_read(text, strlen(text), plain_units, &value);
    *out = (int)value;
    return valid && value >= 1 && value <= most;
}

static bool read_bytes(const char *text, size_t *out)
{
    uint64_t value = 0;
    bool valid = quantity_read(text, strlen(text), size_units, &value);
    *out = value;
    return valid && value >= sizeof(float) && value <= MAX_BYTES;
}

static bool take_nodes(char *text, plan_request *r)
{
    return read_count(text, PROFILE_MAX_NODES, &r->nodes);
}

static bool take_servers(char *text, plan_request *r)
{
    return read_count(text, PROFILE_MAX_NODES, &r->servers);
}

static bool take_ranks(char *text, plan_request *r)
{
    return read_count(text, PROFILE_MAX_RANKS, &r->ranks);
}

static bool take_gpus(char *text, plan_request *r)
{
    return read_count(text, PROFILE_MAX_RANKS, &r->gpus);
}

static bool take_link(char *text, plan_request *r)
{
    uint64_t rate = 0, latency = 0;
    bool valid = link_read(text, &rate, &latency);
    r->link = (double)rate / 8;
    r->latency = (double)latency * 1e-9;
    return valid;
}

static bool take_size(char *text, plan_request *r)
{
    return read_bytes(text, &r->size);
}

static bool take_bucket(char *text, plan_request *r)
{
    return read_bytes(text, &r->bucket);
}

static bool take_hidden(char *text, plan_request *r)
{
    return read_count(text, 1 << 20, &r->hidden);
}

static bool take_tokens(char *text, plan_request *r)
{
    return read_count(text, 1 << 24, &r->tokens);
}

static bool take_type(char *text, plan_request *r)
{
    r->value_bytes = word_is(text, "float32|fp32|float") ? 4 : 2;
    return r->value_bytes == 4 || word_is(text, "bfloat16|bf16|float16|fp16|half");
}

static bool take_codecs(char *text, plan_request *r)
{
    for (char *next = NULL; text; text = next) {
        size_t length = codec_list_item(text);
        next = text[length] ? text + length : NULL;
        if (r->codec_count == MAX_ASKED)
            return false;
        if (next)
            *next++ = '\0';
        if (!word_is(text, "none")) /* which is always there */
            r->codecs[r->codec_count++] = text;
    }
    return true;
}

typedef struct flag {
    const char *name;
    const char *takes; /* NULL for a switch */
    bool (*take)(char *text, plan_request *r);
    size_t offset; /* without `take`: where the text, or a switch's true, goes */
} flag;

static const flag flags[] = {
    {"--nodes", "a whole number from 1 to 16384", take_nodes, 0},
    {"--ranks", "a whole number from 1 to 4096", take_ranks, 0},
    {"--gpus", "a whole number from 1 to 4096", take_gpus, 0},
    {"--servers", "a whole number from 1 to 16384", take_servers, 0},
    {"--link", "a rate and an optional latency, such as 10gbit or 10gbit,50us", take_link, 0},
    {"--profile", "a file", NULL, offsetof(plan_request, profile)},
    {"--save", "a file", NULL, offsetof(plan_request, save)},
    {"--size", "a size from 4 bytes to 1024T, such as 64M", take_size, 0},
    {"--model", "a model's name or a file", NULL, offsetof(plan_request, model)},
    {"--bucket", "a size from 4 bytes to 1024T, such as 25M", take_bucket, 0},
    {"--codec", "up to 16 codecs", take_codecs, 0},
    {"--mesh", NULL, NULL, offsetof(plan_request, mesh)},
    {"--hidden", "a whole number from 1 to 1048576", take_hidden, 0},
    {"--tokens", "a whole number from 1 to 16777216", take_tokens, 0},
    {"--type", "bfloat16, float16 or float32", take_type, 0},
    {"--json", NULL, NULL, offsetof(plan_request, json)},
    {0},
};

/* Takes the flag at `*next`, as "--name value" or "--name=value", and moves past it. */
static int take_flag(char ***next, char **end, plan_request *r)
{
    char *argument = *(*next)++;
    size_t length = strcspn(argument, "=");
    const flag *f = flags;
    while (f->name && (strlen(f->name) != length || strncmp(f->name, argument, length) != 0))
        f++;
    if (!f->name || (!f->takes && argument[length]))
        return usage_error(&command_plan, "unknown argument", argument);
    void *place = (char *)r + f->offset;
    if (!f->takes) {
        *(bool *)place = true;
        return EXIT_SUCCESS;
    }
    char *value = argument[length] ? argument + length + 1 : NULL;
    if (!value && *next < end && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (!value || !*value)
        return usage_error(&command_plan, "no value for", f->name);
    if (!f->take)
        *(const char **)place = value;
    if (!f->take || f->take(value, r))
        return EXIT_SUCCESS;
    char problem[160];
    if (f->take == take_link && rate_doubt(value))
        snprintf(problem, sizeof problem, "%s: %s, not", f->name, rate_doubt(value));
    else
        snprintf(problem, sizeof problem, "%s takes %s, not", f->name, f->takes);
    return usage_error(&command_plan, problem, value);
}

int plan_read_flags(int count, char **arguments, plan_request *asked)
{
    *asked = (plan_request){0};
    for (char **next = arguments; next < arguments + count;) {
        int status = take_flag(&next, arguments + count, asked);
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (asked->gpus && asked->ranks)
        return usage_error(&command_plan, "--gpus does not go with", "--ranks");
    if (asked->servers && (asked->gpus || asked->mesh))
        return usage_error(&command_plan, "--gpus and --mesh do not go with", "--servers");
    if (asked->size && asked->model)
        return usage_error(&command_plan, "--size does not go with", "--model");
    if (asked->bucket && !asked->model)
        return usage_error(&command_plan, "--bucket needs", "--model");
    if (!asked->mesh && (asked->hidden || asked->tokens || asked->value_bytes))
        return usage_error(&command_plan, "--hidden, --tokens and --type need", "--mesh");
    if (asked->mesh && (asked->size || asked->model))
        return usage_error(&command_plan, "--size and --model do not go with", "--mesh");
    if (asked->mesh && asked->codec_count > 1)
        return usage_error(&command_plan, "only one codec goes with", "--mesh");
    return EXIT_SUCCESS;
}
