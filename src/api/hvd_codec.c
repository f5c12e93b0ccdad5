/* hvd_codec.h: the codecs' kernels, called directly. */
#include "compress/codec.h"
#include "src/base/float_mode.h"
#include "src/base/hash.h"
#include "src/base/sized.h"
#include "src/device/device.h"

#include <strings.h>

#define REFUSE(...) FAIL(HVD_ERR_ARGUMENT, __VA_ARGS__)

typedef struct task {
    hvd_coding coding;
    codec_choice choice;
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
    TRY(sized_read(&t->coding, sizeof t->coding, coding, "hvd_coding"));
    TRY(parse(coding->codec, &t->choice));
    if (!codec_recodes(t->choice.codec) || t->choice.codec->opening_rounds > 0)
        return REFUSE("codec %s has no encoding of its own", t->choice.name);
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
    for (*lanes = 0; *lanes < LANE_SETS; ++*lanes)
        if (strcasecmp(name, lane_set_name(*lanes)) == 0 && lane_set_runs_here(*lanes))
            return HVD_OK;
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

    codec_job job = codec_job_for(&t.choice, t.coding.count, t.coding.type);
    job.own = b->own;
    job.incoming = b->incoming;
    job.sum = b->sum;
    job.outgoing = b->outgoing;
    job.output = b->output;
    job.incoming_seed = job.outgoing_seed = (uint32_t)hash_word(0, t.coding.seed);
    if (gpu != HOST_MEMORY)
        return device_launch(t.choice.codec, &job, t.coding.stream);
    lane_set lanes = LANES_SCALAR;
    TRY(choose_lanes(t.coding.simd, &lanes));
    codec_host_kernel(t.choice.codec, lanes)(&job, NULL);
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
        *bytes = codec_bytes(&t.choice, t.coding.count);
    float_mode_leave(callers);
    return status;
}

hvd_status hvd_codec_limit(const char *name, size_t count, double *limit)
{
    codec_choice parsed;
    TRY(limit ? parse(name, &parsed) : REFUSE("limit is NULL"));
    size_t blocks = count < BLOCK ? 1 : count / BLOCK;
    *limit = codec_recodes(parsed.codec) ? parsed.codec->limit(&parsed.parameters, blocks) : 0;
    return HVD_OK;
}

hvd_status hvd_codec_tolerance(const char *name, double *tolerance)
{
    codec_choice parsed;
    TRY(tolerance ? parse(name, &parsed) : REFUSE("tolerance is NULL"));
    bool has_one = parsed.codec && parsed.codec->tolerance;
    *tolerance = has_one ? parsed.codec->tolerance(&parsed.parameters) : 0;
    return HVD_OK;
}
