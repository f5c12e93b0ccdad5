/* hvd_codec.h: the codecs' kernels, called directly. */
#include "compress/codec.h"
#include "src/api/internal.h"
#include "src/base/float_mode.h"
#include "src/base/hash.h"
#include "src/base/sized.h"
#include "src/device/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct task {
    hvd_coding coding;
    codec_format format;
} task;

static hvd_status parse(const char *text, codec_choice *parsed)
{
    char why[ERROR_TEXT];
    if (!text)
        return REFUSE("the codec is NULL");
    return codec_parse(text, parsed, why, sizeof why) ? HVD_OK : REFUSE("%s", why);
}

static hvd_status read_task(const hvd_coding *coding, task *t)
{
    if (!coding)
        return REFUSE("the coding is NULL");
    TRY(SIZED_READ(hvd_coding, &t->coding, coding));
    codec_choice parsed;
    TRY(parse(coding->codec, &parsed));
    if (!codec_recodes(parsed.codec) || extras_of(parsed.codec)->rounds)
        return REFUSE("codec %s has no encoding of its own", parsed.name);
    t->format = codec_format_for(&parsed, 1);
    if ((unsigned)coding->type > HVD_BFLOAT16)
        return REFUSE("codecs take float types only");
    if (coding->count % BLOCK != 0 || coding->count > PTRDIFF_MAX / sizeof(double))
        return REFUSE("count %zu is not a whole number of blocks of %d", coding->count, BLOCK);
    return HVD_OK;
}

static hvd_status choose_lanes(const char *name, lane_set *lanes)
{
    *lanes = lane_set_best();
    if (!name)
        return HVD_OK;
    EACH_HOST_LANE_SET (each) {
        *lanes = each;
        if (strcasecmp(name, lane_set_name(each)) == 0)
            return HVD_OK;
    }
    return REFUSE("this CPU has no SIMD set \"%s\"", name);
}

/* Which of a codec_job's buffers a function takes. */
typedef struct buffers {
    int wanted; /* how many of these must be there */
    const void *own, *incoming;
    void *sum, *outgoing, *output;
} buffers;

static hvd_status locate(const buffers *b, size_t element_bytes, int *gpu)
{
    const void *all[] = {b->own, b->incoming, b->sum, b->outgoing, b->output};
    int found = 0;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        if (!all[i])
            continue;
        int here = device_of(all[i]);
        if (found++ > 0 && here != *gpu)
            return REFUSE("the buffers are not all in host memory, or all on one GPU");
        *gpu = here;
    }
    if (found < b->wanted)
        return REFUSE("a buffer is NULL");
    if (((uintptr_t)b->incoming | (uintptr_t)b->outgoing) % GROUP_ALIGN != 0)
        return REFUSE("encoded buffers must be aligned to %d bytes", GROUP_ALIGN);
    bool misaligned = ((uintptr_t)b->own | (uintptr_t)b->output) % element_bytes != 0 ||
                      (uintptr_t)b->sum % sizeof(float) != 0;
    if (*gpu != HOST_MEMORY && misaligned)
        return REFUSE("device buffers must be aligned to their elements");
    if (b->sum && b->sum == b->own)
        return REFUSE("work must not be the values themselves");
    return HVD_OK;
}

static hvd_status run_task(const hvd_coding *coding, const buffers *b)
{
    task t;
    TRY(read_task(coding, &t));
    if (t.coding.count == 0)
        return HVD_OK;
    int gpu = HOST_MEMORY;
    TRY(locate(b, element_size(t.coding.type), &gpu));

    codec_job job = codec_job_for(&t.format, t.coding.count, t.coding.type);
    job.call_seed = (uint32_t)hash_word(0, t.coding.seed);
    job.use = (uint32_t)t.coding.seed;
    job.own = b->own;
    job.incoming = codec_encoding(&t.format, b->incoming, job.call_seed, 1);
    job.sum = b->sum;
    job.outgoing = codec_encoding(&t.format, b->outgoing, job.call_seed, 1);
    job.output = b->output;
    job.risk = RESULT_MAY_OVERFLOW;
    if (gpu != HOST_MEMORY)
        return device_launch(t.format.codec, &job, t.coding.stream);
    lane_set lanes = LANES_SCALAR;
    TRY(choose_lanes(t.coding.simd, &lanes));
    kernel_run_on_host((any_kernel *const *)t.format.codec->kernels, lanes, &job);
    return HVD_OK;
}

