#include "src/engine/form.h"

/* Partial sums travel wide. Results travel in the call's own type, and so does one rank's data,
 * unless they are on a grid, which scaling or narrowing would leave. */
static element message_kind(const pass *p, bool result, bool leaf)
{
    bool narrow = result || (leaf && leaves_are_narrow(p));
    return narrow && !p->coding.on_grid ? (element)p->what.type : pass_wide(p);
}

element incoming_kind(const pass *p, const step *s)
{
    return message_kind(p, s->kind == STEP_RELAY, s->from_terms == 1);
}

element outgoing_kind(const pass *p, const step *s)
{
    return message_kind(p, s->kind == STEP_FINISH, is_leaf(s));
}

const void *incoming_place(const pass *p, const step *s, const void *output)
{
    return s->kind == STEP_RELAY && !p->coding.on_grid ? output : NULL;
}

const void *outgoing_place(const piece *p, const step *s)
{
    if (p->pass->coding.on_grid)
        return NULL;
    if (s->kind == STEP_FINISH)
        return p->output;
    bool as_it_is = is_leaf(s) && is_summed(p) && p->own.data == p->input &&
                    p->own.kind == outgoing_kind(p->pass, s);
    return as_it_is ? p->input : NULL;
}

static message_form form_of(const pass *p, size_t count, int terms, element kind, const void *place)
{
    if (p->coding.format.codec)
        return (message_form){codec_bytes(&p->coding.format, count, terms), NULL};
    if (p->coding.packer)
        return (message_form){packed_header_bytes(count) + count * element_size(kind), NULL};
    return (message_form){count * element_size(kind), place};
}

message_form incoming_form(const pass *p, const step *s, size_t count, const void *output)
{
    return form_of(p, count, s->from_terms, incoming_kind(p, s), incoming_place(p, s, output));
}

message_form outgoing_form(const piece *p, const step *s)
{
    return form_of(p->pass, p->count, p->terms, outgoing_kind(p->pass, s), outgoing_place(p, s));
}

size_t bytes_used(const pass *p, const void *message, size_t room)
{
    size_t used = room;
    if (room > 0 && p->coding.packer)
        used = *(const uint32_t *)message;
    else if (room > 0 && pass_varies(p))
        used = GROUP_PREFIX + (size_t) * (const uint32_t *)((const char *)message + GROUP_PREFIX);
    return used < room ? used : room;
}
