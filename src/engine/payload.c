#include "src/engine/payload.h"

/* Partial sums travel wide. Results travel in the call's own type, and so does one rank's data,
 * unless they are on a grid, which scaling or narrowing would leave. */
static element message_type(const pass *p, bool result, bool own_data)
{
    bool narrow = result || (own_data && inputs_travel_narrow(p));
    return narrow && !p->coding.on_grid ? (element)p->what.type : pass_wide(p);
}

element incoming_type(const pass *p, const step *s)
{
    return message_type(p, s->kind == STEP_RELAY, s->from_terms == 1);
}

element outgoing_type(const pass *p, const step *s)
{
    return message_type(p, s->kind == STEP_FINISH, sends_only_own_data(s));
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
    bool as_it_is = sends_only_own_data(s) && is_one_operand(p) &&
                    p->contribution.data == p->input &&
                    p->contribution.kind == outgoing_type(p->pass, s);
    return as_it_is ? p->input : NULL;
}

static payload payload_of(const pass *p, size_t count, int terms, element kind, const void *place)
{
    if (p->coding.format.codec)
        return (payload){codec_bytes(&p->coding.format, count, terms), NULL};
    if (p->coding.packer)
        return (payload){packed_header_bytes(count) + count * element_size(kind), NULL};
    return (payload){count * element_size(kind), place};
}

payload incoming_payload(const pass *p, const step *s, size_t count, const void *output)
{
    return payload_of(p, count, s->from_terms, incoming_type(p, s), incoming_place(p, s, output));
}

payload outgoing_payload(const piece *p, const step *s)
{
    return payload_of(p->pass, p->count, p->terms, outgoing_type(p->pass, s), outgoing_place(p, s));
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
