/* A profile as text: a first line with the version, sections of "key = value", and a last line
 * that shows that nothing was cut off. Version 1 has no such line. One table of fields for each
 * kind of section serves both writing and reading. */
#include "src/base/whole_file.h"
#include "src/config/words.h"
#include "src/tuner/lines.h"
#include "src/tuner/profile.h"

#include <errno.h>
#include <string.h>

#define OPENING "halved-profile"
#define VERSION "2"
#define ENDING "end"
#define UNLIMITED "unlimited"
#define FASTEST 1e15 /* bytes a second */

/* ---- Fields -------------------------------------------------------------------------------- */

/* Those from LINK_RATE on may be unlimited, which the model has as 0. */
typedef enum field_kind {
    COUNT,
    SWITCH,
    AMOUNT,
    NUMBER,
    BITS,
    TIME,
    LINK_RATE,
    RATE,
    SIZE
} field_kind;

static const unit fine_units[] = {{UINT64_C(1000000000000000), ""}, {0}};

static const struct {
    const unit *units;
    double scale; /* from those units to the model's */
    const char *takes;
} kinds[] = {
    [COUNT] = {plain_units, 1, "a whole number above 0"},
    [SWITCH] = {NULL, 1, "yes or no"},
    [AMOUNT] = {fine_units, 1e-15, "a number above 0, such as 0.5"},
    [NUMBER] = {fine_units, 1e-15, "a number, such as 0.003"},
    [BITS] = {fine_units, 1e-15 / 8, "a number above 0, such as 4.5"},
    [TIME] = {latency_units, 1e-9, "a time with its unit, such as 25 us"},
    [LINK_RATE] = {rate_units, 1.0 / 8, "a rate with its unit, such as 10 Gbit/s or 2.5 GB/s"},
    [RATE] = {rate_units, 1.0 / 8, "a rate with its unit, such as 2.5 GB/s"},
    [SIZE] = {size_units, 1, "a size of 64 bytes or more, such as 62 KiB"},
};

typedef struct field {
    const char *key;
    size_t offset;
    field_kind kind;
    bool required;
    double most; /* 0 is any */
} field;

static const field cluster_fields[] = {
    {"nodes", offsetof(profile, cluster.nodes), COUNT, true, PROFILE_MAX_NODES},
    {"ranks", offsetof(profile, cluster.ranks), COUNT, true, PROFILE_MAX_RANKS},
    {"domains", offsetof(profile, cluster.domains), COUNT, true, PROFILE_MAX_RANKS},
    {"cores", offsetof(profile, cluster.cores), AMOUNT, true, PROFILE_MAX_RANKS},
    {"gpus", offsetof(profile, on_gpus), SWITCH, false, 0},
    {"add", offsetof(profile, cluster.add), RATE, true, FASTEST},
    {0},
};
static const field level_fields[] = {
    {"latency", offsetof(cost_level, latency), TIME, true, 10},
    {"bandwidth", offsetof(cost_level, bandwidth), LINK_RATE, true, FASTEST},
    {"shared", offsetof(cost_level, shared), LINK_RATE, false, FASTEST},
    {"overhead", offsetof(cost_level, overhead), TIME, false, 10},
    {"processor", offsetof(cost_level, processor), RATE, false, FASTEST},
    {"eager", offsetof(cost_level, eager), SIZE, false, 0x1p40},
    {0},
};
static const field codec_fields[] = {
    {"bits", offsetof(cost_codec, bytes), BITS, true, 16},
    {"encode", offsetof(cost_codec, encode), RATE, true, FASTEST},
    {"decode", offsetof(cost_codec, decode), RATE, true, FASTEST},
    {"error", offsetof(cost_codec, error), NUMBER, true, 1e4},
    {0},
};

typedef struct section {
    const char *name;
    size_t offset;
    const field *fields;
} section;

static const section sections[] = {
    {"cluster", 0, cluster_fields},
    {"numa", offsetof(profile, cluster.numa), level_fields},
    {"node", offsetof(profile, cluster.node), level_fields},
    {"network", offsetof(profile, cluster.network), level_fields},
};
enum { SECTIONS = sizeof sections / sizeof *sections };

/* ---- Writing ------------------------------------------------------------------------------- */

