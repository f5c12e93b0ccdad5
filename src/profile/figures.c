/* A codec's figures for planning a call, which cannot stop to time it: the profile's if it has
 * them, and otherwise assumed ones. */
#include "src/profile/profile.h"

#include <math.h>
#include <string.h>

/* Speeds are in GB/s of float32 on a core with AVX2, in the proportions of docs/codecs.md. */
typedef struct assumption {
    const char *name;
    double encode, decode;
    double share; /* of the exact bytes, where the format does not say; otherwise 0 */
    bool sparse;  /* `share` is for each value that it sends, with its place */
} assumption;

static const assumption assumptions[] = {
    {"q", 5, 9, 0, false},
    {"bf16", 11, 20, 0, false},
    {"fp16", 9, 15, 0, false},
    {"q-nmse", 3.3, 9, 0.2, false},
    {"lossless", 2.7, 4.5, 0.85, false},
    {"abs", 2, 3.7, 0.25, false},
    {"topk", 4, 12, 1.5, true},
    {"graddrop", 4, 12, 1.5, true},
    {"dgc", 3, 12, 1.5, true},
    {"qsgd-mn", 3, 7, 0, false},
    {"qsgd-mn-ts", 2.7, 6, 0, false},
    {"grandk-mn", 5, 12, 0.02, false},
    {"grandk-mn-ts", 5, 12, 0.02, false},
    {"powersgd", 3.5, 10, 0.02, false},
    {NULL, 5, 9, 0, false}, /* the quantisers, and a user's own */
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
    if (a->sparse)
        made.bytes *= chosen->parameters.value[0];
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
