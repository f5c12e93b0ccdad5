/* More threads for a host executor. They make its queues run side by side, as a GPU's streams do.
 *
 * Only offloaded jobs leave the calling thread, which works too: it keeps a job whenever each of
 * the others has one waiting. A job is the same wherever it runs, and so is the result. */
#ifndef DEVICE_THREADS_H
#define DEVICE_THREADS_H

#include "src/device/executor.h"

/* `count` includes the calling thread. The others start with the first job that is offloaded, and
 * inherit its thread's affinity mask. If memory or threads are short, it makes do with fewer. */
void threads_attach(executor *e, int count);
/* Returns once their jobs are done. The executor then works alone again. */
void threads_detach(executor *e);

#endif
