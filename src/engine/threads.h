/* More threads for a host space. They make its queues run side by side, as a GPU's streams do.
 *
 * Only offered jobs leave the calling thread, which works too: it keeps a job whenever each of the
 * others has one waiting. A job is the same wherever it runs, and so is the result. */
#ifndef ENGINE_THREADS_H
#define ENGINE_THREADS_H

#include "src/engine/space.h"

/* For a space that has been laid out. `count` includes the calling thread. The others start with
 * the first job that is offered, and inherit its thread's affinity mask. Short of memory or of
 * threads, the space makes do with fewer. */
void threads_attach(space *s, int count);

/* Returns once their jobs are done. The space then works alone again. */
void threads_detach(space *s);

#endif
