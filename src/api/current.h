/* The communicators behind the calls of hvd.h. */
#ifndef API_CURRENT_H
#define API_CURRENT_H

#include "src/comm/comm.h"

/* NULL, with the error set, outside hvd_init .. hvd_shutdown. */
communicator *comm_default(void);
/* The same, and sets no error. */
communicator *comm_if_any(void);

/* Counts the times that the library has started. */
uint64_t comm_life(void);

/* The communicator that `options` mean, which may be NULL. */
hvd_status comm_for(const hvd_options *options, communicator **out);

/* This rank's communicators in turn, the default one first, then NULL. Only for the driving thread.
 */
communicator *comm_at(size_t index);

/* For comm_locally. */
hvd_status comm_open_timeline(communicator *c, void *path);
hvd_status comm_close_timeline(communicator *c, void *unused);

/* For a shutdown, to which all ranks have `agreed` unless there has been a final error. */
hvd_status process_sets_close(communicator *all, bool agreed);

#endif
