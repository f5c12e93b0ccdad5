/* The definition of every setting. */
#ifndef CONFIG_TABLE_H
#define CONFIG_TABLE_H

#include "src/base/error.h"
#include "src/config/settings.h"

#include <stdio.h>

#define ON "on|1|true|yes"
#define OFF "off|0|false|no"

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

/* The variables with which Horovod says the same. */
typedef struct synonym {
    const char *name;
    const char *disabled_by; /* a switch that makes the value 0, or NULL */
} synonym;

typedef struct setting {
    const char *name;
    bool (*parse)(parsing *p);
    bool shared; /* ranks must agree */
    const char *initial;
    const char *accepts, *help; /* Markdown */
    const synonym *horovod;     /* or NULL */
} setting;

enum { SETTINGS = 23 };
extern const setting setting_table[];

/* The table in docs/settings.md. */
void setting_table_write(FILE *file);

#endif
