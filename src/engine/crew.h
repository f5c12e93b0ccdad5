/* How a context's ranks share out the work.
 *
 * The data is cut into slices, and on each node one rank drives each slice across the network
 * while the others help: they hand over their share, and fetch the result. A track carries one
 * fragment of one slice at a time. A row is a track for every slice, and `depth` rows run at once.
 */
#ifndef ENGINE_CREW_H
#define ENGINE_CREW_H

#include "src/topology/layout.h"

#include <stdbool.h>

enum {
    MOST_TRACKS = 32, /* what bounds scratch, whatever the rank count */
    MOST_MEMBERS = 32 /* small passes that share a row, and with it messages and launches */
};

typedef struct crew {
    const layout *layout;
    int slices, depth;
} crew;

static inline crew crew_for(const layout *l, int depth)
{
    int slices = l->fullest < MOST_TRACKS ? l->fullest : MOST_TRACKS;
    return (crew){l, slices, depth < MOST_TRACKS / slices ? depth : MOST_TRACKS / slices};
}

static inline int crew_tracks(const crew *c)
{
    return c->slices * c->depth;
}

/* The local rank that drives a track on this node. */
static inline int crew_driver(const crew *c, int track)
{
    return track % c->slices % c->layout->local_size;
}

/* The slice whose tracks this rank uses in a pass that goes straight from rank to rank. */
static inline int crew_home(const crew *c)
{
    return c->layout->local_rank % c->slices;
}

static inline bool crew_drives(const crew *c, int track)
{
    return crew_driver(c, track) == c->layout->local_rank;
}

#endif
