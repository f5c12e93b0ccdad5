/* The table of codecs, and the strings that name them. */
#include "compress/codec.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CODECS = 64 };

extern const codec codec_bf16, codec_fp16, codec_q, codec_lossless, codec_abs;

static const codec *table[MOST_CODECS + 1] = {&codec_bf16, &codec_fp16, &codec_q, &codec_lossless,
                                              &codec_abs};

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
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    if (!plain)
        return false;
    char *end = NULL;
    *out = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && *end == '\0' && !text[strspn(text, "0123456789.e+-")];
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

/* "q04.50" and "q4.5" are one choice, and so get one name. */
static void name_by_value(const codec *chosen, codec_choice *choice)
{
    snprintf(choice->name, CODEC_NAME, "%s%.15g", chosen->name, choice->parameters.value);
    char *comma = strchr(choice->name, ',');
    if (comma)
        *comma = '.';
}

static bool takes(const codec *candidate, codec_choice *choice)
{
    size_t length = strcspn(candidate->name, ":");
    if (strncmp(choice->name, candidate->name, length) != 0)
        return false;
    const char *rest = choice->name + length;
    if (!candidate->parse)
        return *rest == '\0';
    if (!candidate->parse(rest + (*rest == ':'), &choice->parameters))
        return false;
    name_by_value(candidate, choice);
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
