#include "src/settings/values.h"

#include "src/settings/words.h"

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

/* `value` needs value_free even after a failure. A blank text stands for the default. */
static hvd_status parse(const setting *s, const char *text, int rank, settings *into,
                        setting_value *value)
{
    *value = (setting_value){.typed = trimmed(text), .rank = rank};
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
    return FAIL(HVD_ERR_ARGUMENT, "%s=\"%.150s\" is not valid: %s%s", s->name, value->typed,
                *p.why ? p.why : "it takes ", *p.why ? "" : s->accepts);
}

hvd_status settings_read(int rank, settings *out)
{
    *out = (settings){0};
    setting_value *values = out->values = calloc(SETTINGS, sizeof *values);
    if (!values)
        return FAIL(HVD_ERR_MEMORY, "no memory for the settings");
    for (int row = 0; row < SETTINGS; row++) {
        const char *text = getenv(setting_table[row].name);
        TRY(parse(&setting_table[row], text ? text : "", rank, out, &values[row]));
    }
    return HVD_OK;
}

hvd_status settings_adopt(settings *mine, int row, const char *typed, int rank)
{
    const setting *s = &setting_table[row];
    setting_value *here = &mine->values[row], there;
    if (here->rank == BY_DEFAULT) {
        value_free(here);
        return parse(s, typed, rank, mine, here);
    }
    settings unused = {0};
    hvd_status status = parse(s, typed, rank, &unused, &there);
    if (status == HVD_OK && strcmp(here->canonical, there.canonical) != 0)
        status = FAIL(HVD_ERR_MISMATCH,
                      "ranks disagree on %s: \"%.200s\" on rank %d, \"%.200s\" on rank %d", s->name,
                      there.typed, rank, here->typed, here->rank);
    value_free(&there);
    return status;
}

hvd_status settings_check_stateless(const codec_choice *wanted)
{
    const char *kept = codec_state_kept(wanted);
    if (!kept)
        return HVD_OK;
    return FAIL(HVD_ERR_ARGUMENT,
                "codec %s keeps %s from call to call, which only the named calls of hvd.h can; %s",
                wanted->name, kept,
                strcmp(kept, "feedback") == 0 ? "add \",feedback=0\", or take q4"
                                              : "take one such as q4");
}

void settings_free(settings *loaded)
{
    for (int row = 0; loaded->values && row < SETTINGS; row++)
        value_free(&loaded->values[row]);
    free(loaded->values);
    *loaded = (settings){0};
}
