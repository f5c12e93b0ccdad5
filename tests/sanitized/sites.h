/* Included ahead of each of the library's sources: every place that allocates becomes a site that a
 * test can make fail, and the blocks are counted. */
#ifndef TESTS_SANITIZED_SITES_H
#define TESTS_SANITIZED_SITES_H

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <mm_malloc.h> /* it declares posix_memalign again */
#endif

typedef struct allocation_site {
    const char *file;
    int line;
    bool has_failed;
} allocation_site;

/* Also sets errno. */
bool site_fails(allocation_site *here);
/* Both return `block`, which may be NULL. */
void *block_taken(void *block);
void *block_given(void *block);

#ifndef SITES_DECLARED_ONLY

/* The linker lists all sites in one section, so that a test can tell which it has not reached. */
#define SITE_FAILS()                                                                      \
    __extension__({                                                                       \
        static allocation_site site_ = {__FILE__, __LINE__, false};                       \
        static allocation_site *listed_ __attribute__((section("sites"), used)) = &site_; \
        site_fails(listed_);                                                              \
    })
#define UNLESS_IT_FAILS(call) (SITE_FAILS() ? NULL : block_taken(call))

#define malloc(...) UNLESS_IT_FAILS(malloc(__VA_ARGS__))
#define calloc(...) UNLESS_IT_FAILS(calloc(__VA_ARGS__))
#define aligned_alloc(...) UNLESS_IT_FAILS(aligned_alloc(__VA_ARGS__))
#define strdup(...) UNLESS_IT_FAILS(strdup(__VA_ARGS__))
#define strndup(...) UNLESS_IT_FAILS(strndup(__VA_ARGS__))
#define realpath(...) UNLESS_IT_FAILS(realpath(__VA_ARGS__))
#define asprintf(to, ...) (SITE_FAILS() || asprintf(to, __VA_ARGS__) < 0 ? -1 : !block_taken(*(to)))
#define posix_memalign(to, ...) \
    (SITE_FAILS() || posix_memalign(to, __VA_ARGS__) != 0 ? ENOMEM : !block_taken(*(to)))
#define mmap(...) (SITE_FAILS() ? MAP_FAILED : mmap(__VA_ARGS__))
#define free(block) free(block_given(block))

#endif

#endif
