#include "src/engine/space.h"

#include "src/net/mailbox.h"

enum { ALIGNMENT = 256, HOST_ROOM = 64 << 10 };

static size_t aligned(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

void space_set_sizes(space *s, space_sizes sizes)
{
    s->piece_bytes = sizes.piece_bytes;
    s->message_bytes = sizes.message_bytes;
    size_t least = s->lanes == LANES_CUDA ? LARGEST_VARYING_GROUP : HOST_ROOM;
    s->message_room = aligned(sizes.largest_message > least ? sizes.largest_message : least);
}

static char *take(char *base, size_t *used, size_t bytes)
{
    char *taken = base ? base + *used : NULL;
    *used += aligned(bytes);
    return taken;
}

scratch_size space_lay_out(space *s, const pipeline *c, bool helpers_widen, char *memory,
                           char *staging)
{
    scratch_size used = {0, 0};
    for (int t = 0; t < pipeline_channels(c); t++) {
        scratch *own = &s->channels[t];
        bool at_home = t % c->slices == pipeline_own_slice(c) && c->layout->size > 1;
        bool crosses = at_home || (pipeline_leads(c, t) && c->layout->nodes > 1);
        if (crosses || pipeline_leads(c, t) || helpers_widen)
            own->gathered = take(memory, &used.memory, s->piece_bytes);
        if (crosses) {
            own->sum = take(memory, &used.memory, s->piece_bytes + PIECE_GROUPS * sizeof(int32_t));
            own->arrived = take(memory, &used.memory, s->message_room);
            own->leaving = take(memory, &used.memory, s->message_room);
            own->messages = take(memory, &used.memory, MAILBOX_BUFFERS * s->message_room);
            own->staging = take(staging, &used.staging, MAILBOX_BUFFERS * s->message_room);
        }
    }
    if (s->lanes == LANES_CUDA) {
        s->peaks = (double *)take(memory, &used.memory, PEAK_ROOM * sizeof(double));
        s->staged_peaks = (double *)take(staging, &used.staging, PEAK_ROOM * sizeof(double));
    }
    return used;
}
