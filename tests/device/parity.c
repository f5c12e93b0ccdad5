/* Where NCCL does no adding, an allreduce gives the same bytes on a GPU as on the host. */
#include "tests/device/gpu.h"

#include <stdlib.h>

static hvd_status call_on_host(const trial *t, void *input, void *output)
{
    void *copy = host_alloc(trial_bytes(t));
    memory_download(copy, input, trial_bytes(t));
    hvd_status status = trial_call(t, copy, copy);
    memory_upload(output, copy, trial_bytes(t));
    free(copy);
    return status;
}

static const trial trials[] = {
    {.type = HVD_FLOAT32},
    {.type = HVD_FLOAT64, .op = HVD_PRODUCT},
    {.type = HVD_FLOAT16, .op = HVD_AVERAGE, .options = {.prescale = 0.3, .postscale = 1.7}},
    {.type = HVD_BFLOAT16, .in_place = true},
    {.type = HVD_FLOAT32, .op = HVD_AVERAGE, .options.codec = "q4"},
    {.type = HVD_FLOAT32, .options.codec = "q:nmse=0.001"},
    {.type = HVD_FLOAT64, .options = {.codec = "q2.5", .prescale = 3}},
    {.type = HVD_FLOAT16, .op = HVD_AVERAGE, .options.codec = "q8", .in_place = true},
    {.type = HVD_BFLOAT16, .options.codec = "fp16"},
    {.type = HVD_FLOAT32, .options = {.codec = "bf16", .postscale = 0.1}},
    {.type = HVD_BFLOAT16, .options.codec = "lossless"},
    {.type = HVD_FLOAT32, .op = HVD_AVERAGE, .options.codec = "abs:0.0001"},
    {.type = HVD_FLOAT64, .options.codec = "rel:1e-12"},
    {.type = HVD_FLOAT64, .op = HVD_AVERAGE, .options.codec = "fp32"},
};

CASE(parity, with_the_host)
{
    uint64_t on_host[ALGORITHMS][LENGTH(trials)];
    /* Each side gets a fresh library, since random draws depend on a call's number. */
    for (int on_device = 0; on_device < 2; on_device++) {
        start("HVD_NCCL=off HVD_SELECTIVE=0");
        for (int algorithm = FIRST_SCHEDULE; algorithm < ALGORITHMS; algorithm++) {
            for (size_t i = 0; i < LENGTH(trials); i++) {
                trial t = trials[i];
                t.count = 5003 + scaled(200000);
                t.options.algorithm = (hvd_algorithm)algorithm;
                t.call = on_device ? trial_call : call_on_host;
                outcome o = trial_run(t);
                CHECK_TEXT(o.stats.codec, t.options.codec ? t.options.codec : "none");
                if (on_device)
                    CHECK_THAT(o.digest == on_host[algorithm][i], "the bytes are not the host's");
                else
                    on_host[algorithm][i] = o.digest;
            }
        }
    }
}
