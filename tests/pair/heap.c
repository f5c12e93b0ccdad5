/* Buffers from the heap, which AddressSanitizer guards to the byte. */
#include "tests/pair/pair.h"

#include <stdlib.h>

void *pair_allocate(size_t bytes)
{
    void *made = calloc(1, bytes ? bytes : 1);
    if (!made)
        abort();
    return made;
}

void pair_free(void *memory)
{
    free(memory);
}
