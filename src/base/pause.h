/* What a rank does between polls that find nothing. */
#ifndef BASE_PAUSE_H
#define BASE_PAUSE_H

#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <time.h>

/* A rank spins, then yields, and then sleeps, after these many seconds without progress. Yielding
 * lets ranks that share a core run, but costs a system call. Sleeping frees the core, but wakes
 * late. */
#define YIELD_AFTER 20e-6
#define CROWDED_SLEEP_AFTER 300e-6
#define SLEEP_AFTER 0.01
#define LONGEST_NAP 0.001
/* A shorter one saves too little to be worth waking late. */
#define SHORTEST_SLACK 150e-6

static inline void nap(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(fmin(seconds, LONGEST_NAP) * 1e9)}, NULL);
}

/* A rank is `crowded` if it shares its core with other ranks. A yield does not reach those in other
 * scheduling groups, so it sleeps early, though not so early as to double the time of a short call.
 */
static inline void pause_a_moment(double waited, bool crowded, bool short_call)
{
    if (waited >= (!crowded ? SLEEP_AFTER : short_call ? CROWDED_SLEEP_AFTER : YIELD_AFTER))
        nap(waited / 100); /* adds 1% to the wait */
    else if (waited > YIELD_AFTER || crowded)
        sched_yield();
}

#endif
