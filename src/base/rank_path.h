/* File names in which "%r" stands for the rank. */
#ifndef BASE_RANK_PATH_H
#define BASE_RANK_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Whether this rank writes a file: without a "%r", only rank 0 does. */
static inline bool rank_path(const char *pattern, int rank, char own[PATH_MAX])
{
    const char *mark = strstr(pattern, "%r");
    int length =
        mark ? snprintf(own, PATH_MAX, "%.*s%d%s", (int)(mark - pattern), pattern, rank, mark + 2)
             : snprintf(own, PATH_MAX, "%s", pattern);
    if (length >= PATH_MAX)
        *own = '\0'; /* which cannot be opened, where a name cut short could */
    return mark || rank == 0;
}

#endif
