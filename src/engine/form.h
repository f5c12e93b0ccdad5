/* What the messages of a step hold. */
#ifndef ENGINE_FORM_H
#define ENGINE_FORM_H

#include "src/engine/link.h"

static inline bool is_leaf(const step *s)
{
    return s->kind == STEP_REDUCE && s->own && s->from == NOBODY;
}

/* Whether the node's contribution stands in memory, ready to use. */
static inline bool is_summed(const piece *p)
{
    return p->other_count == 0 && p->own.scale == 1;
}

/* Whether a node's contribution is one rank's input as it stands. */
static inline bool leaves_are_narrow(const pass *p)
{
    if (p->serving.zeros)
        return p->serving.narrow_leaves;
    return !p->route.link && p->what.prescale == 1 && p->source.origin == FROM_INPUTS;
}

/* Of the exact values, before any packer. */
element incoming_kind(const pass *p, const step *s);
element outgoing_kind(const pass *p, const step *s);

/* Where those can stand in the caller's memory, or NULL. */
const void *incoming_place(const pass *p, const step *s, const void *output);
const void *outgoing_place(const piece *p, const step *s);

/* The most that a message takes, and the caller's memory that can serve as its buffer, if any can.
 */
typedef struct message_form {
    size_t bytes;
    const void *place;
} message_form;

message_form incoming_form(const pass *p, const step *s, size_t count, const void *output);
/* For a step that adds up, after gather. */
message_form outgoing_form(const piece *p, const step *s);

/* The pieces of a shared row follow one another in a message. Where the one after `bytes` starts.
 */
static inline size_t padded_bytes(size_t bytes)
{
    return (bytes + GROUP_ALIGN - 1) / GROUP_ALIGN * GROUP_ALIGN;
}

/* How much of its room a finished message fills. One whose size varies must be in host memory. */
size_t bytes_used(const pass *p, const void *message, size_t room);

#endif
