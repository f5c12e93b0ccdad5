/* The payload of a step's messages: the type of their values, their size, and whether the caller's
 * own memory can be sent or received without a copy. */
#ifndef ENGINE_PAYLOAD_H
#define ENGINE_PAYLOAD_H

#include "src/engine/link.h"

/* Whether the step sends this node's contribution with nothing added to it. */
static inline bool sends_only_own_data(const step *s)
{
    return s->kind == STEP_REDUCE && s->adds_input && s->from == NOBODY;
}

/* Whether the node's contribution is in one place already, with nothing to add or to scale. */
static inline bool is_one_operand(const piece *p)
{
    return p->other_count == 0 && p->contribution.scale == 1;
}

/* Whether a node's contribution is one rank's input as it stands, and so needs no wider type. */
static inline bool inputs_travel_narrow(const pass *p)
{
    if (p->serving.zeros)
        return p->serving.narrow_inputs;
    return !p->route.link && p->what.prescale == 1 && p->source.origin == FROM_INPUTS;
}

/* The type of the exact values in a message, before any packer. */
element incoming_type(const pass *p, const step *s);
element outgoing_type(const pass *p, const step *s);

/* Where those can stand in the caller's memory, or NULL. */
const void *incoming_place(const pass *p, const step *s, const void *output);
const void *outgoing_place(const piece *p, const step *s);

typedef struct payload {
    size_t bytes;      /* the most that the message takes */
    const void *place; /* the caller's memory that can be its buffer, or NULL */
} payload;

payload incoming_payload(const pass *p, const step *s, size_t count, const void *output);
/* For a step that adds up, after gather. */
payload outgoing_payload(const piece *p, const step *s);

/* The pieces of a fused row follow one another in a message, each padded to this size. */
static inline size_t padded_bytes(size_t bytes)
{
    return (bytes + GROUP_ALIGN - 1) / GROUP_ALIGN * GROUP_ALIGN;
}

/* How much of its room a finished message fills. One whose size varies must be in host memory. */
size_t bytes_used(const pass *p, const void *message, size_t room);

#endif