static void write_number(FILE *to, field_kind kind, double value)
{
    if (value == 0 && kind >= LINK_RATE)
        fputs(UNLIMITED, to);
    else if (kind == LINK_RATE && value < 1e9 / 8)
        fprintf(to, "%.4g Mbit/s", value * 8e-6);
    else if (kind == LINK_RATE)
        fprintf(to, "%.4g Gbit/s", value * 8e-9);
    else if (kind == RATE)
        fprintf(to, "%.4g GB/s", value * 1e-9);
    else if (kind == TIME)
        fprintf(to, "%.4g us", value * 1e6);
    else if (kind == SIZE)
        fprintf(to, "%.10g KiB", value / 1024);
    else
        fprintf(to, "%.4g", kind == BITS ? 8 * value : value);
}

static void write_fields(FILE *to, const field *f, const void *base)
{
    for (; f->key; f++) {
        const void *place = (const char *)base + f->offset;
        fprintf(to, "%s = ", f->key);
        if (f->kind == COUNT)
            fprintf(to, "%d", *(const int *)place);
        else if (f->kind == SWITCH)
            fputs(*(const bool *)place ? "yes" : "no", to);
        else
            write_number(to, f->kind, *(const double *)place);
        fputc('\n', to);
    }
}

void profile_write(const profile *p, FILE *to)
{
    fputs(OPENING " " VERSION "\n", to);
    for (const section *s = sections; s < sections + SECTIONS; s++) {
        fprintf(to, "\n[%s]\n", s->name);
        write_fields(to, s->fields, (const char *)p + s->offset);
    }
    for (int i = 0; i < p->codec_count; i++) {
        fprintf(to, "\n[codec %s]\n", p->codecs[i].name);
        write_fields(to, codec_fields, &p->codecs[i].cost);
    }
    fputs("\n[" ENDING "]\n", to);
}

hvd_status profile_save(const profile *p, const char *path)
{
    whole_file file;
    hvd_status status = whole_file_create(&file, path);
    if (status == HVD_OK) {
        profile_write(p, file.stream);
        status = whole_file_commit(&file);
    }
    whole_file_close(&file);
    return status;
}

/* ---- Reading ------------------------------------------------------------------------------- */

#define DAMAGED(...) FAIL(HVD_ERR_FILE, __VA_ARGS__)

enum { LONGEST_LINE = 1023 };

typedef struct reader {
    profile *into;
    bool opened, lacks_ending;
    const field *fields; /* of the current section; NULL outside one */
    char *base;
    unsigned *seen_here;
    unsigned seen[SECTIONS + PROFILE_CODECS]; /* for each section, a bit for each field */
} reader;

/* Splits `text` at the first of `marks`, and returns what follows. */
static char *split(char *text, const char *marks)
{
    char *rest = text + strcspn(text, marks);
    if (*rest)
        *rest++ = '\0';
    return text_trim(rest);
}

/* Takes off a pair of quotes, as TOML, YAML and the shell have them. */
static char *unquoted(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", *text) || text[length - 1] != *text)
        return text;
    text[length - 1] = '\0';
    return text_trim(text + 1);
}

static bool read_number(const field *f, const char *text, double *value)
{
    uint64_t whole = 0;
    *value = 0;
    if (f->kind >= LINK_RATE && word_is(text, UNLIMITED))
        return true;
    if (!quantity_read(text, strlen(text), kinds[f->kind].units, &whole))
        return false;
    *value = (double)whole * kinds[f->kind].scale;
    if (kinds[f->kind].units == rate_units)
        return whole >= SLOWEST_RATE;
    /* No message fits in less than its header, and a small bare number has lost its KiB. */
    if (f->kind == SIZE)
        return whole >= (strchr("0123456789.", text[strlen(text) - 1]) ? 1024 : 64);
    if (f->kind == COUNT && strpbrk(text, ".-"))
        return false;
    return whole > 0 || f->kind == TIME || f->kind == NUMBER;
}

static hvd_status read_value(const field *f, const char *text, void *place)
{
    double value = word_is(text, "yes|on|true|1");
    bool valid =
        f->kind == SWITCH ? value || word_is(text, "no|off|false|0") : read_number(f, text, &value);
    if (kinds[f->kind].units == rate_units && rate_doubt(text))
        return DAMAGED("%s = \"%.60s\" is not valid: %s", f->key, text, rate_doubt(text));
    if (!valid)
        return DAMAGED("%s = \"%.60s\" is not valid: it takes %s", f->key, text,
                       kinds[f->kind].takes);
    if (f->most > 0 && value > f->most)
        return DAMAGED("%s = %.60s is too large", f->key, text);
    if (f->kind == COUNT)
        *(int *)place = (int)value;
    else if (f->kind == SWITCH)
        *(bool *)place = value != 0;
    else
        *(double *)place = value;
    return HVD_OK;
}

