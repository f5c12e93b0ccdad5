/* A call is a pipeline of rows, each one fragment of every slice. A row alone takes its longest
 * chain. Rows together go at the pace of the busiest resource, or of the depth if that is slower.
 */
#include "collectives/cost.h"

#include <math.h>

enum {
    PIECE_BUFFERS = 2, /* of a channel: the node's sum, and the running one */
    MESSAGE_BUFFERS = 2 * SCHEDULE_WINDOW + 2, /* its two windows, and one more each way */
    MIN_MESSAGE_BUFFER = 64 << 10,
    ALWAYS_EAGER = 8 << 10, /* between nodes */
    BOUNDS = BOUND_CPU + 1
};

#define HANDSHAKE_HOPS 3.0
#define HANDSHAKE_WIRE 1.5 /* a handshake queues behind half a message, on average */
#define HANDSHAKE_COPY 2.0 /* over TCP, such messages take a core 1.5 to 2.7 times as long */
#define MANY_PEERS 1.05    /* such a link idles now and then: on 8 hosts, 3% to 8% of the time */
#define WORTH_CODING 1.05
#define WORTH_TUNING 1.02
#define SPARE_LOAD 0.75 /* up to this, more work does not hold up the link, though speeds vary */
#define MOST_DELAY 1.25

static double at_rate(double bytes, double rate)
{
    return rate > 0 ? bytes / rate : 0;
}

static double doublings(int members)
{
    int whole = ilogb(members);
    return whole + (members > 1 << whole ? 2 : 0); /* the others are folded in, and out again */
}

/* The recursive doubling that opens every call, with `bytes` of eager data. */
static double agreement(const cost_cluster *c, double bytes)
{
    double inside = c->node.latency + at_rate(bytes, c->node.bandwidth);
    double across = c->network.latency + at_rate(bytes * c->ranks, c->network.bandwidth);
    return doublings(c->ranks) * inside + doublings(c->nodes) * across;
}

/* How a call is cut up. */
typedef struct cut {
    double slices, depth, fragment, rows;
    double piece;   /* values in a message, on average */
    double message; /* its bytes */
} cut;

/* Partial sums are half of the traffic, except under direct with a rank on each node. */
static double exact_bytes(const cost_call *call, const workload *taken)
{
    bool passes_sums = call->sum_bytes &&
                       (call->cluster->ranks > 1 || taken->schedule->encodings(taken->size) > 2);
    return (double)(call->value_bytes + (passes_sums ? call->sum_bytes : call->value_bytes)) / 2;
}

static cut cut_up(const cost_call *call, const cost_choice *choice)
{
    const cost_codec *codec = choice->codec;
    const cost_engine *e = call->engine;
    cut c = {.slices = fmin(call->cluster->ranks, e->channels)};
    c.depth = fmin(choice->depth, floor(e->channels / c.slices));
    c.fragment = (double)choice->fragment;
    if (e->all_message_bytes)
        c.fragment = fmin(c.fragment, (double)e->all_message_bytes / MESSAGE_BUFFERS / c.depth);

    double wire = codec ? codec->bytes : exact_bytes(call, choice->workload);
    double unit = codec ? (double)codec->group : 1;
    double fits = fmin(c.fragment / wire,
                       (double)e->piece_bytes / fmax((double)call->value_bytes, sizeof(float)));
    double part = (double)call->count / c.slices / choice->workload->parts;
    c.rows = fmax(ceil(part / (unit * fmax(floor(fits / unit), 1))), 1);
    c.piece = part / c.rows;
    c.message = c.piece * wire;
    return c;
}

/* The slices of a row cross a node's link together, and each has a processor of its own. */
static cost_vector prices_of(const cost_call *call, const cost_codec *codec, const cut *c)
{
    const cost_level *net = &call->cluster->network;
    bool shakes = net->eager > 0 && c->message > net->eager;
    double copying = at_rate(c->message, net->processor) * (shakes ? HANDSHAKE_COPY : 1);
    double floats = c->piece * sizeof(float), hops = shakes ? HANDSHAKE_HOPS : 1;
    return (cost_vector){{
        [COST_HOP] = hops * fmax(net->latency - net->overhead, 0),
        [COST_WIRE] =
            at_rate(c->slices * c->message, net->bandwidth) * (shakes ? HANDSHAKE_WIRE : 1),
        [COST_POST] = (hops * net->overhead + copying) / 2,
        [COST_ENCODE] = codec ? at_rate(floats, codec->encode) : 0,
        [COST_DECODE] = codec ? at_rate(floats, codec->decode) : 0,
        [COST_ADD] = at_rate(c->piece * (double)call->value_bytes, call->cluster->add),
    }};
}

