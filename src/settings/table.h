/* The definition of every setting. */
#ifndef SETTINGS_TABLE_H
#define SETTINGS_TABLE_H

#include "src/base/error.h"
#include "src/settings/settings.h"

#include <stdio.h>

enum { CANONICAL_GROWTH = CODEC_NAME };

/* One text on its way into the settings. */
typedef struct parsing {
    const char *text; /* trimmed, and not empty */
    settings *into;
    /* The parser spells the value here, so that equal values have equal spellings. It has room for
     * CANONICAL_GROWTH more than the text, and lives as long as the settings. */
    char *canonical;
    char why[ERROR_TEXT / 2]; /* of a refusal, where `accepts` would not explain it */
} parsing;

typedef struct setting {
    const char *name;
    bool (*parse)(parsing *p);
    bool shared; /* ranks must agree */
    const char *initial;
    const char *accepts, *help; /* Markdown */
} setting;

enum { SETTINGS = 18 };
extern const setting setting_table[];

/* The table in docs/settings.md. */
void setting_table_write(FILE *file);

#endif
