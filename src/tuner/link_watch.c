#include "src/tuner/link_watch.h"

#include <math.h>
#include <stdbool.h>

/* A busy host or the model's own error can account for less. */
#define SURPRISE 4.0
/* A guess is given up sooner. */
#define SURPRISE_AT_GUESS 1.5
/* The most by which a link is taken to outrun its calls. */
#define VERY_FAST 16.0
/* A token bucket or a buffer lets fewer bytes through at any speed. */
#define FEWEST_BYTES 128e3
/* A rank may lose its core for a moment, so a change must last. */
#define LEAST_SURPRISE_SECONDS 0.5
enum { FEWEST_SPELLS = 8 };

/* Where kernels take much of the time, the ranks also wait for one another's. */
static bool hides_the_link(const spell *s)
{
    return 3 * s->work_seconds > s->seconds;
}

static int shift_by(double factor)
{
    return (int)fmax(fmin(round(4 * log2(factor)), LARGEST_SHIFT), -LARGEST_SHIFT);
}

/* The link is at least as fast as the spell, and about as fast as its waits at most. A quicker one
 * that is hidden is guessed to be very fast. If it is not, any exact calls will show that. */
static int shift_for(const link_watch *w, double believed, const spell *s)
{
    double least = s->bytes / s->seconds;
    double most = s->bytes / fmax(s->seconds - s->work_seconds, s->seconds / VERY_FAST);
    if (least > SURPRISE * believed)
        return shift_by((hides_the_link(s) ? VERY_FAST * least : most) / believed);
    double surprise = w->doubts > 0 && !hides_the_link(s) ? SURPRISE_AT_GUESS : SURPRISE;
    bool is_late = s->seconds > surprise * s->predicted_seconds;
    return is_late && surprise * most < believed ? shift_by(least / believed) : 0;
}

link_watch link_watch_after(int shift)
{
    return (link_watch){.doubts = shift > 0 ? FEWEST_SPELLS : 0};
}

void link_watch_note(link_watch *w, double believed, const spell *s)
{
    if (s->bytes < FEWEST_BYTES)
        return;
    int shift = shift_for(w, believed, s);
    w->doubts -= w->doubts > 0 && shift == 0 && !hides_the_link(s);
    if (shift * w->shift <= 0)
        *w = (link_watch){.doubts = w->doubts, .shift = shift};
    w->spells += w->spells < FEWEST_SPELLS;
    w->shift = (w->shift + shift) / 2;
    w->surprise_seconds += fabs(s->seconds - s->bytes / believed);
}

int link_watch_verdict(const link_watch *w)
{
    bool has_lasted =
        w->surprise_seconds >= LEAST_SURPRISE_SECONDS || (w->doubts > 0 && w->shift < 0);
    return w->spells == FEWEST_SPELLS && has_lasted ? w->shift : 0;
}

double link_shift_factor(int shift)
{
    static const double quarters[] = {1, 1.1892071150027210, 1.4142135623730951,
                                      1.6817928305074290};
    int within = (shift % 4 + 4) % 4;
    return ldexp(quarters[within], (shift - within) / 4);
}
