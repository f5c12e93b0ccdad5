/* A codec's figures, from running its kernel on a sample that looks like gradients. */
#include "src/base/clock.h"
#include "src/base/float_mode.h"
#include "src/base/hash.h"
#include "src/tuner/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLE = GROUP_BLOCKS * BLOCK,
    TRIES = 3,
    /* More than the caches near a core hold, as a call's buffers are. */
    ADDED = 32 * SAMPLE
};
/* The standard deviation of log2 of a block's strength. It gives q4 about the error that it has on
 * a small transformer's gradients. */
#define OCTAVES 1.3F

static const char *const usual[] = {"fp16",     "bf16",        "q8",           "q4",
                                    "q2",       "q1",          "onebit",       "terngrad",
                                    "minmax:4", "dithering:7", "randomk:0.01", NULL};

typedef struct bench {
    float values[SAMPLE], decoded[SAMPLE];
    _Alignas(GROUP_ALIGN) uint8_t encoded[];
} bench;

/* Nearly normal: the sum of four uniform draws. */
static float draw(uint64_t index)
{
    uint64_t bits = hash_word(hash_word(0, index), 0);
    int sum = 0;
    for (int i = 0; i < 4; i++, bits >>= 16)
        sum += (int16_t)bits;
    return (float)sum * (1.732F / 65536);
}

static void fill(float *values)
{
    for (size_t block = 0; block < SAMPLE; block += BLOCK) {
        float strength = exp2f(OCTAVES * draw(SAMPLE + block));
        for (size_t i = block; i < block + BLOCK; i++)
            values[i] = strength * draw(i);
    }
}

static double best_rate(any_kernel *const *builds, lane_set lanes, const void *job, size_t count)
{
    double least = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double began = processor_now();
        kernel_run_on_host(builds, lanes, job);
        least = fmin(least, processor_now() - began);
    }
    return (double)(count * sizeof(float)) / fmax(least, 1e-9);
}

static double error_of(const bench *b)
{
    double error = 0, energy = 0;
    for (size_t i = 0; i < SAMPLE; i++) {
        double value = b->values[i], off = b->decoded[i] - value;
        error += off * off;
        energy += value * value;
    }
    return error / energy;
}

static hvd_status run_on_sample(const codec_choice *chosen, lane_set lanes, cost_codec *out)
{
    if (!codec_recodes(chosen->codec) || extras_of(chosen->codec)->rounds)
        return REFUSE("%s has no kernel that runs alone, so it cannot be timed; give its figures "
                      "under [codec %s] in a profile",
                      chosen->name, chosen->name);
    codec_format format = codec_format_for(chosen, 1);
    size_t bytes = codec_bytes(&format, SAMPLE, 1);
    bench *b = calloc(1, sizeof *b + bytes);
    if (!b)
        return FAIL(HVD_ERR_MEMORY, "no memory to time %s", chosen->name);

    codec_job encode = codec_job_for(&format, SAMPLE, HVD_FLOAT32), decode = encode;
    encode.own = b->values;
    encode.outgoing = decode.incoming = codec_encoding(&format, b->encoded, 0, 1);
    decode.output = b->decoded;
    any_kernel *const *builds = (any_kernel *const *)format.codec->kernels;

    float_mode callers = float_mode_enter();
    fill(b->values);
    out->encode = best_rate(builds, lanes, &encode, SAMPLE);
    out->decode = best_rate(builds, lanes, &decode, SAMPLE);
    out->error = error_of(b);
    out->bytes = (double)bytes / SAMPLE;
    float_mode_leave(callers);
    free(b);
    return HVD_OK;
}

static hvd_status enter(profile *p, const char *text, codec_choice *chosen, profile_codec **entered)
{
    char why[ERROR_TEXT];
    if (!codec_parse(text, chosen, why, sizeof why))
        return REFUSE("%s", why);
    if (!chosen->codec)
        return REFUSE("\"none\" is no codec: exact calls are always planned");
    for (*entered = p->codecs; *entered < p->codecs + p->codec_count; ++*entered)
        if (strcmp((*entered)->name, chosen->name) == 0)
            return HVD_OK;
    if (p->codec_count == PROFILE_CODECS)
        return REFUSE("a profile has room for %d codecs", PROFILE_CODECS);

    p->codec_count++;
    int kept = chosen->parameters.feedback + (chosen->momentum != 0);
    **entered =
        (profile_codec){.cost = {.state = kept * (double)sizeof(float),
                                 .group = codec_format_for(chosen, 1).group_blocks * BLOCK}};
    memcpy((*entered)->name, chosen->name, CODEC_NAME);
    return HVD_OK;
}

hvd_status profile_enter_codec(profile *p, const char *text, profile_codec **entered)
{
    codec_choice chosen;
    return enter(p, text, &chosen, entered);
}

hvd_status profile_try_codec(profile *p, const char *text, lane_set lanes, profile_codec **timed)
{
    codec_choice chosen;
    int before = p->codec_count;
    TRY(enter(p, text, &chosen, timed));
    if (p->codec_count == before)
        return HVD_OK;
    cost_codec *figures = &(*timed)->cost;
    hvd_status status = run_on_sample(&chosen, lanes, figures);
    if (status != HVD_OK)
        p->codec_count = before;
    if (p->on_gpus)
        figures->encode = figures->decode = PROFILE_GPU_RATE;
    return status;
}

static hvd_status time_adding(lane_set lanes, double *rate)
{
    float *values = malloc((ADDED + SAMPLE) * sizeof *values);
    if (!values)
        return FAIL(HVD_ERR_MEMORY, "no memory to time the adding");
    memset(values, 1, (ADDED + SAMPLE) * sizeof *values); /* small, but not subnormal */
    float *sum = values + ADDED;
    exact_job job = exact_job_for(SAMPLE, HVD_SUM, HVD_FLOAT32, sum);
    job.first.data = sum;
    double began = processor_now();
    for (const float *next = values; next < sum; next += SAMPLE) {
        job.last.data = next;
        kernel_run_on_host((any_kernel *const *)exact_kernels, lanes, &job);
    }
    *rate = ADDED * sizeof *values / fmax(processor_now() - began, 1e-9);
    free(values);
    return HVD_OK;
}

hvd_status profile_try_usual(profile *p, lane_set lanes)
{
    profile_codec *timed = NULL;
    for (const char *const *name = usual; *name; name++)
        TRY(profile_try_codec(p, *name, lanes, &timed));
    return p->on_gpus ? HVD_OK : time_adding(lanes, &p->cluster.add);
}
