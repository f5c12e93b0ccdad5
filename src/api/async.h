/* Where every asynchronous call of hvd.h comes in. */
#ifndef API_ASYNC_H
#define API_ASYNC_H

#include "src/comm/comm.h"

/* Gives the request a handle, and posts it or adds it to this thread's group. `more` becomes the
 * operation's, unless this fails. */
hvd_status async_submit(communicator *c, const collective *kind, const request *r, void *more,
                        hvd_handle *handle);

#endif
