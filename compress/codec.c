/* The table of codecs, and the strings that name them. */
#include "compress/codec.h"

#include <stdio.h>
#include <string.h>

enum { MOST_CODECS = 64 };

extern const codec codec_bf16, codec_fp16, codec_q;

static const codec *table[MOST_CODECS + 1] = {&codec_bf16, &codec_fp16, &codec_q};

const codec *codec_at(size_t index)
{
    return index < MOST_CODECS ? table[index] : NULL;
}

bool codec_register(const codec *added)
{
    size_t at = 0;
    while (table[at] && strcmp(table[at]->name, added->name) != 0)
        at++;
    if (table[at] || at == MOST_CODECS)
        return false;
    table[at] = added;
    return true;
}

bool codec_read_decimal(const char *text, double *out)
{
    double digits = 0;
    double divisor = 1;
    const char *point = strchr(text, '.');
    for (const char *c = text; *c; c++) {
        if (c == point)
            continue;
        if (*c < '0' || *c > '9')
            return false;
        digits = digits * 10 + (*c - '0');
        divisor *= point && c > point ? 10 : 1;
    }
    *out = digits / divisor;
    return strlen(text) > (point != NULL);
}

/* Lower case, and no spaces but between digits, where one would hide a slip. False if too long. */
static bool tidy(const char *text, char name[CODEC_NAME])
{
    size_t length = 0;
    bool after_space = false;
    for (; *text; text++) {
        if (strchr(" \t\r\n", *text)) {
            after_space = true;
            continue;
        }
        if (length + 2 >= CODEC_NAME)
            return false;
        if (after_space && length > 0 && strchr("0123456789.", name[length - 1]))
            name[length++] = ' ';
        name[length++] = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
        after_space = false;
    }
    name[length] = '\0';
    return true;
}

/* "q04.50" and "q4.5" are one choice. */
static void drop_idle_zeros(char *value)
{
    size_t end = strlen(value);
    if (strchr(value, '.')) {
        while (value[end - 1] == '0')
            end--;
        end -= value[end - 1] == '.';
    }
    size_t start = 0;
    while (start + 1 < end && value[start] == '0' && value[start + 1] != '.')
        start++;
    memmove(value, value + start, end - start);
    value[end - start] = '\0';
}

static bool takes(const codec *candidate, codec_choice *choice)
{
    size_t length = strlen(candidate->name);
    if (strncmp(choice->name, candidate->name, length) != 0)
        return false;
    char *rest = choice->name + length;
    if (!candidate->parse)
        return *rest == '\0';
    if (*rest == ':')
        memmove(rest, rest + 1, strlen(rest));
    if (!candidate->parse(rest, &choice->parameters))
        return false;
    drop_idle_zeros(rest);
    return true;
}

bool codec_parse(const char *text, codec_choice *out, char *why, size_t why_size)
{
    *out = (codec_choice){0};
    if (tidy(text, out->name)) {
        if (strcmp(out->name, "none") == 0)
            return true;
        for (const codec **candidate = table; *candidate; candidate++) {
            if (takes(*candidate, out)) {
                out->codec = *candidate;
                return true;
            }
        }
    }
    size_t used = (size_t)snprintf(why, why_size, "\"%.40s\" is not a codec; use none", text);
    for (const codec **known = table; *known && used < why_size; known++)
        used += (size_t)snprintf(why + used, why_size - used, ", %s", (*known)->forms);
    return false;
}

static size_t group_bytes(const codec_choice *choice, size_t blocks)
{
    return blocks ? GROUP_PREFIX + choice->codec->group_bytes(&choice->parameters, blocks) : 0;
}

codec_job codec_job_for(const codec_choice *choice, size_t count, hvd_type type)
{
    return (codec_job){.parameters = choice->parameters,
                       .blocks = count / BLOCK,
                       .group_blocks = choice->codec->group_blocks,
                       .group_stride = group_bytes(choice, choice->codec->group_blocks),
                       .own_type = type,
                       .type = type,
                       .scale = 1};
}

size_t codec_bytes(const codec_choice *choice, size_t count)
{
    size_t blocks = count / BLOCK;
    size_t full = choice->codec->group_blocks;
    return blocks / full * group_bytes(choice, full) + group_bytes(choice, blocks % full);
}
