/* A codec's figures for planning a call, which cannot stop to time it: the profile's if it has
 * them, and otherwise assumed ones. */
#include "src/tuner/profile.h"

#include <math.h>
#include <string.h>

#define REFINED_ERROR 0.6 /* q-trellis's over q's, on gradients */

/* Speeds are in GB/s of float32 on a core with SIMD, in the proportions of docs/codecs.md. */
typedef struct assumption {
    const char *name;
    double encode, decode;
    /* Gives the bytes a value, where the format does not. */
    double (*bytes)(double parameter, double exact_bytes);
    double share; /* of those */
} assumption;

static double of_exact(double parameter, double exact_bytes)
{
    (void)parameter;
    return exact_bytes;
}

static double of_those_sent(double share_sent, double exact_bytes)
{
    return share_sent * exact_bytes;
}

/* A bit takes 1.77 octaves off the error. The C library's log2 may differ between nodes. */
static double to_meet(double target, double exact_bytes)
{
    (void)exact_bytes;
    return (ilogb(3 / target) + 0.5) / 1.77 / 8;
}

/* Most blocks are weaker than the call's peak, which about pays for the sign and the grid. */
static double to_resolve(double share, double exact_bytes)
{
    (void)exact_bytes;
    return (ilogb(1 / share) + 1) / 8.0;
}

static const assumption assumptions[] = {
    {"q", 5, 9, NULL, 0},
    {"q-trellis", 1.4, 6.5, NULL, 0},
    {"bf16", 11, 20, NULL, 0},
    {"fp16", 9, 15, NULL, 0},
    {"q-nmse", 3.3, 9, to_meet, 1},
    {"lossless", 2.7, 4.5, of_exact, 0.85},
    {"abs", 2, 3.7, of_exact, 0.25},
    {"rel", 1.7, 3.7, to_resolve, 1},
    {"fp32", 2.7, 4.5, of_exact, 0.45},
    {"topk", 4, 12, of_those_sent, 1.5}, /* each with its place */
    {"graddrop", 4, 12, of_those_sent, 1.5},
    {"dgc", 3, 12, of_those_sent, 1.5},
    {"qsgd-mn", 3, 7, NULL, 0},
    {"qsgd-mn-ts", 2.7, 6, NULL, 0},
    {"grandk-mn", 5, 12, of_exact, 0.02},
    {"grandk-mn-ts", 5, 12, of_exact, 0.02},
    {"powersgd", 3.5, 10, of_exact, 0.02},
    {NULL, 5, 9, NULL, 0}, /* the quantisers, and a user's own */
};

static const cost_codec *find(const profile *p, const char *name)
{
    for (const profile_codec *each = p->codecs; each < p->codecs + p->codec_count; each++)
        if (strcmp(each->name, name) == 0)
            return &each->cost;
    return NULL;
}

/* How much faster the profile's processors are than the assumed one. */
static double pace_of(const profile *p)
{
    const cost_codec *q4 = p->on_gpus ? NULL : find(p, "q4");
    return q4 && q4->encode > 0 ? q4->encode / assumptions->encode : 1e9;
}

static const assumption *assumption_for(const codec *c)
{
    const assumption *a = assumptions;
    while (a->name && strcmp(a->name, c->name) != 0)
        a++;
    return a;
}

static cost_codec assumed(const profile *p, const codec_choice *chosen, element type)
{
    const assumption *a = assumption_for(chosen->codec);
    cost_codec made = {
        .encode = a->encode * pace_of(p), .decode = a->decode * pace_of(p), .group = BLOCK};
    if (a->bytes)
        made.bytes = a->share * a->bytes(chosen->parameters.value[0], (double)element_size(type));
    if (!codec_recodes(chosen->codec))
        return made;
    made.error = !extras_of(chosen->codec)->encodes_once; /* only its growth counts */
    if (made.bytes == 0 && chosen->codec->group_bytes) {
        codec_format format = codec_format_for(chosen, 1);
        made.group = format.group_blocks * BLOCK;
        made.bytes = (double)codec_bytes(&format, made.group, 1) / (double)made.group;
    }
    made.bytes = fmax(made.bytes, 0x1p-10);
    return made;
}

cost_codec profile_figures(const profile *p, const codec_choice *chosen, element type, bool on_gpu)
{
    const cost_codec *listed = p->on_gpus == on_gpu ? find(p, chosen->name) : NULL;
    cost_codec made = listed ? *listed : assumed(p, chosen, type);
    if (on_gpu && !listed)
        made.encode = made.decode = PROFILE_GPU_RATE;
    return made;
}

cost_codec profile_refined_figures(cost_codec figures, const codec_choice *chosen)
{
    codec_choice refined = *chosen;
    refined.codec = extras_of(chosen->codec)->refined;
    figures.encode *= assumption_for(refined.codec)->encode / assumption_for(chosen->codec)->encode;
    figures.decode *= assumption_for(refined.codec)->decode / assumption_for(chosen->codec)->decode;
    figures.error *= refined.codec == chosen->codec ? 1 : REFINED_ERROR;
    figures.group = codec_format_for(&refined, 1).group_blocks * BLOCK;
    return figures;
}
