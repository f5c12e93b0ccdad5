/* The table of codecs, and the sizes of what they make. */
#include "compress/codec.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MAX_CODECS = 64, LONGEST_NAME = 24 };

extern const codec codec_bf16, codec_fp16, codec_fp32, codec_q, codec_lossless, codec_abs,
    codec_rel, codec_onebit, codec_tbq, codec_terngrad, codec_minmax, codec_dithering, codec_topk,
    codec_graddrop, codec_dgc, codec_randomk, codec_qsgd_mn, codec_qsgd_mn_ts, codec_grandk_mn,
    codec_grandk_mn_ts, codec_powersgd;

static const codec *const built_in[] = {
    &codec_q,        &codec_bf16,      &codec_fp16,       &codec_fp32,      &codec_lossless,
    &codec_abs,      &codec_rel,       &codec_onebit,     &codec_tbq,       &codec_terngrad,
    &codec_minmax,   &codec_dithering, &codec_topk,       &codec_graddrop,  &codec_dgc,
    &codec_randomk,  &codec_qsgd_mn,   &codec_qsgd_mn_ts, &codec_grandk_mn, &codec_grandk_mn_ts,
    &codec_powersgd, &codec_q_nmse,    &codec_q_trellis};
enum { BUILT_IN = sizeof built_in / sizeof(const codec *) };

/* Filled from the front and never emptied, so readers need no lock. */
static const codec *_Atomic registered[MAX_CODECS];

const codec *codec_at(size_t index)
{
    if (index < BUILT_IN)
        return built_in[index];
    return index - BUILT_IN < MAX_CODECS ? registered[index - BUILT_IN] : NULL;
}

static bool is_word(const char *text)
{
    return text && *text >= 'a' && *text <= 'z' && strlen(text) <= LONGEST_NAME &&
           !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_")];
}

static const char *parameter_fault(const codec *c, const hvd_parameter *p)
{
    if (!is_word(p->key) || strcmp(p->key, "feedback") == 0 || strcmp(p->key, "momentum") == 0)
        return "a parameter's key is not a lower-case word, or is one that every codec has";
    for (const hvd_parameter *earlier = c->parameters; earlier < p; earlier++)
        if (strcmp(earlier->key, p->key) == 0)
            return "two parameters have one key";
    if (p->kind == HVD_WORD || p->kind == HVD_LIST)
        return (p->kind == HVD_WORD ? !!p->words : p->least >= 0 && p->most <= 31)
                   ? NULL
                   : "a word parameter has no words, or a list's range is not within 0 to 31";
    return p->least <= p->usual && p->usual <= p->most
               ? NULL
               : "a parameter's usual value is outside its range";
}

static const char *fault_of(const codec *c)
{
    if (!is_word(c->name))
        return "its name is not a lower-case word of up to 24 letters, digits, - and _";
    if (!c->kernels[LANES_SCALAR] || !c->group_bytes)
        return "it needs a plain C kernel and group_bytes";
    if (c->group_blocks > GROUP_BLOCKS)
        return "its group_blocks is over 480";
    const char *fault = NULL;
    for (int i = 0; i < HVD_MOST_PARAMETERS && c->parameters[i].key && !fault; i++)
        fault = parameter_fault(c, &c->parameters[i]);
    return fault;
}

static const char *enter(const codec *added)
{
    for (size_t index = 0;; index++) {
        const codec *there = codec_at(index);
        for (size_t at = 0; !there && at < MAX_CODECS; at++) {
            const codec *empty = NULL;
            if (atomic_compare_exchange_strong(&registered[at], &empty, added))
                return NULL;
        }
        if (!there)
            return "the table of codecs is full";
        if (strcmp(there->name, added->name) == 0 || strcmp("none", added->name) == 0)
            return "its name is taken";
    }
}

bool codec_register(const codec *added, char *why, size_t why_size)
{
    const char *fault = fault_of(added);
    fault = fault ? fault : enter(added);
    if (fault)
        snprintf(why, why_size, "cannot register codec \"%.40s\": %s",
                 added->name ? added->name : "", fault);
    return !fault;
}

void codec_suit_name(codec_choice *choice)
{
    const codec_extras *extras = extras_of(choice->codec);
    if (!choice->feedback_stated && extras->feedback_if_named)
        choice->parameters.feedback = extras->feedback_if_named(&choice->parameters);
}

const char *codec_state_kept(const codec_choice *choice)
{
    const codec_rounds *rounds = extras_of(choice->codec)->rounds;
    if (rounds && rounds->keeps)
        return "its factors";
    if (choice->momentum != 0)
        return "momentum";
    return choice->parameters.feedback ? "feedback" : NULL;
}

const char *codec_needs_allreduce(const codec_choice *choice)
{
    if (extras_of(choice->codec)->rounds)
        return "takes several rounds";
    return codec_state_kept(choice) ? "keeps state" : NULL;
}

static size_t group_bytes(const codec_format *f, size_t blocks, int terms)
{
    blocks <<= f->doubled;
    size_t bytes = blocks ? GROUP_PREFIX + f->codec->group_bytes(&f->parameters, blocks, terms) : 0;
    return (bytes + GROUP_ALIGN - 1) / GROUP_ALIGN * GROUP_ALIGN;
}

codec_format codec_format_for(const codec_choice *choice, int nodes)
{
    const codec *c = choice->codec;
    codec_format f = {c, choice->parameters, c->group_blocks ? c->group_blocks : GROUP_BLOCKS,
                      false};
    size_t room = extras_of(c)->varies ? LARGEST_VARYING_GROUP : LARGEST_GROUP;
    while (c->group_bytes && f.group_blocks > 1 && group_bytes(&f, f.group_blocks, nodes) > room)
        f.group_blocks /= 2;
    return f;
}

size_t codec_bytes(const codec_format *format, size_t count, int terms)
{
    size_t blocks = count / BLOCK;
    size_t full = format->group_blocks;
    return blocks / full * group_bytes(format, full, terms) +
           group_bytes(format, blocks % full, terms);
}

codec_job codec_job_for(const codec_format *format, size_t count, hvd_type type)
{
    return (codec_job){.parameters = format->parameters,
                       .blocks = count / BLOCK,
                       .group_blocks = format->group_blocks,
                       .own_type = type,
                       .type = type,
                       .scale = 1};
}

encoding codec_encoding(const codec_format *format, const void *data, uint32_t seed, int terms)
{
    size_t stride = data ? group_bytes(format, format->group_blocks, terms) : 0;
    return (encoding){(uint8_t *)data, (uint32_t)stride, seed, terms};
}
