#include "src/engine/pass.h"

#include "src/node/link.h"

/* With no network to suit, a piece suits the cache. */
enum { ONE_NODE_PIECE_BYTES = 128 << 10 };

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t quotient_up(size_t a, size_t b)
{
    return a / b + (a % b != 0);
}

static size_t message_size(const pass *p, size_t count)
{
    if (p->codec)
        return codec_bytes(p->codec, count);
    return count * element_size(pass_wide(p)) + (p->packer ? packed_header_bytes(count) : 0);
}

/* As many whole groups, or blocks, as fit a message and the scratch; at least one. */
static size_t piece_count(const pass *p, const crew *c)
{
    size_t unit = BLOCK * (p->codec ? p->codec->codec->group_blocks : 1);
    size_t room = smaller(p->space->piece_bytes, p->node ? p->node->piece_bytes : SIZE_MAX);
    if (c->layout->nodes == 1 && p->space->lanes != LANES_CUDA)
        room = ONE_NODE_PIECE_BYTES;
    size_t units = room / (unit * element_size(pass_wide(p)));
    if (c->layout->nodes > 1)
        units = smaller(units, p->space->message_bytes / message_size(p, unit));
    if (p->packer)
        units = smaller(units, PACKED_BLOCKS);
    return unit * (units > 0 ? units : 1);
}

void pass_cut(pass *p, const crew *c)
{
    p->slices = p->undivided ? 1 : c->slices;
    p->parts = p->schedule->parts(c->layout->nodes);
    size_t blocks = quotient_up(p->what.count, BLOCK);
    size_t longest = BLOCK * quotient_up(blocks, (size_t)p->slices * (size_t)p->parts);
    p->piece_count = p->undivided ? longest : smaller(piece_count(p, c), longest);
    p->first_fragment = 0;
    p->end_fragment = longest ? quotient_up(longest, p->piece_count) : 0;
}

/* Where the index-th of all slices' parts starts. */
static size_t part_start(const pass *p, size_t index)
{
    size_t parts = (size_t)p->slices * (size_t)p->parts;
    size_t blocks = quotient_up(p->what.count, BLOCK);
    size_t before = index * (blocks / parts) + smaller(index, blocks % parts);
    return smaller(before * BLOCK, p->what.count);
}

span pass_piece(const pass *p, int slice, int part, size_t fragment)
{
    if (slice >= p->slices)
        return (span){0, 0};
    size_t index = (size_t)slice * (size_t)p->parts + (size_t)part;
    size_t end = part_start(p, index + 1);
    size_t first = smaller(part_start(p, index) + fragment * p->piece_count, end);
    return (span){first, smaller(p->piece_count, end - first)};
}

size_t pass_largest_message(const pass *p)
{
    return message_size(p, p->piece_count);
}
