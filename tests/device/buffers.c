/* Where a call's buffers are, and what it leaves of the caller's CUDA state. */
#include "tests/device/gpu.h"

#include <stdlib.h>
#include <string.h>

CASE(buffers, larger_after_smaller)
{
    start("HVD_SELECTIVE=0");
    const size_t counts[] = {5, 3000, 40000, 100001 + scaled(4000000), 3000};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        trial_run((trial){.count = counts[i], .seed = i});
        trial_run((trial){.count = counts[i], .type = HVD_FLOAT64, .options.codec = "bf16"});
    }
}

/* The trial's parameter says which of the last rank's buffers are in host memory. */
enum { HOST_INPUT = 1, HOST_OUTPUT = 2 };

static hvd_status call_with_host_buffer(const trial *t, void *input, void *output)
{
    int which = world_is_last() ? (int)t->parameter : 0;
    void *host = memset(host_alloc(trial_bytes(t)), 0, trial_bytes(t));
    hvd_status status =
        trial_call(t, which & HOST_INPUT ? host : input, which & HOST_OUTPUT ? host : output);
    free(host);
    return status;
}

static void check_refused(trial t)
{
    const size_t counts[] = {2, 50000};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        t.count = counts[i];
        trial_run(t);
        check_usable();
    }
}

CASE(buffers, host_on_one_rank)
{
    if (world.size == 1) {
        case_skip("needs two ranks");
        return;
    }
    START();
    check_refused((trial){.call = call_with_host_buffer,
                          .parameter = HOST_INPUT | HOST_OUTPUT,
                          .status = HVD_ERR_MISMATCH});
}

CASE(buffers, host_and_device_in_one_call)
{
    START();
    for (int which = HOST_INPUT; which <= HOST_OUTPUT; which++)
        check_refused(
            (trial){.call = call_with_host_buffer, .parameter = which, .status = HVD_ERR_ARGUMENT});
}

CASE(buffers, misaligned)
{
    START();
    for (hvd_type type = 0; is_float(type); type++)
        check_refused((trial){.type = type,
                              .offset = world_is_last() ? types[type].size / 2 : 0,
                              .status = HVD_ERR_ARGUMENT});
}

static hvd_status call_with_pinned_buffer(const trial *t, void *input, void *output)
{
    void *pinned = NULL;
    CHECK_CUDA(cudaHostAlloc(&pinned, trial_bytes(t), cudaHostAllocDefault));
    memory_download(pinned, input, trial_bytes(t));
    hvd_status status = trial_call(t, pinned, pinned);
    memory_upload(output, pinned, trial_bytes(t));
    CHECK_CUDA(cudaFreeHost(pinned));
    return status;
}

CASE(buffers, pinned_is_host_memory)
{
    START();
    outcome o = trial_run((trial){.count = 50000, .call = call_with_pinned_buffer});
    CHECK_TEXT(o.stats.route, "host");
    CHECK(o.stats.device_bytes == 0);
}

static int current_gpu(void)
{
    int gpu = -1;
    CHECK_CUDA(cudaGetDevice(&gpu));
    return gpu;
}

/* The trial's parameter is the GPU that is current during the call. */
static hvd_status call_from_other_gpu(const trial *t, void *input, void *output)
{
    int home = current_gpu(), other = (int)t->parameter;
    CHECK_CUDA(cudaStreamSynchronize(NULL));
    CHECK_CUDA(cudaSetDevice(other));
    hvd_status status = trial_call(t, input, output);
    CHECK(current_gpu() == other);
    CHECK_CUDA(cudaSetDevice(home));
    return status;
}

CASE(buffers, current_gpu_is_kept)
{
    int gpus = 0;
    CHECK_CUDA(cudaGetDeviceCount(&gpus));
    if (world_sum(gpus < 2)) {
        case_skip("needs two GPUs");
        return;
    }
    start("HVD_SELECTIVE=0");
    int other = (current_gpu() + 1) % gpus;
    trial t = {.count = 20000, .call = call_from_other_gpu, .parameter = other};
    trial_run(t);
    t.options.codec = "q4";
    trial_run(t);
    t.count = 2;
    trial_run(t);
    CHECK_CUDA(cudaSetDevice(other));
    stop();
    CHECK(current_gpu() == other);
}
