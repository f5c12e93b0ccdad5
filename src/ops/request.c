#include "src/ops/request.h"

#include "src/base/float_mode.h"
#include "src/base/sized.h"
#include "src/device/device.h"

#include <float.h>
#include <math.h>
#include <string.h>

const char *call_kind_name(call_kind kind)
{
    static const char *const names[] = {"allreduce", "barrier",       "shutdown",
                                        "call",      "join",          "broadcast",
                                        "allgather", "reducescatter", "alltoall"};
    return names[kind];
}

hvd_status options_read(const hvd_options *given, hvd_options *options)
{
    *options = (hvd_options){0};
    if (given)
        TRY(SIZED_READ(hvd_options, options, given));
    if (!options->scales_stated && options->prescale == 0)
        options->prescale = 1;
    if (!options->scales_stated && options->postscale == 0)
        options->postscale = 1;
    return HVD_OK;
}

static hvd_status read_options(request *r, const hvd_options *given, hvd_options *options)
{
    TRY(options_read(given, options));
    if (options->name)
        r->name = options->name;
    return HVD_OK;
}

request request_without_data(call_kind kind, const hvd_options *options)
{
    request r = {.kind = kind, .name = "", .device = HOST_MEMORY};
    hvd_options read;
    r.refused = read_options(&r, options, &read);
    return r;
}

static hvd_status check_kinds(const request *r)
{
    if ((unsigned)r->type > HVD_BOOL)
        return REFUSE("type %d is not an hvd_type", (int)r->type);
    if ((unsigned)r->op > HVD_ADASUM)
        return REFUSE("op %d is not an hvd_op", (int)r->op);
    if ((unsigned)r->algorithm > HVD_ALGORITHM_TWO_LEVEL)
        return REFUSE("algorithm %d is not an hvd_algorithm", (int)r->algorithm);
    if (r->type == HVD_BOOL && r->op == HVD_AVERAGE)
        return REFUSE("bool has no average");
    if (r->op == HVD_ADASUM && r->kind != CALL_ALLREDUCE)
        return REFUSE("adasum is for allreduce, not %s", call_kind_name(r->kind));
    if (r->op == HVD_ADASUM && !element_is_float(r->type))
        return REFUSE("adasum is for floats, not %s", element_name(r->type));
    return HVD_OK;
}

static hvd_status check_scale(const char *which, double scale, hvd_type type)
{
    if (scale == 1)
        return HVD_OK;
    if (!element_is_float(type))
        return REFUSE("%s is for floats, not %s", which, element_name(type));
    if (!isfinite(scale))
        return REFUSE("%s %g is not finite", which, scale);
    if (type != HVD_FLOAT64 && scale != 0 && (fabs(scale) > FLT_MAX || fabs(scale) < FLT_MIN))
        return REFUSE("%s %g is outside float32, in which %s is scaled", which, scale,
                      element_name(type));
    return HVD_OK;
}

static hvd_status check_shape(const request *r)
{
    if (r->dimensions == 0)
        return r->shape ? REFUSE("a shape was given, but dimensions is 0") : HVD_OK;
    if (!r->shape)
        return REFUSE("dimensions is %zu, but shape is NULL", r->dimensions);
    size_t product = 1;
    for (size_t d = 0; d < r->dimensions; d++)
        if (__builtin_mul_overflow(product, r->shape[d], &product))
            product = SIZE_MAX;
    if (product != r->count)
        return REFUSE("the shape holds %zu elements, but count is %zu", product, r->count);
    return HVD_OK;
}

static hvd_status check_buffers(const request *r)
{
    ptrdiff_t bytes = 0;
    if (!r->input || !r->output)
        return REFUSE("%s is NULL, but count is %zu", r->input ? "output" : "input", r->count);
    if (__builtin_mul_overflow(r->count, element_size(r->type), &bytes))
        return REFUSE("count %zu is more than memory can hold", r->count);
    uintptr_t in = (uintptr_t)r->input;
    uintptr_t out = (uintptr_t)r->output;
    if (in != out && (in < out ? out - in : in - out) < (size_t)bytes)
        return REFUSE("input and output overlap without being the same");
    return HVD_OK;
}

