/* Which known name a misspelt one was meant to be. */
#ifndef COMPRESS_SIMILARITY_H
#define COMPRESS_SIMILARITY_H

#include <string.h>

enum { LONGEST_KNOWN = 64 };

/* The share of their letters that two names have in the same order, in either case. Unlike an edit
 * distance, it does not favour short names for an abbreviation such as ALGO. */
static inline double similarity(const char *typed, const char *known)
{
    size_t length = strnlen(known, LONGEST_KNOWN);
    int common[LONGEST_KNOWN + 1] = {0}; /* with each beginning of `known` */
    for (const char *letter = typed; *letter; letter++) {
        int before = 0;
        for (size_t i = 1; i <= length; i++) {
            int without_letter = common[i];
            if ((*letter | ' ') == (known[i - 1] | ' '))
                common[i] = before + 1;
            else if (common[i - 1] > common[i])
                common[i] = common[i - 1];
            before = without_letter;
        }
    }
    return 2.0 * common[length] / (double)(strlen(typed) + length);
}

#endif
