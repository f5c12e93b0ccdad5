/* File names in which "%r" stands for the rank, and "%j" for the job's id. */
#ifndef BASE_RANK_PATH_H
#define BASE_RANK_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <string.h>

static inline bool path_is_per_rank(const char *pattern)
{
    return strstr(pattern, "%r") != NULL;
}

/* Whether this rank writes a file: without a "%r", only rank 0 does. */
bool rank_path(const char *pattern, int rank, char own[PATH_MAX]);

#endif
