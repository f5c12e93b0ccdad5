#include "src/device/threads.h"

#include "src/base/clock.h"
#include "src/base/float_mode.h"
#include "src/base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BACKLOG = 4 }; /* the most jobs that one step of a channel queues */

/* In seconds. Waking a thread takes as long as a job, so it stays awake between those of a call. */
#define STAY_AWAKE 500e-6

typedef struct offloaded_job {
    any_kernel *const *builds;
    union {
        chained_job chained;
        packing_job packing;
    } job;
} offloaded_job;

typedef struct backlog {
    offloaded_job jobs[BACKLOG];
    unsigned added;   /* changed only by the thread that uses the executor */
    atomic_uint done; /* publishes a job's stores */
} backlog;

typedef struct threads {
    executor alone; /* as it was without them */
    pthread_mutex_t lock;
    pthread_cond_t news;
    backlog queues[QUEUES];
    int line[QUEUES]; /* a ring of the queues that wait for a thread */
    int front;
    atomic_int waiting;
    bool ending;
    int wanted, started;
    pthread_t ids[];
} threads;

/* ---- The other threads. Each of these holds the lock, except while it spins or works. ------- */

static bool await_work(threads *t)
{
    pthread_mutex_unlock(&t->lock);
    for (double end = seconds_now() + STAY_AWAKE; t->waiting == 0 && seconds_now() < end;)
        sched_yield();
    pthread_mutex_lock(&t->lock);
    while (t->waiting == 0 && !t->ending)
        pthread_cond_wait(&t->news, &t->lock);
    return t->waiting > 0;
}

static void work_off(threads *t, backlog *b)
{
    for (; b->done != b->added; b->done++) {
        const offloaded_job *next = &b->jobs[b->done % BACKLOG];
        pthread_mutex_unlock(&t->lock);
        kernel_run_on_host(next->builds, t->alone.lanes, &next->job);
        pthread_mutex_lock(&t->lock);
    }
}

static void *serve(void *argument)
{
    threads *t = argument;
    float_mode_enter();
    pthread_mutex_lock(&t->lock);
    while (t->waiting > 0 || await_work(t)) {
        int queue = t->line[t->front];
        t->front = (t->front + 1) % QUEUES;
        t->waiting--;
        work_off(t, &t->queues[queue]);
    }
    pthread_mutex_unlock(&t->lock);
    return NULL;
}

/* ---- The executor---------------------------------------------------------------------------- */

static threads *threads_of(const executor *e)
{
    return e->state;
}

static bool is_idle(const executor *e, int queue)
{
    const backlog *b = &threads_of(e)->queues[queue];
    return b->done == b->added;
}

static void settle(const executor *e, int queue)
{
    while (!is_idle(e, queue))
        sched_yield();
}

static void run(const executor *e, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    settle(e, queue);
    threads_of(e)->alone.run(e, queue, builds, job);
}

static void copy(const executor *e, int queue, void *to, const void *from, size_t bytes)
{
    settle(e, queue);
    threads_of(e)->alone.copy(e, queue, to, from, bytes);
}

static void start_threads(threads *t)
{
    while (t->started < t->wanted && thread_start(&t->ids[t->started], serve, t) == 0)
        t->started++;
    t->wanted = t->started;
}

static void offload(const executor *e, int queue, any_kernel *const builds[LANE_SETS],
                    const void *job, size_t size)
{
    threads *t = e->state;
    backlog *b = &t->queues[queue];
    start_threads(t);
    if (is_idle(e, queue) ? t->waiting >= t->started : b->added - b->done == BACKLOG) {
        run(e, queue, builds, job);
        return;
    }
    offloaded_job *slot = &b->jobs[b->added % BACKLOG];
    slot->builds = builds;
    memcpy(&slot->job, job, size);

    pthread_mutex_lock(&t->lock);
    if (b->done == b->added++)
        t->line[(t->front + t->waiting++) % QUEUES] = queue;
    pthread_mutex_unlock(&t->lock);
    pthread_cond_signal(&t->news);
}

void threads_attach(executor *e, int count)
{
    threads *t = count > 1 ? calloc(1, sizeof *t + (size_t)count * sizeof *t->ids) : NULL;
    if (!t)
        return;
    t->alone = *e;
    t->wanted = count - 1;
    pthread_mutex_init(&t->lock, NULL);
    pthread_cond_init(&t->news, NULL);
    e->state = t;
    e->run = run;
    e->copy = copy;
    e->is_idle = is_idle;
    e->offload = offload;
}

void threads_detach(executor *e)
{
    threads *t = e->state;
    if (!t)
        return;
    pthread_mutex_lock(&t->lock);
    t->ending = true;
    pthread_mutex_unlock(&t->lock);
    pthread_cond_broadcast(&t->news);
    for (int i = 0; i < t->started; i++)
        pthread_join(t->ids[i], NULL);
    pthread_cond_destroy(&t->news);
    pthread_mutex_destroy(&t->lock);
    *e = t->alone;
    free(t);
}
