/* Prints digests of all that the kernels of one lane set make of seeded data. They must be the same
 * for every set, on every processor. The decoders then get damaged messages, and must not crash.
 *
 *     digests [LANE-SET]
 *
 * Without one it lists the sets that run here. */
#include "compress/dots.h"
#include "compress/peak.h"
#include "tests/pair/pair.h"
#include "tests/unit/exact_jobs.h"
#include "tests/unit/fill.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST = (GROUP_BLOCKS + 37) * BLOCK, TRIALS = 12, DAMAGED_TRIALS = 60 };

static lane_set lanes;
static double values[3][MOST];

static void absorb(void *digest, uint8_t *bytes, size_t count, bool is_message)
{
    (void)is_message;
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)digest = hash_word(*(uint64_t *)digest, bytes[i]);
}

static void print(const char *kernel, int trial, void *bytes, size_t count)
{
    uint64_t digest = 0;
    absorb(&digest, bytes, count, false);
    printf("%s %d %016" PRIx64 "\n", kernel, trial, digest);
}

/* A few bytes, most often of the header, or else all of them. */
static void spoil(void *seed, uint8_t *bytes, size_t count, bool is_message)
{
    if (!is_message || draw(seed) % 4 == 0)
        return;
    bool all = draw(seed) % 4 == 0;
    size_t reach = count > 64 && draw(seed) % 2 ? 64 : count;
    for (size_t i = 0; i < (all ? count : 4); i++)
        bytes[all ? i : draw(seed) % reach] = (uint8_t)draw(seed);
}

static void try_codec(const char *text, int trial, uint64_t *seed)
{
    uint64_t digest = 0;
    bool damaged = trial >= TRIALS;
    pair_call call = {.lanes = lanes,
                      .type = (hvd_type)(trial % 4),
                      .count = trial == 0 ? MOST : BLOCK * (8 + draw(seed) % 40),
                      .inputs = {values[0], values[1]},
                      .watch = damaged ? spoil : absorb,
                      .argument = damaged ? seed : &digest};
    char why[256];
    if (!codec_parse(text, &call.choice, why, sizeof why)) {
        fprintf(stderr, "%s\n", why);
        exit(1);
    }
    fill(values[0], call.count, call.type, trial % TRIALS < 8, seed);
    fill(values[1], call.count, call.type, trial % TRIALS < 8, seed);
    pair_run(&call);
    if (!damaged)
        print(text, trial, &digest, sizeof digest);
}

static void try_exact(uint64_t *seed)
{
    static unsigned char inputs[4][EXACT_ROOM], output[EXACT_ROOM];
    for (size_t i = 0; i < sizeof inputs; i++)
        inputs[i / EXACT_ROOM][i % EXACT_ROOM] = (unsigned char)draw(seed);
    for (int trial = 0; trial < 500; trial++) {
        exact_job job = draw_exact_job(seed, inputs);
        job.output = output;
        exact_kernels[lanes](&job, NULL);
        print("exact", trial, output, job.count * element_size(job.output_kind));
    }
}

static void try_small_kernels(int trial, uint64_t *seed)
{
    hvd_type kind = trial % 2 ? HVD_FLOAT64 : HVD_FLOAT32;
    size_t count = 40 * BLOCK, bytes = count * element_size(kind);
    for (int i = 0; i < 3; i++)
        fill(values[i], count, kind, true, seed);
    feed_job feed = {.count = count - 5,
                     .by = {values[1], trial % 3 ? values[2] : NULL, 0.5, 2, 0.9, trial % 4 < 2},
                     .kind = kind,
                     .wide = kind,
                     .own = values[0],
                     .output = values[1],
                     .deferred = trial % 5 < 2 ? 0 : 0.75F,
                     .takes_deferred = trial % 5 == 4};
    feed_kernels[lanes](&feed, NULL);
    print("residual", trial, values[1], bytes);
    print("momentum", trial, values[2], bytes);

    dots sums;
    dots_kernels[lanes](&(dots_job){count - 5, kind, values[0], values[1], &sums}, NULL);
    for (int i = 0; i < DOTS * BANDS; i++)
        sums.band[i / BANDS][i % BANDS] = canonical_double(sums.band[i / BANDS][i % BANDS]);
    print("dots", trial, &sums, sizeof sums);

    double peak;
    peak_kernels[lanes](&(peak_job){values[0], count - 5, (hvd_type)(trial % 4), false, &peak},
                        NULL);
    print("peak", trial, &peak, sizeof peak);
}

int main(int argc, char **argv)
{
    lanes = LANE_SETS;
    EACH_HOST_LANE_SET (each) {
        if (argc == 1)
            puts(lane_set_name(each));
        else if (strcmp(argv[1], lane_set_name(each)) == 0)
            lanes = each;
    }
    if (lanes == LANE_SETS)
        return argc > 1;

    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        for (const char *const *text = pair_codecs; *text; text++)
            try_codec(*text, trial, &seed);
        try_small_kernels(trial, &seed);
    }
    try_exact(&seed);
    for (int trial = TRIALS; trial < TRIALS + DAMAGED_TRIALS; trial++)
        for (const char *const *text = pair_codecs; *text; text++)
            try_codec(*text, trial, &seed);
    return 0;
}
