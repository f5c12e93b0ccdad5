/* Codec strings: name[:value][,key=value...].
 *
 * Reading never stops at a fault. It notes the first, mends each as best it can and goes on, so
 * that a refusal can offer the nearest valid string. Only spelling is mended: there is no offer
 * where it would change or drop a number that was typed. */
#include "compress/codec.h"
#include "compress/similarity.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST_TEXT = 160, FEEDBACK = HVD_MOST_PARAMETERS, MOMENTUM, KEYS };
#define NEAR 0.6 /* the least similarity of a name that is worth suggesting */
#define DIGITS "0123456789"

typedef struct text {
    char letters[LONGEST_TEXT];
    size_t length; /* may exceed the room */
} text;

__attribute__((format(printf, 2, 3))) static void append(text *t, const char *format, ...)
{
    size_t used = t->length < LONGEST_TEXT ? t->length : LONGEST_TEXT - 1;
    va_list arguments;
    va_start(arguments, format);
    t->length += (size_t)vsnprintf(t->letters + used, LONGEST_TEXT - used, format, arguments);
    va_end(arguments);
}

typedef struct reading {
    const codec *codec;
    hvd_parameter keys[KEYS]; /* the codec's own, then the wrappers */
    double values[KEYS];
    bool given[KEYS];
    text fault;
    bool hopeless; /* nothing valid is near, or has the same numbers */
} reading;

#define FAULT(r, ...) ((r)->fault.length ? (void)0 : append(&(r)->fault, __VA_ARGS__))

/* Lower case, and no spaces but between digits, where one would hide a slip. */
static text tidy(const char *typed)
{
    text t = {0};
    char last = ' ';
    bool after_space = false;
    for (; *typed && t.length < LONGEST_TEXT; typed++) {
        if (strchr(" \t\r\n", *typed)) {
            after_space = true;
            continue;
        }
        if (after_space && strchr("0123456789.", last) && strchr("0123456789.", *typed))
            append(&t, " ");
        last = (char)(*typed >= 'A' && *typed <= 'Z' ? *typed - 'A' + 'a' : *typed);
        append(&t, "%c", last);
        after_space = false;
    }
    return t;
}

/* ---- Values -------------------------------------------------------------------------------- */

/* NaN unless all of it is a decimal such as "2.5", "1e-6" or Fortran's "1d-6". The caller has set
 * the C locale. */
static double read_decimal(const char *typed)
{
    text plain = {0};
    for (; *typed; typed++)
        append(&plain, "%c", *typed == 'd' ? 'e' : *typed);
    char *end = NULL;
    double value = strtod(plain.letters, &end);
    bool is_decimal = !plain.letters[strspn(plain.letters, DIGITS ".e+-")];
    return end != plain.letters && !*end && is_decimal ? value : NAN;
}

/* Makes a decimal comma a point. In "1,000" it may part the thousands instead. */
static void mend_comma(reading *r, const hvd_parameter *p, char *typed)
{
    char *comma = strchr(typed, ',');
    if (!comma)
        return;
    FAULT(r, "%s is written with a decimal point, and no comma", p->key);
    r->hopeless |= *typed != '0' && strspn(comma + 1, DIGITS) == 3;
    *comma = '.';
}

static double read_number(reading *r, const hvd_parameter *p, char *typed)
{
    mend_comma(r, p, typed);
    double value = read_decimal(typed);
    bool whole = p->kind != HVD_NUMBER;
    if (value >= p->least && value <= p->most && (!whole || value == rint(value)))
        return value;
    FAULT(r, "%s must be a %snumber from %.9g to %.9g", p->key, whole ? "whole " : "", p->least,
          p->most);
    r->hopeless |= strpbrk(typed, DIGITS ".") || strstr(typed, "inf");
    return p->kind == HVD_LIST ? p->least : p->usual;
}

static double read_list(reading *r, const hvd_parameter *p, char *typed)
{
    uint32_t members = 0;
    if (strchr(typed, ','))
        FAULT(r, "%s takes numbers with / between, not a comma", p->key);
    while (typed)
        members |= 1U << (unsigned)read_number(r, p, strsep(&typed, "/"));
    if (members & (members - 1))
        return members;
    FAULT(r, "%s takes two or more different numbers with / between", p->key);
    r->hopeless = true;
    return p->usual;
}