static double processor_seconds(cost_vector counts, const cost_vector *prices)
{
    counts.of[COST_HOP] = counts.of[COST_WIRE] = 0;
    return cost_vector_seconds(&counts, prices);
}

typedef struct node_seconds {
    double links, processor;
} node_seconds;

/* Inside a node, a rank hands each other rank its slice of `bytes`, and fetches its result. */
static node_seconds inside_node(const cost_cluster *c, double bytes)
{
    double slice = bytes / c->ranks, neighbours = fmax((double)c->ranks / c->domains, 1);
    double near = 2 * slice * (neighbours - 1), far = 2 * slice * (c->ranks - neighbours);
    double own = at_rate(near, c->numa.bandwidth) + at_rate(far, c->node.bandwidth);
    double shared =
        fmax(at_rate(near * neighbours, c->numa.shared), at_rate(far * c->ranks, c->node.shared));
    return (node_seconds){fmax(own, shared), at_rate(near, c->numa.processor) +
                                                 at_rate(far, c->node.processor) +
                                                 at_rate(bytes - slice, c->add)};
}

static double scratch_of(const cost_call *call, const cut *c)
{
    const cost_engine *e = call->engine;
    double messages = MESSAGE_BUFFERS * fmax(c->fragment, MIN_MESSAGE_BUFFER);
    double channel = (double)e->piece_bytes;
    if (call->cluster->nodes > 1)
        channel = PIECE_BUFFERS * channel + messages;
    double seats = call->cluster->ranks > 1 ? c->slices * (double)e->seat_bytes : 0;
    return c->depth * (channel + seats);
}

static cost predict_eager(const cost_call *call, cost_choice choice)
{
    const cost_cluster *c = call->cluster;
    double bytes = (double)call->count * (double)call->value_bytes;
    cost made = {.choice = choice, .seconds = agreement(c, bytes)};
    made.wire_bytes = ceil(log2(c->nodes)) * c->ranks * bytes;
    if (made.seconds > 2 * agreement(c, 0))
        made.bound = c->nodes > 1 ? BOUND_LINK : BOUND_NODE;
    return made;
}

cost cost_predict(const cost_call *call, cost_choice choice)
{
    if (!choice.workload)
        return predict_eager(call, choice);
    const cost_cluster *cluster = call->cluster;
    const workload *counts = choice.workload;
    cut c = cut_up(call, &choice);
    cost_vector prices = prices_of(call, choice.codec, &c);
    node_seconds node =
        inside_node(cluster, (double)call->count * (double)call->value_bytes / c.rows);

    /* How long a row keeps each resource busy. */
    double all_sent = counts->mean.of[COST_WIRE] * cluster->nodes * c.slices * c.message;
    double all_work =
        processor_seconds(counts->mean, &prices) * c.slices + node.processor * cluster->ranks;
    double busy[BOUNDS] = {
        [BOUND_LINK] = counts->most.of[COST_WIRE] * prices.of[COST_WIRE],
        [BOUND_FABRIC] = at_rate(all_sent, cluster->network.shared),
        [BOUND_NODE] = node.links,
        [BOUND_CPU] = fmax(processor_seconds(counts->most, &prices) + node.processor,
                           all_work / cluster->cores),
    };
    cost made = {.choice = choice, .load = busy[BOUND_CPU] / busy[BOUND_LINK]};
    for (int b = 0; b < BOUNDS; b++)
        if (busy[b] > busy[made.bound])
            made.bound = b;
    double pace = busy[made.bound];

    double alone = 0;
    for (int i = 0; i < WORKLOAD_CHAINS; i++)
        alone = fmax(alone, cost_vector_seconds(&counts->chains[i], &prices));
    /* A node gathers and shares each part between its other work, while messages travel. */
    double inside = fmax(node.links, node.processor);
    alone = fmax(alone + inside / counts->parts, processor_seconds(counts->most, &prices) + inside);
    alone += cluster->ranks > 1 ? 2 * cluster->node.latency : 0;
    alone = fmax(alone, pace);

    /* What the busiest resource idles in a lone row is shared by the rows in flight. */
    double flowing = c.rows * pace + (alone - pace) / fmin(c.rows, c.depth);
    made.seconds = agreement(cluster, 0) + fmax(flowing, ceil(c.rows / c.depth) * alone);
    if (made.seconds > 2 * c.rows * pace)
        made.bound = BOUND_LATENCY;
    made.choice.depth = (int)c.depth;
    made.choice.fragment = (size_t)c.fragment;
    made.wire_bytes = counts->most.of[COST_WIRE] * c.rows * c.slices * c.message;
    made.scratch = scratch_of(call, &c);
    if (choice.codec) {
        made.state = choice.codec->state * (double)call->count / c.slices;
        made.error = choice.codec->error * counts->encoded_energy;
    }
    return made;
}