static hvd_status run(const hvd_coding *coding, buffers b)
{
    float_mode callers = float_mode_enter();
    hvd_status status = run_task(coding, &b);
    float_mode_leave(callers);
    return status;
}

hvd_status hvd_encode(const hvd_coding *coding, const void *values, void *encoded)
{
    return run(coding, (buffers){2, .own = values, .outgoing = encoded});
}

hvd_status hvd_decode(const hvd_coding *coding, const void *encoded, void *values)
{
    return run(coding, (buffers){2, .incoming = encoded, .output = values});
}

hvd_status hvd_merge(const hvd_coding *coding, const void *encoded, const void *values, void *work,
                     void *merged)
{
    return run(coding,
               (buffers){4, .own = values, .incoming = encoded, .sum = work, .outgoing = merged});
}

hvd_status hvd_encoded_bytes(const hvd_coding *coding, size_t *bytes)
{
    float_mode callers = float_mode_enter();
    task t;
    hvd_status status = bytes ? read_task(coding, &t) : REFUSE("bytes is NULL");
    if (status == HVD_OK)
        *bytes = codec_bytes(&t.format, t.coding.count, 1);
    float_mode_leave(callers);
    return status;
}

static double stated_limit(const codec_choice *of, size_t count)
{
    if (of->codec && of->codec->limit)
        return of->codec->limit(&of->parameters, count < BLOCK ? 1 : count / BLOCK);
    return codec_recodes(of->codec) ? INFINITY : 0;
}

hvd_status hvd_codec_describe(const char *text, size_t count, hvd_codec_info *info)
{
    codec_choice parsed;
    TRY(parse(text, &parsed));
    const codec_extras *extras = extras_of(parsed.codec);
    bool is_absolute = extras->tolerance && !extras->relative;
    hvd_codec_info made = {.limit = stated_limit(&parsed, count),
                           .tolerance = is_absolute ? extras->tolerance(&parsed.parameters) : 0,
                           .momentum = parsed.momentum,
                           .nesterov = extras->own_momentum == 0,
                           .needs_name = codec_state_kept(&parsed) != NULL};
    codec_suit_name(&parsed);
    made.feedback = parsed.parameters.feedback;
    memcpy(made.name, parsed.name, sizeof made.name);
    return info ? SIZED_WRITE(hvd_codec_info, info, &made) : HVD_OK;
}

hvd_status hvd_internal_codec_transfers(const char *text, int *can)
{
    codec_choice parsed;
    TRY(parse(text, &parsed));
    codec_suit_name(&parsed);
    *can = !codec_needs_allreduce(&parsed);
    return HVD_OK;
}

hvd_status hvd_codec_register(const hvd_codec *added)
{
    if (!added)
        return REFUSE("the codec is NULL");
    hvd_codec *kept = malloc(sizeof *kept);
    if (!kept)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    char why[ERROR_TEXT];
    hvd_status status = SIZED_READ(hvd_codec, kept, added);
    if (status == HVD_OK && kept->extras)
        status = REFUSE("the extras of a codec are the library's own; leave them NULL");
    codec_choice meant;
    if (status == HVD_OK && kept->name && codec_parse(kept->name, &meant, why, sizeof why))
        status = REFUSE("cannot register codec \"%.40s\": its name is taken, and means %s",
                        kept->name, meant.name);
    if (status == HVD_OK && !codec_register(kept, why, sizeof why))
        status = REFUSE("%s", why);
    if (status != HVD_OK)
        free(kept);
    return status;
}
