/* Every blocking call opens by checking that all ranks made the same one. */
#ifndef API_AGREE_H
#define API_AGREE_H

#include "src/api/context.h"
#include "src/api/request.h"

/* The most data, as wide elements, that can ride along. */
enum { RIDER_BYTES = 8192 };

/* Returns the same verdict on all ranks, once all have come. A `rider` is reduced in the same
 * exchange, and its output written only if the verdict is HVD_OK. It may be NULL. */
hvd_status agree(context *c, const request *r, const reduction *rider);

/* Comes between an agreement and blocking MPI calls, which no timeout covers. A late rank can
 * complete the agreement with the messages of one that has since given up, but not this too. */
hvd_status agree_still_here(context *c, const request *r);

#endif
