#include "src/tuner/limits.h"

#include "src/negotiate/proposal.h"
#include "src/net/mailbox.h"
#include "src/tuner/profile.h"

#define GROUP_BYTES(type) (sizeof(type) * GROUP_BLOCKS * BLOCK)
#define FAST_LINK \
    3e9 /* bytes a second; at 10 Gbit/s, handshakes cost shared rows more than they save */

enum { USUAL, OTHER };

/* Past the eager limit a message needs a handshake, which on a slow link queues behind data. */
static const cost_engine on_hosts = {.channels = MAX_CHANNELS,
                                     .piece_bytes = 512 << 10,
                                     .seat_bytes = GROUP_BYTES(double),
                                     .all_message_bytes = 24 << 20,
                                     .eager_bytes = EAGER_BYTES,
                                     .fragments = {[USUAL] = PROFILE_EAGER, [OTHER] = 256 << 10},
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

/* The most channels that any rank drives. */
static size_t most_driven(const pipeline *team)
{
    const layout *l = team->layout;
    int emptiest = l->fullest;
    for (int node = 0; node < l->nodes; node++)
        if (l->first[node + 1] - l->first[node] < emptiest)
            emptiest = l->first[node + 1] - l->first[node];
    return (size_t)((team->slices + emptiest - 1) / emptiest) * (size_t)team->depth;
}

static size_t fragment(const settings *s, const pipeline *team, const cost_engine *e, int which)
{
    size_t wanted = s->fragment_bytes ? s->fragment_bytes : e->fragments[which];
    size_t most = e->all_message_bytes / (MAILBOX_BUFFERS + 2) / most_driven(team);
    return most && most < wanted ? most : wanted;
}

space_sizes limits_sizes(const settings *s, const pipeline *team, bool on_gpu)
{
    const cost_engine *e = limits_usual(on_gpu);
    size_t usual = fragment(s, team, e, USUAL), other = fragment(s, team, e, OTHER);
    size_t largest = other > usual && team->layout->nodes > 1 ? other : usual;
    bool fast = s->link.bytes_per_second >= FAST_LINK;
    return (space_sizes){e->piece_bytes, fast ? largest : usual, largest};
}

cost_engine limits_in_force(const settings *s, const pipeline *team, bool on_gpu)
{
    cost_engine e = *limits_usual(on_gpu);
    e.fragments[USUAL] = fragment(s, team, &e, USUAL);
    e.fragments[OTHER] = team->layout->nodes > 1 ? fragment(s, team, &e, OTHER) : 0;
    e.all_message_bytes = 0; /* the fragments allow for it */
    e.depths[USUAL] = team->depth;
    e.depths[OTHER] = 0;
    return e;
}