/* The index-th of "a|b|c"; empty if there is none. */
static text word_at(const char *words, int index)
{
    text word = {0};
    for (; words && index > 0; index--)
        words = strchr(words, '|') ? strchr(words, '|') + 1 : NULL;
    append(&word, "%.*s", words ? (int)strcspn(words, "|") : 0, words ? words : "");
    return word;
}

static double read_word(reading *r, const hvd_parameter *p, const char *typed)
{
    static const char *const switches[] = {"off", "on", "false", "true", "no", "yes"};
    for (int i = 0; i < 6 && strcmp(p->words, HVD_SWITCH) == 0; i++)
        if (strcmp(typed, switches[i]) == 0)
            return i % 2;
    int nearest = (int)p->usual;
    for (int i = 0; word_at(p->words, i).length; i++)
        if (similarity(typed, word_at(p->words, i).letters) >
            similarity(typed, word_at(p->words, nearest).letters))
            nearest = i;
    if (strcmp(typed, word_at(p->words, nearest).letters) != 0) {
        FAULT(r, "%s must be one of %s", p->key, p->words);
        r->hopeless |= strpbrk(typed, DIGITS) != NULL;
    }
    return nearest;
}

static void read_value(reading *r, int key, char *typed)
{
    const hvd_parameter *p = &r->keys[key];
    if (r->given[key])
        FAULT(r, "%s is given twice", p->key);
    double value = p->kind == HVD_WORD   ? read_word(r, p, typed)
                   : p->kind == HVD_LIST ? read_list(r, p, typed)
                                         : read_number(r, p, typed);
    r->hopeless |= r->given[key] && value != r->values[key];
    r->given[key] = true;
    r->values[key] = value;
}

static void write_value(text *t, const hvd_parameter *p, double value)
{
    if (p->kind == HVD_WORD) {
        append(t, "%s", word_at(p->words, (int)value).letters);
    } else if (p->kind == HVD_LIST) {
        for (uint32_t left = (uint32_t)value; left; left &= left - 1)
            append(t, "%d%s", __builtin_ctz(left), left & (left - 1) ? "/" : "");
    } else {
        text brief = {0};
        append(&brief, "%.15g", value);
        append(t, "%.*g", read_decimal(brief.letters) == value ? 15 : 17, value);
    }
}

/* ---- Strings ------------------------------------------------------------------------------- */

/* Other libraries' names. Their integer types are only like the codec, so that is only offered. */
static const struct alias {
    const char *typed, *meant;
    bool is_same;
} aliases[] = {{"off", "none", true},    {"exact", "none", true},    {"float16", "fp16", true},
               {"half", "fp16", true},   {"bfloat16", "bf16", true}, {"float32", "fp32", true},
               {"single", "fp32", true}, {"int8", "q8", false},      {"int4", "q4", false},
               {"int2", "q2", false},    {NULL, NULL, false}};

static text without_alias(reading *r, text typed)
{
    size_t length = strcspn(typed.letters, ":,");
    for (const struct alias *a = aliases; a->typed; a++) {
        if (strlen(a->typed) != length || strncmp(typed.letters, a->typed, length) != 0)
            continue;
        if (!a->is_same)
            FAULT(r, "the codec that sends %s bits a value is %s", a->meant + 1, a->meant);
        text meant = {0};
        append(&meant, "%s%s", a->meant, typed.letters + length);
        return meant;
    }
    return typed;
}

