/* Blocking: the one loop that waits, and that turns a stall into a warning and then an error. */
#ifndef API_WAIT_H
#define API_WAIT_H

#include "src/api/context.h"
#include "src/api/request.h"

/* Calls `advance` until it is DONE. Any error is final, and is passed on to the other ranks. */
hvd_status wait_for(context *c, const request *r, progress (*advance)(context *));

#endif
