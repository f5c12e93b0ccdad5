/* Makes the library's allocations fail on this rank, one at a time. */
#ifndef TESTS_SANITIZED_STARVE_H
#define TESTS_SANITIZED_STARVE_H

#include <stdbool.h>

/* Forgets which have failed. */
void starve_afresh(void);
/* The next allocation fails that has not failed before with the same callers. */
void starve_next(void);
/* Ends that, and returns where one has failed, or NULL. */
const char *starve_end(void);

long starve_blocks_held(void);

/* Collective. Checks that every site has failed on some rank. */
void starve_check_all_sites(void);

#endif
