/* randomk: a share of each group's values, at positions that all nodes work out alike.
 *
 * A group's values are shuffled into a queue, and each call sends the next run of it. An epoch is
 * the calls that it takes to send them all; the next one shuffles again. */
#define NEEDS_REGISTERS
#include <hvd/stages.h>

enum { PEAK_LOW = -100, PEAK_HIGH = 100 };

EVERYWHERE uint32_t values_sent(const hvd_parameters *parameters, size_t blocks)
{
    double share = parameters->value[0] * (double)(blocks * BLOCK);
    return share < 1 ? 1 : (uint32_t)(share + 0.5);
}

/* The queue takes one value from each block in turn, so every run is spread evenly over them. */
typedef struct queue {
    uint32_t length, sent;
    uint32_t seed;  /* the epoch's */
    uint32_t start; /* where this call's run starts; it may wrap round the end */
} queue, encoder, decoder;

INLINE queue queue_for(const group *g)
{
    queue q = {g->blocks * BLOCK, values_sent(g->parameters, g->blocks), 0, 0};
    uint32_t calls = (q.length + q.sent - 1) / q.sent;
    q.seed = scramble(g->use / calls);
    q.start = (random_bits(q.seed, g->position, 0) % q.length + g->use % calls * q.sent) % q.length;
    return q;
}

/* How far behind the run's start each value of a row stands. */
INLINE words places_of(const queue *q, const group *g, unsigned b, unsigned r)
{
    /* Each step is one-to-one on a block's indexes. */
    uint32_t key = random_bits(q->seed, g->position + b, 1);
    words turn = w_mul(w_add(w_index(), w_splat(r * LANES + key)), w_splat(key >> 8 | 1));
    turn = w_mask(turn, BLOCK - 1);
    turn = w_add(w_xor(turn, w_right(turn, 3)), w_splat(key >> 16));
    turn = w_mask(w_mul(turn, w_splat(key >> 24 | 1)), BLOCK - 1);
    words place = w_add(w_mul(turn, w_splat(g->blocks)), w_splat(b - q->start));
    return w_add(place, w_mask(w_above(w_splat(0), place), q->length));
}

INLINE void analyse(encoder *e, unsigned b, block x)
{
    (void)e, (void)b, (void)x;
}

INLINE void allot(encoder *e, const group *g)
{
    *e = queue_for(g);
}

INLINE void pack(encoder *e, const group *g, unsigned b, block x, uint8_t *encoded)
{
    EACH_ROW (r) {
        words places = places_of(e, g, b, r);
        w_scatter(encoded, places, f_bits(x.row[r]), w_above(w_splat(e->sent), places),
                  sizeof(float));
    }
}

INLINE void seal(encoder *e, const group *g, uint8_t *encoded)
{
    (void)g;
    for (size_t place = e->sent; place * sizeof(float) % GROUP_ALIGN != 0; place++)
        ((any_u32 *)encoded)[place] = 0;
}

INLINE void unseal(decoder *d, const group *g, const uint8_t *encoded)
{
    (void)encoded;
    *d = queue_for(g);
}

INLINE block unpack(const decoder *d, const group *g, unsigned b, const uint8_t *encoded)
{
    block x;
    EACH_ROW (r) {
        words places = places_of(d, g, b, r);
        x.row[r] = w_as_floats(w_gather(w_splat(0), encoded, places,
                                        w_above(w_splat(d->sent), places), sizeof(float)));
    }
    return x;
}

#include <hvd/driver.h>

DEFINE_CODEC_KERNEL(randomk)

#ifdef TARGET_SCALAR

static size_t group_bytes(const hvd_parameters *parameters, size_t blocks, int terms)
{
    (void)terms;
    return values_sent(parameters, blocks) * sizeof(float);
}

DECLARE_KERNELS(hvd_codec_kernel, randomk);

const hvd_codec codec_randomk = {
    .name = "randomk",
    .summary = "a random share of the values, with no positions sent",
    .parameters = {{"fraction", "the share that is sent", HVD_NUMBER, 1e-9, 1, 0.01,
                    .required = true}},
    .feedback = true,
    .group_bytes = group_bytes,
    .kernels = KERNELS(randomk),
};

#endif
