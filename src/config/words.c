#include "src/config/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define KIBI UINT64_C(1024)
#define KILO UINT64_C(1000)
#define MEGA (KILO * KILO)
#define GIGA (KILO * MEGA)

/* A value is written in the first unit that divides it, so those after the unit worth 1 are only
 * read. Case matters only where it tells bits from bytes. */
const unit plain_units[] = {{1, ""}, {0}};
const unit size_units[] = {
    {KIBI << 30, "TiB|TB|Ti|T"}, {KIBI << 20, "GiB|GB|Gi|G"}, {KIBI << 10, "MiB|MB|Mi|M"},
    {KIBI, "KiB|KB|Ki|K"},       {1, "B|byte|bytes|"},        {0},
};
const unit rate_units[] = {
    {KILO * GIGA, "Tbit/s|Tbit|Tbps|tbps|Tb/s|Tb|T"},
    {GIGA, "Gbit/s|Gbit|Gbits|Gbits/s|Gbps|gbps|Gb/s|Gb|GbE|G"},
    {MEGA, "Mbit/s|Mbit|Mbits|Mbits/s|Mbps|mbps|Mb/s|Mb|M"},
    {KILO, "kbit/s|kbit|kbps|Kbps|kb/s|Kb/s|kb|Kb|k"},
    {1, "bit/s|bit|bps"},
    {8 * KILO * GIGA, "TB/s|TBps|TB"},
    {8 * GIGA, "GB/s|GBps|GB"},
    {8 * MEGA, "MB/s|MBps|MB"},
    {8 * KILO, "kB/s|kBps|kB|KB/s|KBps|KB"},
    {8, "B/s|Bps"},
    {0},
};
const unit duration_units[] = {
    {GIGA, "s|sec|secs|second|seconds|"},
    {MEGA, "ms"},
    {KILO, "us"},
    {1, "ns"},
    {60 * GIGA, "min|mins|minute|minutes|m"},
    {3600 * GIGA, "h|hour|hours"},
    {0},
};
const unit latency_units[] = {
    {GIGA, "s|sec"}, {MEGA, "ms|msec"}, {KILO, "us|usec|µs|μs"}, {1, "ns|nsec"}, {0},
};

static bool listed(const char *text, size_t length, const char *words, bool either_case)
{
    for (const char *word = words;; word++) {
        size_t letters = strcspn(word, "|"), same = 0;
        while (same < length && same < letters &&
               (either_case ? ascii_upper(text[same]) == ascii_upper(word[same])
                            : text[same] == word[same]))
            same++;
        if (same == length && same == letters)
            return true;
        word += letters;
        if (!*word)
            return false;
    }
}

bool word_is(const char *text, const char *words)
{
    return listed(text, strlen(text), words, true);
}

/* Returns how many units the text could name. One in the same case rules out the others. */
static int find_unit(const char *text, size_t length, const unit *units, const unit **named)
{
    int found = 0;
    for (int either_case = 0; either_case <= 1 && !found; either_case++) {
        for (const unit *u = units; u->worth; u++) {
            if (listed(text, length, u->spellings, either_case)) {
                *named = u;
                found++;
            }
        }
    }
    return found;
}

/* digits * 10^exponent */
typedef struct decimal {
    uint64_t digits;
    long exponent;
} decimal;

/* Appends a run of digits to `number`, and returns its length. */
static size_t read_digits(const char *text, decimal *number)
{
    size_t count = strspn(text, "0123456789");
    for (size_t i = 0; i < count; i++) {
        uint64_t digit = (uint64_t)(text[i] - '0');
        if (number->digits <= (UINT64_MAX - digit) / 10)
            number->digits = 10 * number->digits + digit;
        else
            number->exponent++;
    }
    return count;
}

