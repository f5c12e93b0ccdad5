/* The arithmetic of one step: what its messages hold, and the kernels that make them. */
#ifndef ENGINE_MERGE_H
#define ENGINE_MERGE_H

#include "src/node/link.h"

/* The most that a message takes, and the caller's memory that can serve as its buffer, if any can.
 */
typedef struct message_form {
    size_t bytes;
    const void *place;
} message_form;

message_form merge_incoming_form(const pass *p, const step *s, span of);
/* For a step that adds up, after gather. */
message_form merge_outgoing_form(const piece *p, const step *s);

/* How much of its room a finished message fills. One whose size varies must be in host
 * memory. */
size_t merge_bytes_used(const pass *p, const void *message, size_t room);

/* Queues the kernels that bring the state into what was gathered, which then is the piece's own. */
void merge_feed(piece *p);

/* Queues the step's kernels. A message that the step lacks is NULL; `node` is this rank's. */
void merge_queue(const piece *p, const step *s, int node, const void *incoming, void *outgoing);

#endif
