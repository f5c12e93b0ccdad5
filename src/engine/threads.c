#include "src/engine/threads.h"

#include "src/base/clock.h"
#include "src/base/float_mode.h"
#include "src/base/thread.h"
#include "src/engine/batch.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BACKLOG = 4 }; /* the most jobs that one step of a channel queues */

/* In seconds. Waking a thread takes as long as a job, so it stays awake between those of a call. */
#define WAKEFUL 500e-6

typedef struct offered_job {
    any_kernel *const *builds;
    union {
        chained_job chained;
        packing_job packing;
    } job;
} offered_job;

typedef struct backlog {
    offered_job jobs[BACKLOG];
    unsigned added;   /* changed only by the thread that drives the space */
    atomic_uint done; /* publishes a job's stores */
} backlog;

typedef struct threads {
    space alone; /* as it was without them */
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
    for (double end = seconds_now() + WAKEFUL; t->waiting == 0 && seconds_now() < end;)
        sched_yield();
    pthread_mutex_lock(&t->lock);
    while (t->waiting == 0 && !t->ending)
        pthread_cond_wait(&t->news, &t->lock);
    return t->waiting > 0;
}

static void work_off(threads *t, backlog *b)
{
    for (; b->done != b->added; b->done++) {
        const offered_job *next = &b->jobs[b->done % BACKLOG];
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

/* ---- The space ----------------------------------------------------------------------------- */

static bool idle(space *s, int queue)
{
    const backlog *b = &s->threads->queues[queue];
    return b->done == b->added;
}

static void settle(space *s, int queue)
{
    while (!idle(s, queue))
        sched_yield();
}

static void run(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job)
{
    settle(s, queue);
    s->threads->alone.run(s, queue, builds, job);
}

static void copy(space *s, int queue, void *to, const void *from, size_t bytes)
{
    settle(s, queue);
    s->threads->alone.copy(s, queue, to, from, bytes);
}

static void start_threads(threads *t)
{
    while (t->started < t->wanted && thread_start(&t->ids[t->started], serve, t) == 0)
        t->started++;
    t->wanted = t->started;
}

static void offer(space *s, int queue, any_kernel *const builds[LANE_SETS], const void *job,
                  size_t size)
{
    threads *t = s->threads;
    backlog *b = &t->queues[queue];
    start_threads(t);
    if (idle(s, queue) ? t->waiting >= t->started : b->added - b->done == BACKLOG) {
        run(s, queue, builds, job);
        return;
    }
    offered_job *slot = &b->jobs[b->added % BACKLOG];
    slot->builds = builds;
    memcpy(&slot->job, job, size);

    pthread_mutex_lock(&t->lock);
    if (b->done == b->added++)
        t->line[(t->front + t->waiting++) % QUEUES] = queue;
    pthread_mutex_unlock(&t->lock);
    pthread_cond_signal(&t->news);
}

void threads_attach(space *s, int count)
{
    threads *t = count > 1 ? calloc(1, sizeof *t + (size_t)count * sizeof *t->ids) : NULL;
    if (!t)
        return;
    t->alone = *s;
    t->wanted = count - 1;
    pthread_mutex_init(&t->lock, NULL);
    pthread_cond_init(&t->news, NULL);
    s->threads = t;
    s->run = run;
    s->copy = copy;
    s->idle = idle;
    s->offer = offer;
}

void threads_detach(space *s)
{
    threads *t = s->threads;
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
    *s = t->alone;
    free(t);
}
