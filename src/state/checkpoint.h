/* One file with the state of all ranks. Rank 0 alone touches the file, and the state passes through
 * it a chunk at a time. Both calls are collective and blocking, and fail on all ranks or none. */
#ifndef STATE_CHECKPOINT_H
#define STATE_CHECKPOINT_H

#include "src/net/wait.h"
#include "src/state/archive.h"

hvd_status checkpoint_save(waiter *w, archive *a, const char *path);
hvd_status checkpoint_load(waiter *w, archive *a, const char *path, bool any_layout);

#endif
