/* A GPU as an executor, with a stream for each queue, and the scratch memory that goes with it. */
#include "compress/dots.h"
#include "compress/peak.h"
#include "src/device/cuda/checked.h"
#include "src/device/cuda/internal.h"

#include <stdlib.h>

typedef struct cuda_state {
    hvd_status *failure;
    cudaStream_t streams[QUEUES];
    bool busy[QUEUES];
    void *registered; /* the node's shared memory, as the host addresses it */
} cuda_state;

hvd_status device_launch(const codec *with, const codec_job *job, void *stream)
{
    if (!with->kernels[LANES_CUDA])
        return REFUSE("codec %s does not run on a GPU", with->name);
    return cuda_checked(with->kernels[LANES_CUDA](job, stream), "a kernel launch");
}

/* ---- The executor -------------------------------------------------------------------------- */

static cudaStream_t use_stream(cuda_state *s, int queue)
{
    s->busy[queue] = true;
    return s->streams[queue];
}

/* After a failure nothing more is queued, since it would read what was never written. */
static void run(const executor *e, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    cuda_state *s = e->state;
    if (*s->failure == HVD_OK)
        *s->failure =
            cuda_checked(builds[LANES_CUDA](job, use_stream(s, queue)), "a kernel launch");
}

static void copy(const executor *e, int queue, void *to, const void *from, size_t bytes)
{
    cuda_state *s = e->state;
    if (*s->failure == HVD_OK)
        *s->failure =
            CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, use_stream(s, queue));
}

static bool is_idle(const executor *e, int queue)
{
    cuda_state *s = e->state;
    if (s->busy[queue])
        s->busy[queue] = !cuda_finished(s->failure, cudaStreamQuery(s->streams[queue]));
    return !s->busy[queue];
}

/* ---- Opening and closing ------------------------------------------------------------------- */

typedef struct loading {
    codec_call call;
    const executor *executor;
} loading;

static void load(const codec_call *call, any_kernel *const builds[LANE_SETS], const void *job)
{
    if (builds[LANES_CUDA])
        run(((const loading *)call)->executor, LOCAL_QUEUE, builds, job);
}

/* CUDA loads a kernel at its first launch, and may wait for the whole GPU to do so. In the middle
 * of a call, with NCCL's kernels waiting for other ranks, that could be for ever. */
static void load_kernels(const executor *e)
{
    const codec_call *each = &(loading){{.launch = load}, e}.call;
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
}

static hvd_status take_memory(device *d, const device_config *config)
{
    if (config->scratch_bytes > 0)
        TRY(cuda_take_scratch(config->ordinal, config->scratch_bytes, &d->scratch));
    if (config->pinned_bytes > 0)
        TRY(CUDA(cudaHostAlloc, &d->pinned, config->pinned_bytes, cudaHostAllocDefault));
    if (!config->shared)
        return HVD_OK;
    if (CUDA(cudaHostRegister, config->shared, config->shared_bytes, cudaHostRegisterMapped) !=
        HVD_OK)
        return FAIL(HVD_ERR_DEVICE, "%s (HVD_SHARED_MEMORY=off does without it)", hvd_last_error());
    ((cuda_state *)d->executor.state)->registered = config->shared;
    return CUDA(cudaHostGetDevicePointer, &d->shared, config->shared, 0);
}

hvd_status device_open(device *d, const device_config *config)
{
    cuda_state *s = calloc(1, sizeof *s);
    *d = (device){.executor = {run, copy, is_idle, .lanes = LANES_CUDA, .state = s}};
    if (!s)
        return FAIL(HVD_ERR_MEMORY, "out of memory");
    for (int queue = 0; queue < config->channels; queue++)
        TRY(cuda_urgent_stream(&s->streams[queue]));
    TRY(cuda_urgent_stream(&s->streams[LOCAL_QUEUE]));
    TRY(take_memory(d, config));

    hvd_status loaded = HVD_OK; /* a failure so early is not final */
    s->failure = &loaded;
    load_kernels(&d->executor);
    s->failure = config->failure;
    return loaded;
}

void device_close(device *d)
{
    cuda_state *s = d->executor.state;
    if (!s)
        return;
    for (int queue = 0; queue < QUEUES; queue++)
        if (s->streams[queue])
            cudaStreamDestroy(s->streams[queue]);
    if (s->registered)
        cudaHostUnregister(s->registered);
    if (d->pinned)
        cudaFreeHost(d->pinned);
    if (d->scratch)
        cuda_free_scratch(d->scratch);
    free(s);
    *d = (device){0};
}
