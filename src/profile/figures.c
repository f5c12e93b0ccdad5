/* A codec's figures for planning a call, which cannot stop to time it: the profile's if it has
 * them, and otherwise assumed ones. */
#include "src/profile/profile.h"

#include <math.h>
#include <string.h>

/* Speeds are in GB/s of float32, on a core with AVX2. */
typedef struct assumption {
    const char *name;
    double encode, decode;
    double share; /* of the exact bytes, where the data decides; otherwise 0 */
} assumption;

static const assumption assumptions[] = {
    {"q", 5, 9, 0},
    {"bf16", 10, 15, 0},
    {"fp16", 8, 15, 0},
    {"q-nmse", 2, 7, 0.2},
    {"lossless", 3, 3, 0.85},
    {"abs", 2, 2, 0.2},
    {"topk", 2, 10, 0},
    {"graddrop", 2, 10, 0},
    {"dgc", 1.5, 10, 0},
    {"randomk", 10, 10, 0},
    {"qsgd-mn", 1.5, 5, 0},
    {"qsgd-mn-ts", 1.2, 4, 0},
    {"grandk-mn", 3, 10, 0.02},
    {"grandk-mn-ts", 3, 10, 0.02},
    {"powersgd", 1.5, 8, 0.02},
    {NULL, 4, 8, 0}, /* the quantisers, and a user's own */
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

static cost_codec assumed(const profile *p, const codec_choice *chosen, element type)
{
    const assumption *a = assumptions;
    while (a->name && strcmp(a->name, chosen->codec->name) != 0)
        a++;
    cost_codec made = {.bytes = a->share * (double)element_size(type),
                       .encode = a->encode * pace_of(p),
                       .decode = a->decode * pace_of(p),
                       .group = BLOCK};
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
