#include "src/engine/pass.h"

#include "src/engine/link.h"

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

static size_t message_size(const pass *p, const pipeline *pipe, size_t count)
{
    if (p->coding.format.codec)
        return codec_bytes(&p->coding.format, count, pipe->layout->nodes);
    return count * element_size(pass_wide(p)) + (p->coding.packer ? packed_header_bytes(count) : 0);
}

size_t pass_room(const pass *p, const pipeline *pipe)
{
    if (pipe->layout->nodes == 1 && !executor_is_gpu(pass_executor(p)))
        return ONE_NODE_PIECE_BYTES;
    return smaller(p->route.workspace->sizes.piece_bytes,
                   p->route.link ? p->route.link->piece_bytes : SIZE_MAX);
}

static size_t unit_of(const pass *p)
{
    return BLOCK * (p->coding.format.codec ? p->coding.format.group_blocks : 1);
}

/* As many whole groups, or blocks, as fit a message and the scratch; at least one. */
static size_t elements_that_fit(const pass *p, const pipeline *pipe)
{
    size_t unit = unit_of(p);
    size_t units = pass_room(p, pipe) / (unit * element_size(pass_wide(p)));
    size_t aim =
        p->route.message_bytes ? p->route.message_bytes : p->route.workspace->sizes.message_bytes;
    if (pipe->layout->nodes > 1 && (p->phases_run & WITH_NETWORK))
        units = smaller(units, aim / message_size(p, pipe, unit));
    if (p->coding.packer)
        units = smaller(units, PACKED_BLOCKS);
    if (p->coding.format.codec)
        units = smaller(units, pass_varies(p) ? 1 : PIECE_GROUPS);
    return unit * (units > 0 ? units : 1);
}

/* Counted from the portion's own start, which is the same place to its sender and its receivers. */
static span portion_span(const pass *p, size_t count)
{
    size_t tail = p->placement.extent == WHOLE_PORTIONS ? 0 : count % BLOCK;
    return p->placement.extent == THEIR_TAILS ? (span){count - tail, tail}
                                              : (span){0, count - tail};
}

static span served_span(const pass *p, span slice, int part)
{
    size_t first = BLOCK * served_before(p->serving.counts, slice.count / BLOCK, part);
    size_t end = BLOCK * served_before(p->serving.counts, slice.count / BLOCK, part + 1);
    return (span){slice.first + first, (part == p->shape.parts - 1 ? slice.count : end) - first};
}

static span part_span(const pass *p, int slice, int part)
{
    if (p->placement.portions)
        return portion_span(p, p->placement.portions[slice * p->shape.parts + part].count);
    span whole = span_share((span){0, p->what.count}, slice, p->shape.slices);
    return p->serving.nodes ? served_span(p, whole, part) : span_share(whole, part, p->shape.parts);
}

/* All ranks must cut alike, and each knows only its own portions. */
static size_t longest_part(const pass *p)
{
    if (p->placement.portions)
        return p->what.count;
    if (p->serving.nodes) /* a server's, and a block each for rounding and for the tail */
        return part_span(p, 0, p->serving.counts.workers).count + 2 * (size_t)BLOCK;
    size_t first = part_span(p, 0, 0).count;
    size_t last = part_span(p, p->shape.slices - 1, p->shape.parts - 1).count;
    return first > last ? first : last;
}

void pass_cut(pass *p, const pipeline *pipe)
{
    p->shape.slices = p->undivided ? 1 : pipe->slices;
    p->shape.parts =
        p->serving.nodes ? p->serving.nodes->nodes : p->route.schedule->parts(pipe->layout->nodes);
    size_t longest = BLOCK * quotient_up(longest_part(p), BLOCK);
    p->shape.piece_elements = p->undivided ? longest : smaller(elements_that_fit(p, pipe), longest);
    p->shape.next_fragment = 0;
    p->shape.end_fragment = longest ? quotient_up(longest, p->shape.piece_elements) : 0;
}

/* Unequal parts are each spread over all fragments, so that the links stay equally busy. */
static size_t before_fragment(const pass *p, size_t count, size_t fragment)
{
    if (!p->serving.nodes)
        return smaller(fragment * p->shape.piece_elements, count);
    size_t units = quotient_up(count, unit_of(p)), all = p->shape.end_fragment;
    return smaller(unit_of(p) * (units / all * fragment + units % all * fragment / all), count);
}

span pass_piece_span(const pass *p, int slice, int part, size_t fragment)
{
    if (slice >= p->shape.slices)
        return (span){0, 0};
    span whole = part_span(p, slice, part);
    size_t before = before_fragment(p, whole.count, fragment);
    return (span){whole.first + before, before_fragment(p, whole.count, fragment + 1) - before};
}

portion pass_place(const pass *p, int slice, int part, span of)
{
    if (p->serving.zeros)
        return (portion){p->serving.zeros, p->serving.result, of.count};
    portion in = p->placement.portions ? p->placement.portions[slice * p->shape.parts + part]
                                       : (portion){p->what.input, p->what.output, 0};
    size_t skipped = of.first * element_size(p->what.type);
    return (portion){in.input ? in.input + skipped : NULL, in.output ? in.output + skipped : NULL,
                     of.count};
}

feeding pass_state_at(const pass *p, int slice, size_t first)
{
    size_t index = slice_held_at(p->source.state_slicing, slice) + p->source.offset + first;
    index -= slice_span(p->source.state_slicing, slice).first;
    size_t bytes = index * element_size(element_wide(p->what.type, HVD_SUM));
    feeding at = p->source.feed;
    at.residual = at.residual ? (char *)at.residual + bytes : NULL;
    at.momentum = at.momentum ? (char *)at.momentum + bytes : NULL;
    return at;
}

size_t pass_scratch_bytes(const pass *p)
{
    size_t exponents = p->shape.piece_elements / BLOCK * sizeof(int32_t);
    return p->shape.piece_elements * element_size(pass_wide(p)) +
           quotient_up(exponents, BLOCK) * BLOCK;
}

size_t pass_largest_message(const pass *p, const pipeline *pipe)
{
    return message_size(p, pipe, p->shape.piece_elements);
}