/* Returns where the number ends, or NULL if there is none. Fortran writes the exponent with D. */
static const char *read_decimal(const char *text, decimal *number)
{
    text += *text == '+';
    size_t whole = read_digits(text, number), fraction = 0;
    text += whole;
    if (*text == '.') {
        fraction = read_digits(text + 1, number);
        number->exponent -= (long)fraction;
        text += 1 + fraction;
    }
    if (whole + fraction == 0)
        return NULL;
    if (ascii_upper(*text) != 'E' && ascii_upper(*text) != 'D')
        return text;

    bool negative = text[1] == '-';
    text += negative || text[1] == '+' ? 2 : 1;
    decimal power = {0};
    size_t count = read_digits(text, &power);
    if (count == 0 || count > 3)
        return NULL;
    number->exponent += negative ? -(long)power.digits : (long)power.digits;
    return text + count;
}

/* Reads the number, and returns how many units what follows it could name. */
static int read_parts(const char *text, size_t length, const unit *units, decimal *number,
                      const unit **named)
{
    const char *end = text + length;
    const char *suffix = read_decimal(text + strspn(text, BLANKS), number);
    if (!suffix || suffix > end)
        return 0;
    /* As a duration, "1d12h" is a day and a half to some readers, and 10^12 hours to others. */
    const char *days = text + strcspn(text, "dD");
    if (units == duration_units && days < suffix && suffix < end && !strchr("+-", days[1]))
        return 0;
    while (suffix < end && strchr(BLANKS, *suffix))
        suffix++;
    while (suffix < end && strchr(BLANKS, end[-1]))
        end--;
    return find_unit(suffix, (size_t)(end - suffix), units, named);
}

bool quantity_read(const char *text, size_t length, const unit *units, uint64_t *out)
{
    decimal number = {0};
    const unit *named = NULL;
    if (read_parts(text, length, units, &number, &named) != 1)
        return false;

    unsigned __int128 value = (unsigned __int128)number.digits * named->worth;
    for (; number.exponent < 0; number.exponent++)
        value = (value + 9) / 10;
    for (; number.exponent > 0 && value < UINT64_MAX; number.exponent--)
        value *= 10;
    *out = value < UINT64_MAX ? (uint64_t)value : UINT64_MAX;
    return true;
}

/* `form` has the marks between the fields, and `seconds` what each field is worth. */
static bool read_clock(const char *text, const char *form, const uint64_t *seconds, uint64_t *out)
{
    unsigned __int128 sum = 0;
    for (;; text++, form++, seconds++) {
        decimal field = {0};
        size_t count = read_digits(text, &field);
        text += count;
        if (count == 0 || *text != *form)
            return false;
        sum += (unsigned __int128)field.digits * *seconds * GIGA;
        if (!*form)
            break;
    }
    *out = sum < UINT64_MAX ? (uint64_t)sum : UINT64_MAX;
    return true;
}

bool duration_read(const char *text, uint64_t *nanoseconds)
{
    static const uint64_t from_days[] = {86400, 3600, 60, 1};
    return read_clock(text, ":", from_days + 2, nanoseconds) ||
           read_clock(text, "::", from_days + 1, nanoseconds) ||
           read_clock(text, "-", from_days, nanoseconds) ||
           read_clock(text, "-:", from_days, nanoseconds) ||
           read_clock(text, "-::", from_days, nanoseconds) ||
           quantity_read(text, strlen(text), duration_units, nanoseconds);
}

const char *rate_doubt(const char *text)
{
    const unit *named = NULL;
    size_t length = strcspn(text, ",");
    if (read_parts(text, length, rate_units, &(decimal){0}, &named) < 2)
        return NULL;
    return "its unit could be bits or bytes; write bits as in Gbit/s, and bytes as in GB/s";
}

bool link_read(const char *text, uint64_t *bits_per_second, uint64_t *nanoseconds)
{
    const char *comma = text + strcspn(text, ",");
    if (!quantity_read(text, (size_t)(comma - text), rate_units, bits_per_second) ||
        *bits_per_second < SLOWEST_RATE)
        return false;
    return !*comma || quantity_read(comma + 1, strlen(comma + 1), latency_units, nanoseconds);
}

void quantity_write(uint64_t value, const unit *units, char text[QUANTITY_TEXT])
{
    while (value % units->worth != 0)
        units++;
    int letters = value ? (int)strcspn(units->spellings, "|") : 0;
    snprintf(text, QUANTITY_TEXT, "%" PRIu64 "%s%.*s", value / units->worth, letters ? " " : "",
             letters, units->spellings);
}
