/* What the libFuzzer targets share. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define INSIST(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

static inline _Noreturn void give_up(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
    abort();
}

/* Up to its first NUL; free() it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    INSIST(text);
    return text;
}

/* Binary formats are fuzzed from a valid specimen, which keeps most inputs past the first checks.
 * The input is a list of edits: a place in two bytes, and a byte to put there. */
static inline void damage(uint8_t *specimen, size_t bytes, const uint8_t *edits, size_t size)
{
    for (; bytes > 0 && size >= 3; edits += 3, size -= 3)
        specimen[(edits[0] | (size_t)edits[1] << 8) % bytes] = edits[2];
}

#endif
