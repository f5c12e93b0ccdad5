/* A record of what one rank did when, in the Trace Event format that Perfetto opens. Times are
 * those of seconds_now. One thread at a time may use a timeline. */
#ifndef ENGINE_TIMELINE_H
#define ENGINE_TIMELINE_H

#include <hvd.h>

typedef struct timeline timeline;

/* A "%r" in the path becomes the rank. Without one only rank 0 writes, and the others get NULL. */
hvd_status timeline_open(const char *path, int rank, timeline **out);
/* Takes NULL. Reports any failure to write. */
hvd_status timeline_close(timeline *t);

/* A stage in the life of a call, on a line that bears the call's name. A name has a line for each
 * `variant`. */
void timeline_stage(timeline *t, uint64_t variant, const char *name, const char *stage,
                    double began, double ended);
/* Work for the named calls, on the line of `worker`, which is any address. */
void timeline_activity(timeline *t, const void *worker, const char *activity,
                       const char *const *names, int count, double began, double ended);

#endif
