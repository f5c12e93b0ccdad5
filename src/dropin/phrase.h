/* Quantities as the report's sentences and tables show them. */
#ifndef DROPIN_PHRASE_H
#define DROPIN_PHRASE_H

#include <math.h>
#include <stdio.h>

typedef struct phrase {
    char text[64];
} phrase;

static inline phrase in_units(double value, double factor, const char *const *units, int digits)
{
    for (; fabs(value) >= factor && units[1]; units++)
        value /= factor;
    phrase made;
    snprintf(made.text, sizeof made.text, "%.*g %s", fabs(value) < 999 ? digits : 9,
             fabs(value) < 999 ? value : round(value), *units);
    return made;
}

static inline phrase in_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
    return in_units(bytes, 1024, units, 4);
}

static inline phrase in_bits_a_second(double bytes_per_second)
{
    static const char *const units[] = {"kbit/s", "Mbit/s", "Gbit/s", NULL};
    return in_units(8e-3 * bytes_per_second, 1000, units, 3);
}

static inline phrase in_seconds(double seconds)
{
    static const char *const units[] = {"us", "ms", "s", NULL};
    return in_units(1e6 * seconds, 1000, units, 3);
}

static inline phrase in_percent(double part, double whole)
{
    double share = whole > 0 ? fmin(100 * part / whole, 100) : 0;
    phrase made;
    snprintf(made.text, sizeof made.text, "%.*f%%", share < 10, share);
    return made;
}

#endif
