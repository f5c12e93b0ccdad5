/* How long a waiter may sleep without letting the wire run dry.
 *
 * The network works through a window of messages by itself, so a rank need only be back before that
 * ends. The pace at which messages have been completing says when that is. */
#ifndef ENGINE_PACE_H
#define ENGINE_PACE_H

#include "src/base/clock.h"

/* Zeroed whenever the engine runs dry between passes, since the next one's messages may be of quite
 * another size. */
typedef struct pace {
    double since;
    int completions;     /* since then, of sends and receives */
    double seconds_each; /* in the latest whole window, or 0 */
} pace;

/* A `window` is so many messages. */
static inline void pace_note(pace *p, int completions, int window)
{
    if (p->since == 0)
        p->since = seconds_now();
    else if ((p->completions += completions) >= 2 * window) {
        double now = seconds_now();
        *p = (pace){now, 0, (now - p->since) / p->completions};
    }
}

/* A message needs this rank awake up to `wakings` times. Longer naps would set the pace themselves,
 * and so never grow short again. */
static inline double pace_slack(const pace *p, int in_flight, int wakings)
{
    return 2 * p->seconds_each * in_flight / (wakings + 1);
}

#endif
