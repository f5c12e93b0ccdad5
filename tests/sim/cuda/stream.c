/* Streams. Work never runs when it is queued: each piece lets a random number of polls go by, so
 * that whoever does not wait for it sees stale data. */
#include "tests/sim/cuda/gpu.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNATTENDED_MICROSECONDS = 3000, UNATTENDED_TICKS = 32 };

typedef enum stream_kind { DEFAULT, BLOCKING, NON_BLOCKING } stream_kind;

/* Never freed, because marks point at them. */
struct CUstream_st {
    int device;
    stream_kind kind;
    bool destroyed;
    work *first, *last;
    uint64_t queued, finished;
    cudaStream_t next;
};

static cudaStream_t streams;
static uint64_t ticks, unfinished;
static sem_t has_work;

/* ---- Running ------------------------------------------------------------------------------- */

static void retire(cudaStream_t stream)
{
    work *done = stream->first;
    stream->first = done->next;
    stream->finished++;
    unfinished--;
    free(done);
}

static bool attempt(work *due)
{
    fenv_t callers; /* a GPU does not share the host's rounding or flushing */
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    sim_memory_open(true);
    bool done = due->run(due);
    sim_memory_open(false);
    fesetenv(&callers);
    return done;
}

static void tick(void)
{
    ticks++;
    for (cudaStream_t s = streams; s; s = s->next) {
        while (s->first && !s->first->delay && !sim_crashed() && attempt(s->first))
            retire(s);
        if (s->first && s->first->delay)
            s->first->delay--;
    }
}

/* A GPU also moves while nobody polls it, and a peer's NCCL call may depend on that. */
static void *run_unattended(void *unused)
{
    for (uint64_t seen = 0;;) {
        usleep(UNATTENDED_MICROSECONDS);
        sim_lock();
        for (int i = ticks == seen ? UNATTENDED_TICKS : 0; i > 0; i--)
            tick();
        seen = ticks;
        bool idle = !unfinished;
        while (sem_trywait(&has_work) == 0)
            continue;
        sim_unlock(NULL);
        if (idle)
            sem_wait(&has_work);
    }
    return unused;
}

static bool passed(mark awaited)
{
    return !awaited.stream || awaited.stream->finished >= awaited.count;
}

cudaError_t sim_poll(mark awaited)
{
    tick();
    SIM_TRY(sim_crashed());
    return passed(awaited) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t sim_await(mark awaited)
{
    cudaError_t state;
    for (int polls = 1; (state = sim_poll(awaited)) == cudaErrorNotReady; polls++) {
        if (polls % 16 == 0) {
            sim_unlock(NULL);
            sched_yield();
            sim_lock();
        }
    }
    return state;
}

void sim_drain(void)
{
    for (cudaStream_t s = streams; s; s = s->next)
        if (s->first)
            sim_await((mark){s, s->queued});
}

void sim_discard_work(void)
{
    for (cudaStream_t s = streams; s; s = s->next)
        while (s->first)
            retire(s);
}

/* ---- Queueing ------------------------------------------------------------------------------ */

static cudaStream_t create(stream_kind kind)
{
    pthread_t thread;
    if (!streams &&
        (sem_init(&has_work, 0, 0) || pthread_create(&thread, NULL, run_unattended, NULL)))
        sim_die("cannot start the GPU's thread");
    cudaStream_t made = sim_zeroed(sizeof *made);
    *made = (struct CUstream_st){.device = sim_device(), .kind = kind, .next = streams};
    return streams = made;
}

cudaStream_t sim_stream(cudaStream_t handle)
{
    for (cudaStream_t s = streams; s; s = s->next)
        if (handle ? s == handle && !s->destroyed : s->kind == DEFAULT && s->device == sim_device())
            return s;
    if (handle)
        sim_die("%p is not a live stream", (void *)handle);
    return create(DEFAULT);
}

int sim_stream_device(cudaStream_t stream)
{
    return stream->device;
}

static void append(cudaStream_t stream, work *added)
{
    added->next = NULL;
    *(stream->first ? &stream->last->next : &stream->first) = added;
    stream->last = added;
    stream->queued++;
    if (!unfinished++)
        sem_post(&has_work);
}

typedef struct wait {
    work work;
    mark awaited;
} wait;

static bool run_wait(work *self)
{
    return passed(((wait *)self)->awaited);
}

void sim_queue_wait(cudaStream_t stream, mark awaited)
{
    wait *added = sim_zeroed(sizeof *added);
    *added = (wait){{.run = run_wait}, awaited};
    append(stream, &added->work);
}

mark sim_mark(cudaStream_t stream)
{
    /* The default stream and the blocking streams of a GPU wait for each other. */
    for (cudaStream_t s = streams; s; s = s->next)
        if (s->first && s->device == stream->device && s->kind != stream->kind &&
            s->kind != NON_BLOCKING && stream->kind != NON_BLOCKING)
            sim_queue_wait(stream, (mark){s, s->queued});
    return (mark){stream, stream->queued};
}

mark sim_queue(cudaStream_t stream, work *added)
{
    sim_mark(stream);
    /* Now and then one stream falls far behind the others. */
    added->delay = sim_random(sim_random(16) ? 4 : 32);
    append(stream, added);
    return (mark){stream, stream->queued};
}

/* ---- CUDA's functions ---------------------------------------------------------------------- */

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    SIM_CALL(__func__);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *made, unsigned flags, int priority)
{
    (void)priority;
    SIM_CALL(__func__);
    *made = create(flags & cudaStreamNonBlocking ? NON_BLOCKING : BLOCKING);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *made, unsigned flags)
{
    return cudaStreamCreateWithPriority(made, flags, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t handle)
{
    SIM_CALL(__func__);
    if (!handle)
        return sim_error(cudaErrorInvalidResourceHandle);
    sim_stream(handle)->destroyed = true;
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t handle)
{
    SIM_CALL(__func__);
    cudaStream_t stream = sim_stream(handle);
    if (sim_drops(__func__))
        return cudaSuccess;
    return sim_poll(stream->first ? (mark){stream, stream->queued} : sim_mark(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle)
{
    SIM_CALL(__func__);
    return sim_await(sim_mark(sim_stream(handle)));
}
