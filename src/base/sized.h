/* Public structs open with their own size, so that programs and libraries of different ages mix. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include "src/base/error.h"

/* Copies the caller's struct into ours. It is refused if it is too short to be any version, or
 * sets a field that this version lacks. `what` names it in the message. */
hvd_status sized_read(void *ours, size_t our_size, const void *theirs, const char *what);

#endif