/* Takes the nearest name, if any is near, and returns what follows it. */
static char *guess_name(reading *r, char *typed)
{
    text name = {0}, stem = {0}; /* the stem stops ahead of a number, as in "top-k0.01" */
    append(&name, "%.*s", (int)strcspn(typed, ":,="), typed);
    size_t number = strcspn(name.letters, "0123456789.");
    append(&stem, "%.*s", (int)number - (number && strchr("-_", typed[number - 1])), typed);

    double best = similarity(name.letters, "none");
    size_t length = name.length;
    for (size_t i = 0; codec_at(i); i++) {
        const codec *c = codec_at(i);
        /* Digits are the first value, unless the codec's own name has some or it takes none. */
        bool has_value = name.letters[number] && c->parameters->key && !strpbrk(c->name, DIGITS);
        double alike = similarity(has_value ? stem.letters : name.letters, c->name);
        if (alike > best) {
            r->codec = c;
            best = alike;
            length = has_value ? number : name.length;
        }
    }
    r->hopeless = best < NEAR;
    if (strcmp(name.letters, "none") == 0)
        FAULT(r, "\"none\" has no parameters");
    FAULT(r, "there is no such name (`hvd info --codecs` lists them)");
    return typed + length;
}

/* Returns what follows the name. A value may follow it without a colon, as in "q4". */
static char *read_name(reading *r, char *typed)
{
    size_t longest = 0;
    for (size_t i = 0; codec_at(i); i++) {
        size_t length = strlen(codec_at(i)->name);
        if (length > longest && strncmp(typed, codec_at(i)->name, length) == 0 &&
            strchr(codec_at(i)->parameters->key ? ":,=0123456789." : ":,", typed[length])) {
            r->codec = codec_at(i);
            longest = length;
        }
    }
    if (r->codec)
        return typed + longest;

    return guess_name(r, typed);
}

/* A comma between two digits ends no item, since no key and no name starts with a digit. */
static size_t item_length(const char *item)
{
    size_t length = strcspn(item, ",");
    while (length > 0 && item[length] && strspn(item + length - 1, DIGITS) &&
           strspn(item + length + 1, DIGITS))
        length += 1 + strcspn(item + length + 1, ",");
    return length;
}

/* q with an error target in place of its bits is a codec of its own. */
static void choose_variant(reading *r, const char *rest)
{
    if (strcmp(r->codec->name, "q") != 0)
        return;
    bool has_bits = false;
    for (const char *item = rest; *item; item += item_length(item)) {
        item += !!strchr(":,=", *item);
        text key = {0};
        append(&key, "%.*s", (int)strcspn(item, ",="), item);
        has_bits |= strcmp(key.letters, "bits") == 0 || !isnan(read_decimal(key.letters));
        if (similarity(key.letters, codec_q_nmse.parameters->key) > NEAR)
            r->codec = &codec_q_nmse;
    }
    if (r->codec == &codec_q_nmse && has_bits) {
        FAULT(r, "q takes bits or nmse, not both");
        r->hopeless = true;
    }
}

static void list_keys(reading *r)
{
    memcpy(r->keys, r->codec->parameters, sizeof r->codec->parameters);
    double momentum = extras_of(r->codec)->own_momentum;
    if (codec_loses(r->codec))
        r->keys[MOMENTUM] = (hvd_parameter){.key = "momentum", .most = 0.9999, .usual = momentum};
    if (codec_loses(r->codec) && momentum == 0 && !extras_of(r->codec)->narrows)
        r->keys[FEEDBACK] = (hvd_parameter){
            .key = "feedback", .kind = HVD_WORD, .words = HVD_SWITCH, .usual = r->codec->feedback};
    for (int key = 0; key < KEYS; key++)
        r->values[key] = r->keys[key].usual;
    r->values[FEEDBACK] += momentum != 0;
}

static void read_item(reading *r, char *item, bool first)
{
    char *value = strchr(item, '=');
    if (!value && first && r->keys[0].key) {
        read_value(r, 0, item);
        return;
    }
    if (value)
        *value++ = '\0';
    int nearest = -1;
    double best = 0.5;
    for (int key = 0; key < KEYS; key++) {
        if (r->keys[key].key && similarity(item, r->keys[key].key) > best) {
            nearest = key;
            best = similarity(item, r->keys[key].key);
        }
    }
    if (nearest < 0 || strcmp(item, r->keys[nearest].key) != 0)
        FAULT(r, "%s has no parameter \"%.24s\"", r->codec->name, item);
    else if (!value)
        FAULT(r, "%s needs a value", item);
    if (nearest < 0)
        r->hopeless |= strpbrk(value ? value : item, DIGITS) != NULL;
    else if (!value && strpbrk(item, DIGITS))
        read_value(r, nearest, item + strcspn(item, DIGITS ".+-"));
    else
        read_value(r, nearest,
                   value                               ? value
                   : r->keys[nearest].kind == HVD_WORD ? (char[]){"1"}
                                                       : (char[]){""});
}

