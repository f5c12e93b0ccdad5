#include "src/tuner/limits.h"

#include "src/net/exchange.h"
#include "src/net/mailbox.h"
#include "src/tuner/profile.h"

#include <math.h>

#define GROUP_BYTES(type) (sizeof(type) * GROUP_BLOCKS * BLOCK)
/* In bytes a second. An eager message then takes 0.1 ms, which hides a GPU's launches. */
#define SLOW_LINK 6e8

_Static_assert((int)USUAL_EAGER_BYTES <= (int)SHARED_EAGER_BYTES,
               "a node's eager data must fit an outbox");

enum { USUAL, OTHER, ON_SLOW_LINKS };

/* Past the eager limit a message needs a handshake, which on a slow link queues behind data. */
static const cost_engine on_hosts = {.channels = MAX_CHANNELS,
                                     .piece_bytes = 512 << 10,
                                     .seat_bytes = GROUP_BYTES(double),
                                     .all_message_bytes = 24 << 20,
                                     .eager_bytes = EAGER_BYTES,
                                     .fragments = {[USUAL] = LARGEST_EAGER, [OTHER] = 256 << 10},
                                     .depths = {8, 16}};
/* A launch needs many groups to fill a GPU. */
static const cost_engine on_gpus = {.channels = MAX_CHANNELS,
                                    .piece_bytes = 32 * GROUP_BYTES(float),
                                    .fragments = {[USUAL] = 1 << 20, [OTHER] = 256 << 10},
                                    .depths = {8, 16}};

const cost_engine *limits_usual(bool on_gpu)
{
    return on_gpu ? &on_gpus : &on_hosts;
}

/* The most channels that any rank leads. */
static size_t most_led(const pipeline *pipe)
{
    const layout *l = pipe->layout;
    int emptiest = l->fullest;
    for (int node = 0; node < l->nodes; node++)
        if (l->first[node + 1] - l->first[node] < emptiest)
            emptiest = l->first[node + 1] - l->first[node];
    return (size_t)((pipe->slices + emptiest - 1) / emptiest) * (size_t)pipe->depth;
}

static size_t fragment(const settings *s, const pipeline *pipe, const cost_engine *e, int which)
{
    size_t wanted = s->fragment_bytes ? s->fragment_bytes : e->fragments[which];
    size_t most = e->all_message_bytes / (MAILBOX_BUFFERS + 2) / most_led(pipe);
    return most && most < wanted ? most : wanted;
}

buffer_sizes limits_sizes(const settings *s, const pipeline *pipe, bool on_gpu)
{
    const cost_engine *e = limits_usual(on_gpu);
    size_t usual = fragment(s, pipe, e, USUAL), other = fragment(s, pipe, e, OTHER);
    size_t largest = other > usual && pipe->layout->nodes > 1 ? other : usual;
    return (buffer_sizes){e->piece_bytes, usual, largest};
}

cost_engine limits_in_force(const settings *s, const pipeline *pipe, bool on_gpu)
{
    cost_engine e = *limits_usual(on_gpu);
    e.fragments[USUAL] = fragment(s, pipe, &e, USUAL);
    e.fragments[OTHER] = pipe->layout->nodes > 1 ? fragment(s, pipe, &e, OTHER) : 0;
    e.all_message_bytes = 0; /* the fragments allow for it */
    e.depths[USUAL] = pipe->depth;
    e.depths[OTHER] = 0;
    return e;
}

void limits_suit_link(cost_engine *e, const cost_level *network)
{
    bool is_free = e->fragments[USUAL] != e->fragments[OTHER];
    bool all_shake = fmin((double)e->fragments[USUAL], (double)e->fragments[OTHER]) > LARGEST_EAGER;
    if (is_free && all_shake && network->eager > 0 && network->bandwidth <= SLOW_LINK)
        e->fragments[ON_SLOW_LINKS] = LARGEST_EAGER;
}
