/* Tells from the calls' own times that the link is no longer as fast or as slow as the tuner
 * believes.
 *
 * Calls overlap, so it looks at whole spells in which the engine was busy. Its verdict is a shift:
 * the quarter octaves by which to raise the bandwidth. */
#ifndef TUNER_LINK_WATCH_H
#define TUNER_LINK_WATCH_H

enum { LARGEST_SHIFT = 100 };

typedef struct spell {
    double seconds;
    double work_seconds; /* of those, in kernels */
    double predicted_seconds;
    double bytes; /* that the node has sent */
} spell;

/* Starts zeroed. */
typedef struct link_watch {
    int doubts; /* after a rise, which may be a guess: the spells that must still bear it out */
    int spells; /* in a row, that all call for a shift in one direction */
    int shift;  /* their mean, in which the latest count most */
    double surprise_seconds; /* by which they have been early or late in all */
} link_watch;

/* For once a verdict has been followed. */
link_watch link_watch_after(int shift);

/* `believed` is in bytes a second. */
void link_watch_note(link_watch *w, double believed, const spell *s);

/* 0 until enough spells have agreed. */
int link_watch_verdict(const link_watch *w);

/* The same on every machine. */
double link_shift_factor(int shift);

#endif
