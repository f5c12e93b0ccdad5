/* No sanitizer sees into the SIMD kernels, so here each buffer ends at a page that faults. */
#include "tests/pair/pair.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct mapping {
    _Alignas(16) char *start;
    size_t bytes;
} mapping;

void *pair_allocate(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), used = sizeof(mapping) + (bytes + 15) / 16 * 16;
    size_t room = (used + page - 1) / page * page;
    char *start =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + room, page, PROT_NONE) != 0)
        abort();
    mapping *head = (mapping *)(start + room - used);
    *head = (mapping){start, room + page};
    return head + 1;
}

void pair_free(void *memory)
{
    const mapping *after = memory;
    if (after)
        munmap(after[-1].start, after[-1].bytes);
}
