/* The range check keeps a lossy codec from hiding an overflow, and from making one.
 *
 * Most codecs cannot tell whether a sum overflows, because they drop or blur the values that would
 * show it. So before such a call each rank finds the peak of its input. If the peaks add up to a
 * value in range, so does every element, and the codec may saturate. Otherwise the call goes exact.
 * The ranks add up their peaks only if negotiation says that some rank's is large.
 *
 * An average needs no check, since it lies within its terms.
 *
 * A codec whose tolerance is relative cannot hide an overflow, but needs the peak for its scale.
 * For a sum the ranks then take the largest of their peaks. For a copy, each sender uses its own.
 */
#ifndef OPS_RANGE_CHECK_H
#define OPS_RANGE_CHECK_H

#include "src/net/exchange.h"

struct operation;

typedef struct range_check {
    bool needed;  /* the same on all ranks */
    bool large;   /* this rank's share could take the sum out of range, or is not known yet */
    bool scales;  /* it finds a relative codec's scale */
    double share; /* of the range, that this rank's peak takes; or for a scale, that peak */
    enum { RANGE_UNREAD, RANGE_READING, RANGE_READ, RANGE_ADDING } stage;
} range_check;

/* For a call that has been planned. Sets its risk, and reads its input if that is on the host. */
void range_check_prepare(struct operation *op);
/* Adds up the ranks' shares. If they exceed the range, it plans the call without its codec. Or it
 * gives the call its scale. */
progress range_check_progress(struct operation *op, exchange *e);

#endif
