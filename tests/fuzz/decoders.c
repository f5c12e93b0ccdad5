/* Every decoder, on damaged messages. It may give any values, but must keep within its buffers.
 * The first bytes choose the codec, type, size and data, and which messages are damaged. */
#include "tests/fuzz/fuzz.h"
#include "tests/pair/pair.h"
#include "tests/unit/fill.h"

enum { CODEC, SHAPE, SEED, HOW, CHOICES, MAX_BLOCKS = 4 };

typedef struct plot {
    const uint8_t *edits;
    size_t size;
    unsigned victims; /* a bit for each message in turn */
    bool noise;       /* it starts from random bytes */
    uint64_t seed;
} plot;

static void spoil(void *argument, uint8_t *bytes, size_t count, bool is_message)
{
    plot *p = argument;
    if (is_message && p->victims & 1) {
        for (size_t i = 0; p->noise && i < count; i++)
            bytes[i] = (uint8_t)draw(&p->seed);
        damage(bytes, count, p->edits, p->size);
    }
    p->victims >>= is_message;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CHOICES)
        return 0;
    size_t codecs = 1;
    while (pair_codecs[codecs])
        codecs++;
    static double values[2][MAX_BLOCKS * BLOCK];
    plot p = {data + CHOICES, size - CHOICES, data[HOW] % 3 + 1, data[HOW] >= 192, data[SEED]};
    pair_call call = {.type = (hvd_type)(data[SHAPE] % 4),
                      .count = BLOCK * (data[SHAPE] / 4 % MAX_BLOCKS + 1),
                      .inputs = {values[0], values[1]},
                      .watch = spoil,
                      .argument = &p};
    char why[256];
    INSIST(codec_parse(pair_codecs[data[CODEC] % codecs], &call.choice, why, sizeof why));
    for (int rank = 0; rank < 2; rank++)
        fill(values[rank], call.count, call.type, data[SHAPE] < 128, &p.seed);
    pair_run(&call);
    return 0;
}
