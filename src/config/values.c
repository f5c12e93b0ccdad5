#include "src/config/values.h"

#include "src/config/words.h"

#include <stdlib.h>
#include <string.h>

static void value_free(setting_value *value)
{
    free(value->typed);
    free(value->canonical);
}

/* A copy without the blanks around it, or the quotes that a container's env file leaves on. */
static char *trimmed(const char *text)
{
    text += strspn(text, BLANKS "\"'");
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS "\"'", text[length - 1]))
        length--;
    return strndup(text, length);
}

static const char *variable_of(const setting *s, const setting_value *value)
{
    return value->borrowed ? s->horovod->name : s->name;
}

/* `value` keeps `borrowed`, and needs value_free even after a failure. A blank text stands for the
 * default. */
static hvd_status parse(const setting *s, const char *text, int rank, settings *into,
                        setting_value *value)
{
    *value = (setting_value){.typed = trimmed(text), .rank = rank, .borrowed = value->borrowed};
    if (value->typed)
        value->canonical = calloc(strlen(value->typed) + 1 + CANONICAL_GROWTH, 1);
    if (!value->canonical)
        return FAIL(HVD_ERR_MEMORY, "no memory to read %s", s->name);

    parsing p = {.text = value->typed, .into = into, .canonical = value->canonical};
    if (!*p.text) {
        p.text = s->initial;
        value->rank = BY_DEFAULT;
    }
    if (s->parse(&p))
        return HVD_OK;
    return REFUSE("%s=\"%.150s\" is not valid: %s%s", variable_of(s, value), value->typed,
                  *p.why ? p.why : "it takes ", *p.why ? "" : s->accepts);
}

static const char *text_of(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

hvd_status settings_read(int rank, settings *out)
{
    *out = (settings){0};
    setting_value *values = out->values = calloc(SETTINGS, sizeof *values);
    if (!values)
        return FAIL(HVD_ERR_MEMORY, "no memory for the settings");
    for (int row = 0; row < SETTINGS; row++)
        TRY(parse(&setting_table[row], text_of(setting_table[row].name), rank, out, &values[row]));
    return HVD_OK;
}

static hvd_status read_switch(const char *name, bool *on)
{
    char *text = trimmed(text_of(name));
    if (!text)
        return FAIL(HVD_ERR_MEMORY, "no memory to read %s", name);
    *on = word_is(text, ON);
    hvd_status status = HVD_OK;
    if (*text && !*on && !word_is(text, OFF))
        status = REFUSE("%s=\"%.150s\" is not valid: it takes `1` or `0`", name, text);
    free(text);
    return status;
}

hvd_status settings_borrow(int rank, settings *mine)
{
    for (int row = 0; row < SETTINGS; row++) {
        const setting *s = &setting_table[row];
        setting_value *value = &mine->values[row];
        if (!s->horovod || value->rank != BY_DEFAULT)
            continue;
        bool disabled = false;
        if (s->horovod->disabled_by)
            TRY(read_switch(s->horovod->disabled_by, &disabled));
        value_free(value);
        value->borrowed = true;
        TRY(parse(s, disabled ? "0" : text_of(s->horovod->name), rank, mine, value));
    }
    return HVD_OK;
}

hvd_status settings_adopt(settings *mine, int row, const char *typed, int rank)
{
    const setting *s = &setting_table[row];
    setting_value *here = &mine->values[row], there = {.borrowed = here->borrowed};
    if (here->rank == BY_DEFAULT) {
        value_free(here);
        return parse(s, typed, rank, mine, here);
    }
    settings unused = {0};
    hvd_status status = parse(s, typed, rank, &unused, &there);
    if (status == HVD_OK && strcmp(here->canonical, there.canonical) != 0)
        status = FAIL(HVD_ERR_MISMATCH,
                      "ranks disagree on %s: \"%.200s\" on rank %d, \"%.200s\" on rank %d",
                      variable_of(s, here), there.typed, rank, here->typed, here->rank);
    value_free(&there);
    return status;
}

hvd_status settings_check_stateless(const codec_choice *wanted)
{
    const char *kept = codec_state_kept(wanted);
    if (!kept)
        return HVD_OK;
    return REFUSE(
        "codec %s keeps %s from call to call, which only the named calls of hvd.h can; %s",
        wanted->name, kept,
        strcmp(kept, "feedback") == 0 ? "add \",feedback=0\", or take q4" : "take one such as q4");
}

void settings_free(settings *loaded)
{
    for (int row = 0; loaded->values && row < SETTINGS; row++)
        value_free(&loaded->values[row]);
    free(loaded->values);
    *loaded = (settings){0};
}
