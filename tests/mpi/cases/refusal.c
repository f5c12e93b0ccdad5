/* An argument that is refused on one rank fails the call on all, and they can go on. */
#include "tests/mpi/trial.h"

#include <math.h>

enum { COUNT = 1000 };

/* The first rank, then the last, then all make the bad call. Every rank's text has `word`. */
static void check_refused(trial bad, const char *word)
{
    bad.count = COUNT;
    bad.status = HVD_ERR_ARGUMENT;
    trial good = {.count = COUNT, .type = bad.type, .status = HVD_ERR_ARGUMENT};
    const bool culprit[] = {world.rank == 0, world_is_last(), true};
    for (size_t i = 0; i < LENGTH(culprit); i++) {
        trial_run(culprit[i] ? bad : good);
        CHECK_CONTAINS(hvd_last_error(), word);
        check_usable();
    }
}

static hvd_status call_without_input(const trial *t, void *input, void *output)
{
    (void)input;
    return trial_call(t, NULL, output);
}

static hvd_status call_without_output(const trial *t, void *input, void *output)
{
    (void)output;
    return trial_call(t, input, NULL);
}

/* `parameter` is how many elements the output lies after the input; negative for before. */
static hvd_status call_overlapping(const trial *t, void *input, void *output)
{
    (void)input;
    float *low = output, *high = low + (int)fabsl(t->parameter);
    return t->parameter > 0 ? trial_call(t, low, high) : trial_call(t, high, low);
}

CASE(refusal, buffers)
{
    START();
    check_refused((trial){.call = call_without_input}, "NULL");
    check_refused((trial){.call = call_without_output}, "NULL");
    check_refused((trial){.call = call_overlapping, .parameter = 1}, "overlap");
    check_refused((trial){.call = call_overlapping, .parameter = -16}, "overlap");
    if (memory_is_device)
        check_refused((trial){.offset = 2}, "align");
}

static hvd_status call_with_type(const trial *t, void *input, void *output)
{
    return hvd_allreduce(input, output, t->count, (hvd_type)(int)t->parameter, t->op, NULL);
}

static hvd_status call_with_endless_count(const trial *t, void *input, void *output)
{
    (void)input;
    return hvd_allreduce(output, output, SIZE_MAX / 2, t->type, t->op, NULL);
}

CASE(refusal, count_and_enums)
{
    START();
    check_refused((trial){.call = call_with_endless_count}, "count");
    check_refused((trial){.call = call_with_type, .parameter = TYPES}, "type");
    check_refused((trial){.call = call_with_type, .parameter = -1}, "type");
    check_refused((trial){.op = 99}, "op");
    check_refused((trial){.options.algorithm = 99}, "algorithm");
    check_refused((trial){.type = HVD_BOOL, .op = HVD_AVERAGE}, "bool");
}

CASE(refusal, codecs)
{
    static const char *const bad[] = {"q9", "q0.5", "q4x", "zip"};
    START();
    for (size_t i = 0; i < LENGTH(bad); i++)
        check_refused((trial){.options.codec = bad[i]}, bad[i]);
}

CASE(refusal, shapes)
{
    /* The second one's product wraps round to the count. */
    static const size_t wrong[] = {10, 101}, wrapping[] = {SIZE_MAX / 2 + 1 + COUNT / 2, 2};
    START();
    check_refused((trial){.options = {.shape = wrong, .dimensions = 2}}, "shape");
    check_refused((trial){.options = {.shape = wrapping, .dimensions = 2}}, "shape");
    check_refused((trial){.options.dimensions = 2}, "shape");
}

CASE(refusal, scales)
{
    START();
    check_refused((trial){.type = HVD_INT32, .options.prescale = 2}, "scale");
    check_refused((trial){.type = HVD_UINT8, .options.postscale = 0.5}, "scale");
    check_refused((trial){.options.prescale = INFINITY}, "scale");
    check_refused((trial){.options.postscale = NAN}, "scale");
}

static hvd_status call_with_unsized_options(const trial *t, void *input, void *output)
{
    return hvd_allreduce(input, output, t->count, t->type, t->op, &(hvd_options){.name = "x"});
}

CASE(refusal, size_of_options)
{
    START();
    check_refused((trial){.call = call_with_unsized_options}, "size");
    check_refused((trial){.options.size = 3}, "size");
}
