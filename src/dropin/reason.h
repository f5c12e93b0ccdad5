/* Why a call goes to MPI. */
#ifndef DROPIN_REASON_H
#define DROPIN_REASON_H

#include <stdbool.h>
#include <stddef.h>

/* In bytes. On a slow enough link a codec pays from here up, and the report may advise that. */
enum { LEAST_CODABLE = 4 << 10 };

typedef struct reason {
    const char *text; /* NULL if Halved may take the call */
    size_t under;     /* the size in bytes from which the text would not apply, or 0 */
    bool codable;     /* its type and size would suit a codec */
} reason;

#define NO_REASON ((reason){0})

static inline reason because(const char *text)
{
    return (reason){.text = text};
}

static inline reason too_small(size_t bytes, size_t least)
{
    return (reason){"small", least, bytes >= LEAST_CODABLE};
}

static inline reason codable_but(const char *text)
{
    return (reason){.text = text, .codable = true};
}

#endif