hvd_status request_locate(request *r)
{
    if (r->input || r->output)
        r->device = device_of(r->input ? r->input : r->output);
    if (r->input && r->output && r->output != r->input && device_of(r->output) != r->device)
        return REFUSE("input and output are not both in host memory, or both on one GPU");
    if (r->device == HOST_MEMORY)
        return HVD_OK;
    TRY(device_check_built());
    if (((uintptr_t)r->input | (uintptr_t)r->output) % element_size(r->type) != 0)
        return REFUSE("device buffers must be aligned to their elements");
    if (r->codec.codec && !codec_runs_on_gpu(r->codec.codec))
        return REFUSE("codec %s does not run on a GPU", r->codec.name);
    return HVD_OK;
}

hvd_status request_take_buffers(request *r, const void *input, void *output)
{
    r->input = input;
    r->output = output;
    r->device = HOST_MEMORY;
    if (r->count == 0)
        return HVD_OK;
    TRY(check_buffers(r));
    return device_may_be_in_use() ? request_locate(r) : HVD_OK;
}

/* Parsing takes longer than a small call inside a node, and most calls repeat the last codec. */
static hvd_status parse_codec(const char *text, codec_choice *out)
{
    static _Thread_local struct {
        char text[HVD_CODEC_NAME_SIZE];
        codec_choice choice;
    } last;
    if (strcmp(text, last.text) == 0) {
        *out = last.choice;
        return HVD_OK;
    }
    char why[ERROR_TEXT];
    if (!codec_parse(text, out, why, sizeof why))
        return REFUSE("%s", why);
    size_t bytes = strlen(text) + 1;
    if (bytes <= sizeof last.text) {
        memcpy(last.text, text, bytes);
        last.choice = *out;
    }
    return HVD_OK;
}

hvd_status request_choose_codec(request *r, const char *text, const settings *defaults)
{
    if (text && *text)
        TRY(parse_codec(text, &r->codec));
    if (*r->name && r->kind == CALL_ALLREDUCE && !defaults->stateless)
        codec_suit_name(&r->codec);
    return HVD_OK;
}

static hvd_status check_state(const request *r, const settings *defaults)
{
    if (defaults->stateless && request_sums_floats(r))
        TRY(settings_check_stateless(&r->codec));
    const char *kept = codec_state_kept(&r->codec);
    if (kept && !*r->name && request_sums_floats(r))
        return REFUSE(
            "codec %s keeps %s from call to call under the call's name, and this call has none",
            r->codec.name, kept);
    return HVD_OK;
}

hvd_status request_take_options(request *r, const hvd_options *given, const settings *defaults)
{
    hvd_options options;
    TRY(read_options(r, given, &options));
    r->prescale = options.prescale;
    r->postscale = options.postscale;
    r->shape = options.shape;
    r->dimensions = options.dimensions;
    r->stream = options.stream;
    r->algorithm = options.algorithm ? options.algorithm : defaults->algorithm;
    r->codec = request_reduces(r) ? defaults->codec : (codec_choice){.name = "none"};
    r->priority = options.priority;
    TRY(request_choose_codec(r, options.codec, defaults));
    TRY(check_kinds(r));
    TRY(check_scale("prescale", r->prescale, r->type));
    TRY(check_scale("postscale", r->postscale, r->type));
    return check_shape(r);
}

static hvd_status complete(request *r, const hvd_options *given, const settings *defaults)
{
    TRY(request_take_options(r, given, defaults));
    TRY(check_state(r, defaults));
    return request_take_buffers(r, r->input, r->output);
}

request request_allreduce(const void *input, void *output, size_t count, hvd_type type, hvd_op op,
                          const hvd_options *options, const settings *defaults)
{
    request r = request_without_data(CALL_ALLREDUCE, NULL);
    r.input = input;
    r.output = output;
    r.count = count;
    r.type = type;
    r.op = op;
    float_mode callers = float_mode_enter();
    r.refused = complete(&r, options, defaults);
    float_mode_leave(callers);
    return r;
}

request request_from(const raw_call *given, const settings *defaults)
{
    if (given->kind == CALL_BARRIER)
        return request_without_data(CALL_BARRIER, given->options);
    return request_allreduce(given->input, given->output, given->count, given->type, given->op,
                             given->options, defaults);
}
