#include "src/device/cuda/cuda_space.h"

#include "compress/dots.h"
#include "compress/peak.h"
#include "src/device/cuda/checked.h"

static cudaStream_t engage(space *s, int queue)
{
    ((cuda_space *)s)->busy[queue] = true;
    return ((cuda_space *)s)->streams[queue];
}

hvd_status device_launch(const codec *with, const codec_job *job, void *stream)
{
    if (!with->kernels[LANES_CUDA])
        return REFUSE("codec %s does not run on a GPU", with->name);
    return cuda_checked(with->kernels[LANES_CUDA](job, stream), "a kernel launch");
}

/* After a failure nothing more is queued: it would read what was never written. */
static void cuda_run(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    hvd_status *failure = ((cuda_space *)s)->failure;
    if (*failure == HVD_OK)
        *failure = cuda_checked(builds[LANES_CUDA](job, engage(s, queue)), "a kernel launch");
}

static void cuda_copy(space *s, int queue, void *to, const void *from, size_t bytes)
{
    hvd_status *failure = ((cuda_space *)s)->failure;
    if (*failure == HVD_OK)
        *failure = CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, engage(s, queue));
}

static bool cuda_idle(space *s, int queue)
{
    cuda_space *gpu = (cuda_space *)s;
    if (gpu->busy[queue])
        gpu->busy[queue] = !cuda_finished(gpu->failure, cudaStreamQuery(gpu->streams[queue]));
    return !gpu->busy[queue];
}

typedef struct loading {
    codec_call call;
    space *space;
} loading;

static void load(const codec_call *call, any_kernel *const builds[LANE_SETS], const void *job)
{
    if (builds[LANES_CUDA])
        cuda_run(((const loading *)call)->space, LOCAL_QUEUE, builds, job);
}

/* CUDA loads a kernel at its first launch, and may wait for the whole GPU to do so. In the middle
 * of a call, with NCCL's kernels waiting for other ranks, that could be for ever. */
static hvd_status load_kernels(cuda_space *s)
{
    hvd_status *contexts = s->failure;
    hvd_status status = HVD_OK; /* a failure here is not final */
    s->failure = &status;
    const codec_call *each = &(loading){{.launch = load}, &s->space}.call;
    exact_job nothing = exact_job_for(0, HVD_SUM, HVD_FLOAT32, NULL);
    LAUNCH(each, exact_kernels, &nothing);
    LAUNCH(each, feed_kernels, &(feed_job){0});
    LAUNCH(each, copy_kernels, &(copy_job){0});
    LAUNCH(each, dots_kernels, &(dots_job){0});
    LAUNCH(each, peak_kernels, &(peak_job){0});
    for (size_t i = 0; codec_at(i); i++) {
        const codec_extras *extras = extras_of(codec_at(i));
        LAUNCH(each, codec_at(i)->kernels, &(codec_job){.group_blocks = 1});
        LAUNCH(each, extras->packers, &(packing_job){0});
        if (extras->rounds && extras->rounds->preload)
            extras->rounds->preload(each);
    }
    s->failure = contexts;
    return status;
}

static hvd_status take_memory(cuda_space *s, const device_setup *setup, bool helpers_widen)
{
    s->size = space_lay_out(&s->space, setup->pipeline, helpers_widen, NULL, NULL);
    if (s->size.memory > 0)
        TRY(CUDA(cudaMalloc, &s->memory, s->size.memory));
    if (s->size.staging > 0)
        TRY(CUDA(cudaHostAlloc, &s->staging, s->size.staging, cudaHostAllocDefault));
    space_lay_out(&s->space, setup->pipeline, helpers_widen, s->memory, s->staging);

    const segment *shared = setup->shared;
    if (!shared->memory)
        return HVD_OK;
    if (CUDA(cudaHostRegister, shared->memory, shared->bytes, cudaHostRegisterMapped) != HVD_OK)
        return FAIL(HVD_ERR_DEVICE, "%s (HVD_SHARED_MEMORY=off does without it)", hvd_last_error());
    s->registered = shared->memory;
    return CUDA(cudaHostGetDevicePointer, (void **)&s->space.node_memory, shared->memory, 0);
}

hvd_status cuda_space_open(cuda_space *s, const device_setup *setup, bool helpers_widen)
{
    *s = (cuda_space){.space = {cuda_run, cuda_copy, cuda_idle, .lanes = LANES_CUDA},
                      .failure = setup->failure};
    space_set_sizes(&s->space, setup->sizes);
    for (int t = 0; t < pipeline_channels(setup->pipeline); t++)
        TRY(cuda_urgent_stream(&s->streams[t]));
    TRY(cuda_urgent_stream(&s->streams[LOCAL_QUEUE]));
    TRY(take_memory(s, setup, helpers_widen));
    return load_kernels(s);
}

void cuda_space_close(cuda_space *s)
{
    for (int queue = 0; queue < QUEUES; queue++)
        if (s->streams[queue])
            cudaStreamDestroy(s->streams[queue]);
    if (s->registered)
        cudaHostUnregister(s->registered);
    if (s->staging)
        cudaFreeHost(s->staging);
    if (s->memory)
        cudaFree(s->memory);
}