static void read_items(reading *r, char *rest)
{
    choose_variant(r, rest);
    list_keys(r);
    bool first = *rest != ',';
    if (*rest == '=')
        FAULT(r, "a colon goes between name and value");
    for (rest = *rest ? rest + !!strchr(":,=", *rest) : NULL; rest; first = false) {
        char *item = rest, *end = item + item_length(item);
        rest = *end ? end + 1 : NULL;
        *end = '\0';
        read_item(r, item, first);
    }
    for (int key = 0; key < KEYS; key++)
        if (r->keys[key].required && !r->given[key])
            FAULT(r, "%s needs its %s", r->codec->name, r->keys[key].key);
}

/* Usual values are left out, so "q04.50" and "q4.5,momentum=0" get one name. */
static text canonical(const reading *r)
{
    text name = {0};
    bool is_variant = r->codec == &codec_q_nmse;
    append(&name, "%s", is_variant ? "q" : r->codec ? r->codec->name : "none");
    for (int key = 0; key < KEYS; key++) {
        const hvd_parameter *p = &r->keys[key];
        bool telling = key == FEEDBACK && r->given[key] && extras_of(r->codec)->feedback_if_named;
        if (!p->key || (r->values[key] == p->usual && !p->required && !telling))
            continue;
        if (key == 0 && is_variant)
            append(&name, ":%s=", p->key);
        else if (key == 0)
            append(&name, "%s", name.length > 1 || p->kind == HVD_WORD ? ":" : "");
        else
            append(&name, ",%s=", p->key);
        write_value(&name, p, r->values[key]);
    }
    return name;
}

/* The library's own codecs are known to. */
static bool fits_a_message(const codec *c, const hvd_parameters *parameters)
{
    return c->extras || c->group_bytes(parameters, 1, 1) <= LARGEST_GROUP - GROUP_PREFIX;
}

static bool parse(const char *typed, codec_choice *out, char *why, size_t why_size)
{
    reading r = {0};
    text tidied = tidy(typed);
    bool too_long = tidied.length >= LONGEST_TEXT;
    tidied = without_alias(&r, tidied);
    if (strcmp(tidied.letters, "none") != 0) {
        char *rest = read_name(&r, tidied.letters);
        if (r.codec)
            read_items(&r, rest);
    }
    text name = canonical(&r);
    hvd_parameters parameters = {.feedback = r.values[FEEDBACK] != 0};
    memcpy(parameters.value, r.values, sizeof parameters.value);
    if (too_long || name.length >= CODEC_NAME)
        FAULT(&r, "it is too long");
    if (r.codec && !fits_a_message(r.codec, &parameters)) {
        FAULT(&r, "one block of it would not fit a message");
        r.hopeless = true;
    }
    if (r.fault.length) {
        text offer = {0};
        if (!r.hopeless && !too_long && name.length < CODEC_NAME)
            append(&offer, "; did you mean \"%s\"?", name.letters);
        snprintf(why, why_size, "\"%.60s\" is not a codec: %s%s", typed, r.fault.letters,
                 offer.letters);
        return false;
    }
    *out = (codec_choice){.codec = r.codec,
                          .parameters = parameters,
                          .momentum = r.values[MOMENTUM],
                          .feedback_stated = r.given[FEEDBACK]};
    memcpy(out->name, name.letters, name.length);
    return true;
}

bool codec_parse(const char *typed, codec_choice *out, char *why, size_t why_size)
{
    /* The C locale takes no allocation, and (locale_t)0 would leave the thread's as it is. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers = uselocale(plain);
    bool parsed = parse(typed, out, why, why_size);
    uselocale(callers);
    if (plain)
        freelocale(plain);
    return parsed;
}

size_t codec_list_item(const char *list)
{
    size_t length = item_length(list);
    while (list[length] && list[length + 1 + strcspn(list + length + 1, ",:=")] == '=')
        length += 1 + item_length(list + length + 1);
    return length;
}