cost cost_tune(const cost_call *call, const cost_codec *codec, const workload *schedule_taken)
{
    cost best = {.seconds = INFINITY};
    for (const size_t *fragment = call->engine->fragments; *fragment; fragment++) {
        for (const int *depth = call->engine->depths; *depth; depth++) {
            cost each = cost_predict(call, (cost_choice){codec, schedule_taken, *fragment, *depth});
            if (each.seconds * WORTH_TUNING < best.seconds)
                best = each;
        }
    }
    return best;
}

/* log2, to within 0.01. The C library's may differ between nodes. */
static double octaves(double x)
{
    int whole = 0;
    double rest = 2 * frexp(x, &whole) - 1;
    return whole - 1 + rest + 0.346 * rest * (1 - rest);
}

/* For a coded call, the time that it would take to match a single encoding's error by spending more
 * bits. For an exact one that fills a link, a ring's single peer breaks the tie. */
static double weighed(const cost *c)
{
    const cost_codec *codec = c->choice.codec;
    const workload *taken = c->choice.workload;
    if (!codec && c->bound == BOUND_LINK && taken->size > 2 && taken->schedule != &schedule_ring)
        return c->seconds * MANY_PEERS;
    if (!codec || c->error <= codec->error)
        return c->seconds;
    return c->seconds * (1 + octaves(c->error / codec->error) / 2 / (8 * codec->bytes));
}

/* The best of those that take less than `limit` seconds. Of equals, the first. */
static cost best_under(double limit, const cost_call *call, const cost_codec *codec,
                       const workload *schedules, int count)
{
    cost best = {.seconds = INFINITY};
    for (int i = 0; i < count; i++) {
        cost each = cost_tune(call, codec, &schedules[i]);
        if (each.seconds < limit && weighed(&each) * WORTH_TUNING < weighed(&best))
            best = each;
    }
    return best;
}

size_t cost_eager_bytes(const cost_cluster *cluster, const cost_engine *engine,
                        const workload *schedules, int count)
{
    /* Only between two hosts of one rank does an eager call send no more bytes than a schedule.
     * Others would lose much by a large one, if the link is slower than is assumed. */
    size_t bytes = engine->eager_bytes;
    if ((cluster->nodes != 2 || cluster->ranks > 1) && bytes > USUAL_EAGER_BYTES)
        bytes = USUAL_EAGER_BYTES;
    if (cluster->nodes == 1) /* every doubling copies all of the data once more */
        return bytes / (size_t)fmax(doublings(cluster->ranks), 1);
    for (; bytes > ALWAYS_EAGER; bytes /= 2) {
        cost_call call = {cluster, engine, bytes / sizeof(float), sizeof(float), 0};
        cost scheduled = best_under(INFINITY, &call, NULL, schedules, count);
        if (predict_eager(&call, (cost_choice){0}).seconds <= scheduled.seconds)
            break;
    }
    return bytes;
}

cost cost_best_exact(const cost_call *call, const workload *schedules, int count)
{
    if (call->engine->eager_bytes && call->count <= call->engine->eager_bytes / call->value_bytes)
        return cost_predict(call, (cost_choice){0});
    return best_under(INFINITY, call, NULL, schedules, count);
}

cost cost_best_coded(const cost_call *call, const cost_codec *codec, const workload *schedules,
                     int count, double exact_seconds)
{
    /* The model is not true to within a message, and a tie should go to the exact call. */
    double limit = exact_seconds / WORTH_CODING - call->cluster->network.latency;
    return best_under(limit, call, codec, schedules, count);
}

cost cost_refine(const cost_call *call, const cost *first, const cost_choice *others, int count,
                 double exact_seconds)
{
    double limit = fmin(first->seconds * MOST_DELAY, exact_seconds / WORTH_CODING);
    cost best = *first;
    for (const cost_choice *other = others; other < others + count; other++) {
        cost each = cost_tune(call, other->codec, other->workload);
        if (each.error < best.error && each.load <= SPARE_LOAD && each.seconds <= limit)
            best = each;
    }
    return best;
}

cost cost_choose(const cost_call *call, const cost_codec *codec, const workload *schedules,
                 int count)
{
    cost exact = cost_best_exact(call, schedules, count);
    cost coded = codec ? cost_best_coded(call, codec, schedules, count, exact.seconds) : exact;
    return coded.choice.codec ? coded : exact;
}
