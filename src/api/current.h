/* The contexts behind the calls of hvd.h. */
#ifndef API_CURRENT_H
#define API_CURRENT_H

#include "src/api/context.h"

/* NULL, with the error set, outside hvd_init .. hvd_shutdown. */
context *context_default(void);
/* The same, and sets no error. */
context *context_if_any(void);

/* Counts the times that the library has started. */
uint64_t context_life(void);

/* The context that `options` mean, which may be NULL. */
hvd_status context_for(const hvd_options *options, context **out);

/* This rank's contexts in turn, the default one first, then NULL. Only for the driving thread. */
context *context_at(size_t index);

/* For context_locally. */
hvd_status context_open_timeline(context *c, void *path);
hvd_status context_close_timeline(context *c, void *unused);

/* For a shutdown, to which all ranks have `agreed` unless there has been a final error. */
hvd_status process_sets_close(context *all, bool agreed);

#endif
