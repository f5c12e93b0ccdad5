/* What a rank does between polls that find nothing. */
#ifndef BASE_PAUSE_H
#define BASE_PAUSE_H

#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <time.h>

/* In seconds without progress. Yielding lets ranks that share a core run, at the cost of a system
 * call; sleeping frees the core, at the cost of waking late. */
#define SPIN 20e-6
#define CROWDED_DOZE 300e-6
#define DOZE 0.01
#define LONGEST_NAP 0.001

static inline void nap(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(fmin(seconds, LONGEST_NAP) * 1e9)}, NULL);
}

/* A yield does not reach ranks in other scheduling groups, so a crowded rank sleeps early. A nap
 * outlasts a message, though, and would double the time of a short call. */
static inline void pause_a_moment(double waited, bool crowded, bool short_call)
{
    if (waited >= (!crowded ? DOZE : short_call ? CROWDED_DOZE : SPIN))
        nap(waited / 100); /* adds 1% to the wait */
    else if (waited > SPIN || crowded)
        sched_yield();
}

#endif