static hvd_status read_field(reader *r, char *line)
{
    if (!r->fields)
        return DAMAGED("a section such as [cluster] must come before \"%.60s\"", line);
    if (!strpbrk(line, "=:"))
        return DAMAGED("\"%.60s\" is neither KEY = VALUE nor [SECTION]", line);
    const char *value = unquoted(split(line, "=:")), *key = unquoted(text_trim(line));
    char keys[96] = "";
    for (const field *f = r->fields; f->key; f++) {
        size_t used = strlen(keys);
        snprintf(keys + used, sizeof keys - used, "%s%s", used ? ", " : "", f->key);
        if (!word_is(key, f->key))
            continue;
        unsigned bit = 1U << (f - r->fields);
        if (*r->seen_here & bit)
            return DAMAGED("%s is given twice for this section", f->key);
        *r->seen_here |= bit;
        return read_value(f, value, r->base + f->offset);
    }
    return DAMAGED("unknown key \"%.60s\"; this section takes %s", key, keys);
}

static hvd_status read_heading(reader *r, char *line)
{
    char *last = line + strlen(line) - 1;
    if (*last != ']')
        return DAMAGED("the heading \"%.60s\" does not end with ]", line);
    *last = '\0';
    char *name = text_trim(line + 1);
    if (word_is(name, ENDING)) { /* sections may still be appended to a saved file */
        r->lacks_ending = false;
        r->fields = NULL;
        return HVD_OK;
    }
    for (int i = 0; i < SECTIONS; i++) {
        if (!word_is(name, sections[i].name))
            continue;
        r->fields = sections[i].fields;
        r->base = (char *)r->into + sections[i].offset;
        r->seen_here = &r->seen[i];
        return HVD_OK;
    }
    const char *rest = unquoted(split(name, BLANKS));
    if (!word_is(name, "codec") || !*rest)
        return DAMAGED("unknown section \"%.60s\"; there are [cluster], [numa], [node], [network] "
                       "and [codec NAME]",
                       name);
    profile_codec *entered = NULL;
    TRY(profile_enter_codec(r->into, rest, &entered));
    r->fields = codec_fields;
    r->base = (char *)&entered->cost;
    r->seen_here = &r->seen[SECTIONS + (entered - r->into->codecs)];
    return HVD_OK;
}

static hvd_status read_line(void *argument, char *line)
{
    reader *r = argument;
    if (r->opened)
        return *line == '[' ? read_heading(r, line) : read_field(r, line);

    r->opened = true;
    const char *version = split(line, BLANKS);
    if (!word_is(line, OPENING))
        return DAMAGED("this is not a profile: one starts with \"" OPENING " " VERSION "\"");
    if (!word_is(version, "1|" VERSION))
        return DAMAGED("the version is \"%.20s\", and this Halved reads 1 and " VERSION, version);
    r->lacks_ending = word_is(version, VERSION);
    return HVD_OK;
}

static hvd_status check_whole(const reader *r, const char *path)
{
    if (!r->opened)
        return DAMAGED("%.300s is empty", path);
    if (r->lacks_ending)
        return DAMAGED("%.300s has been cut off: it lacks the last line, [" ENDING "]", path);
    for (int i = 0; i < SECTIONS + r->into->codec_count; i++) {
        bool fixed = i < SECTIONS;
        const field *fields = fixed ? sections[i].fields : codec_fields;
        for (const field *f = fields; f->key; f++)
            if (f->required && !(r->seen[i] >> (f - fields) & 1))
                return DAMAGED("%.300s: [%s%s] lacks %s", path, fixed ? "" : "codec ",
                               fixed ? sections[i].name : r->into->codecs[i - SECTIONS].name,
                               f->key);
    }
    const cost_cluster *c = &r->into->cluster;
    if (c->domains > c->ranks)
        return DAMAGED("%.300s: a node has more domains than ranks", path);
    return HVD_OK;
}

hvd_status profile_read(FILE *from, const char *path, profile *out)
{
    *out = (profile){0};
    reader r = {.into = out};
    TRY(lines_read(from, path, LONGEST_LINE, read_line, &r));
    return check_whole(&r, path);
}

hvd_status profile_load(const char *path, profile *out)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return DAMAGED("cannot read %.300s: %s", path, strerror(errno));
    hvd_status status = profile_read(file, path, out);
    fclose(file);
    return status;
}
