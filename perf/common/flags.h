/* Command lines, from a table that also gives --help. A bad value ends the program. */
#ifndef PERF_FLAGS_H
#define PERF_FLAGS_H

#include <stddef.h>

enum { LIST_CAPACITY = 32, ITEM_CAPACITY = 128 };

typedef struct list {
    char items[LIST_CAPACITY][ITEM_CAPACITY];
    int count;
} list;

typedef struct flag {
    char letter; /* 0 if there is only the long form */
    const char *name;
    const char *value; /* what --help calls it; NULL for a switch */
    const char *help;
    void (*parse)(const struct flag *self, const char *text);
    void *target;
    int min, max; /* for parse_int */
} flag;

/* The table ends with a flag that has no name. */
void parse_flags(int argc, char **argv, const char *purpose, const flag *flags);

/* Each names the type of its target. */
void parse_switch(const flag *self, const char *text); /* bool */
void parse_int(const flag *self, const char *text);    /* int */
void parse_bytes(const flag *self, const char *text);  /* size_t, from "64M", "1.5 GiB" or "8" */
void parse_text(const flag *self, const char *text);   /* const char * */
void parse_choice(const flag *self,
                  const char *text); /* int: the position in a `value` like "a|b|c" */
void parse_list(const flag *self, const char *text); /* list, appended to */

/* strtod, which also takes Fortran's exponent, as in "1d6". */
double read_decimal(const char *text, const char **end);

/* Splits at commas, except that a "key=value" stays with the codec before it. */
void list_append(list *to, const char *text);

#endif
