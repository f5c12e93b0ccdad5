/* Words and quantities as people type them. Nothing here depends on the locale or on floating
 * point, so every rank reads a text alike. */
#ifndef CONFIG_WORDS_H
#define CONFIG_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLANKS " \t\r\n"

static inline int ascii_upper(char letter)
{
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

/* Whether `text` is, in either case, one of `words`, as in "on|yes". */
bool word_is(const char *text, const char *words);

typedef struct unit {
    uint64_t worth;
    const char *spellings; /* as for word_is; the first is for writing, an empty one allows none */
} unit;

/* Whole numbers of: things, bytes, bits per second, and nanoseconds. A duration without a unit is
 * in seconds, and a rate or a latency has to name its unit. */
extern const unit plain_units[], size_units[], rate_units[], duration_units[], latency_units[];

/* Reads the first `length` characters, such as "1.5 MiB" or "1e3". Rounds up, so that only zero
 * gives 0, and saturates at UINT64_MAX. */
bool quantity_read(const char *text, size_t length, const unit *units, uint64_t *out);

/* Reads a quantity of duration_units, or one of Slurm's times: M:S, H:M:S, D-H, D-H:M and D-H:M:S.
 * A bare number is seconds, although Slurm would take it for minutes. */
bool duration_read(const char *text, uint64_t *nanoseconds);

enum { SLOWEST_RATE = 1000 }; /* in bits a second; anything less is a slip */

/* Says why a rate is refused if it is for the case of its unit, as "100GB/S" is. Otherwise NULL. */
const char *rate_doubt(const char *text);

/* Reads "10gbit" or "10gbit,50us". Without a latency it leaves `nanoseconds` alone. */
bool link_read(const char *text, uint64_t *bits_per_second, uint64_t *nanoseconds);

/* Writes the value exactly, so equal texts mean equal values. */
enum { QUANTITY_TEXT = 32 };
void quantity_write(uint64_t value, const unit *units, char text[QUANTITY_TEXT]);

#endif
