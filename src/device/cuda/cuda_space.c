#include "src/device/cuda/cuda_space.h"

#include "src/device/cuda/checked.h"

static cudaStream_t engage(space *s, int queue)
{
    ((cuda_space *)s)->busy[queue] = true;
    return ((cuda_space *)s)->streams[queue];
}

static hvd_status launch_exact(const exact_job *job, void *stream)
{
    return cuda_checked(exact_kernels[LANES_CUDA](job, stream), "a kernel launch");
}

static hvd_status launch_packer(const codec *with, const packing_job *job, void *stream)
{
    return cuda_checked(with->packers[LANES_CUDA](job, stream), "a kernel launch");
}

hvd_status device_launch(const codec *with, const codec_job *job, void *stream)
{
    if (!with->kernels[LANES_CUDA])
        return FAIL(HVD_ERR_ARGUMENT, "codec %s does not run on a GPU", with->name);
    return cuda_checked(with->kernels[LANES_CUDA](job, stream), "a kernel launch");
}

/* After a failure nothing more is queued: it would read what was never written. */
static void cuda_exact(space *s, int queue, const exact_job *job)
{
    hvd_status *failure = ((cuda_space *)s)->failure;
    if (*failure == HVD_OK)
        *failure = launch_exact(job, engage(s, queue));
}

static void cuda_code(space *s, int queue, const codec *with, const codec_job *job)
{
    hvd_status *failure = ((cuda_space *)s)->failure;
    if (*failure == HVD_OK)
        *failure = device_launch(with, job, engage(s, queue));
}

static void cuda_pack(space *s, int queue, const codec *with, const packing_job *job)
{
    hvd_status *failure = ((cuda_space *)s)->failure;
    if (*failure == HVD_OK)
        *failure = launch_packer(with, job, engage(s, queue));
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

/* CUDA loads a kernel at its first launch, and may wait for the whole GPU to do so. In the middle
 * of a call, with NCCL's kernels waiting for other ranks, that could be for ever. */
static hvd_status load_kernels(cudaStream_t stream)
{
    exact_job nothing = exact_job_for(0, HVD_SUM, HVD_FLOAT32, NULL);
    TRY(launch_exact(&nothing, stream));
    for (size_t i = 0; codec_at(i); i++) {
        if (codec_at(i)->kernels[LANES_CUDA])
            TRY(device_launch(codec_at(i), &(codec_job){.group_blocks = 1}, stream));
        if (codec_at(i)->packers[LANES_CUDA])
            TRY(launch_packer(codec_at(i), &(packing_job){0}, stream));
    }
    return HVD_OK;
}

static hvd_status take_memory(cuda_space *s, const device_setup *setup, bool helpers_widen)
{
    s->size = space_lay_out(&s->space, setup->crew, helpers_widen, NULL, NULL);
    if (s->size.memory > 0)
        TRY(CUDA(cudaMalloc, &s->memory, s->size.memory));
    if (s->size.staging > 0)
        TRY(CUDA(cudaHostAlloc, &s->staging, s->size.staging, cudaHostAllocDefault));
    space_lay_out(&s->space, setup->crew, helpers_widen, s->memory, s->staging);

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
    *s = (cuda_space){
        .space = {cuda_exact, cuda_code, cuda_pack, cuda_copy, cuda_idle, .lanes = LANES_CUDA},
        .failure = setup->failure};
    space_set_sizes(&s->space, setup->sizes);
    for (int t = 0; t < crew_tracks(setup->crew); t++)
        TRY(cuda_urgent_stream(&s->streams[t]));
    TRY(take_memory(s, setup, helpers_widen));
    return load_kernels(engage(&s->space, 0));
}

void cuda_space_close(cuda_space *s)
{
    for (int t = 0; t < MOST_TRACKS && s->streams[t]; t++)
        cudaStreamDestroy(s->streams[t]);
    if (s->registered)
        cudaHostUnregister(s->registered);
    if (s->staging)
        cudaFreeHost(s->staging);
    if (s->memory)
        cudaFree(s->memory);
}
