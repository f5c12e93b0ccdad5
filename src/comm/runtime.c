#include "src/base/callback.h"
#include "src/base/float_mode.h"
#include "src/base/pause.h"
#include "src/comm/internal.h"
#include "src/net/library.h"

#include <math.h>
#include <stdlib.h>

enum { SHORT_CALL = 1 << 18 }; /* elements */

void runtime_open(runtime *rt, communicator *owner)
{
    static _Atomic uint64_t opened;
    *rt = (runtime){.serial = ++opened,
                    .mpi_thread_safe = net_is_thread_safe(),
                    .progress_lock = PTHREAD_MUTEX_INITIALIZER,
                    .submit_lock = PTHREAD_MUTEX_INITIALIZER,
                    .communicators = owner};
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&rt->wake_thread, &steady);
    pthread_condattr_destroy(&steady);
}

hvd_status runtime_check_mpi(void)
{
    return net_is_finalized() ? FAIL(HVD_ERR_STATE, "MPI has been finalized") : HVD_OK;
}

/* ---- Making progress ----------------------------------------------------------------------- */

static bool take_submissions(runtime *rt)
{
    if (!rt->has_submissions)
        return false;
    pthread_mutex_lock(&rt->submit_lock);
    task *t = rt->submitted;
    rt->submitted = NULL;
    rt->has_submissions = false;
    pthread_mutex_unlock(&rt->submit_lock);
    for (task *next = NULL; t; t = next) {
        next = t->next;
        progress_take(t->comm, t);
    }
    return true;
}

bool runtime_advance(runtime *rt)
{
    bool moved = take_submissions(rt);
    for (communicator *c = rt->communicators; c; c = c->next)
        moved |= progress_advance(c);
    return moved;
}

static void stop_waiting(runtime *rt)
{
    rt->waiters--;
    progress_thread_wake_if_needed(rt);
}

void runtime_enter(runtime *rt)
{
    rt->waiters++;
    pthread_mutex_lock(&rt->progress_lock);
    take_submissions(rt);
}

void runtime_leave(runtime *rt)
{
    pthread_mutex_unlock(&rt->progress_lock);
    stop_waiting(rt);
}

/* ---- Waiting ------------------------------------------------------------------------------- */

static bool has_passed(double limit, double waited)
{
    return limit > 0 && waited >= limit;
}

/* A thread that may not call MPI depends on the main thread. It leaves the lock to that one until
 * the stall warning or the timeout may be due. */
static void check_on_main_thread(runtime *rt, task *t)
{
    const settings *s = &rt->communicators->settings;
    double now = seconds_now(), waited = now - t->submitted;
    if ((!has_passed(s->stall_warning, waited) && !has_passed(s->timeout, waited)) ||
        pthread_mutex_trylock(&rt->progress_lock) != 0)
        return;
    take_submissions(rt);
    if (!task_is_finished(t))
        stall_check_main_thread(t, now);
    pthread_mutex_unlock(&rt->progress_lock);
}

/* The time for which no communicator needs a turn. */
static double slack_of(const runtime *rt)
{
    double least = INFINITY;
    for (const communicator *c = rt->communicators; c; c = c->next)
        if (progress_has_calls(c))
            least = fmin(least, engine_slack(&c->engine));
    return least < INFINITY ? least : 0;
}

/* Every wait for a call is this loop. Once the task is finished, another thread may remove its
 * process set, so its communicator is used only under the lock. */
static void wait_until(runtime *rt, task *t, double deadline, bool may_call_mpi)
{
    double idle_since = 0;
    double idle_until = 0;
    while (!task_is_finished(t)) {
        bool moved = false;
        double slack = 0;
        if (!may_call_mpi) {
            check_on_main_thread(rt, t);
        } else if (pthread_mutex_trylock(&rt->progress_lock) == 0) {
            moved = !task_is_finished(t) && runtime_advance(rt);
            if (moved)
                t->comm->statistics.wait_seconds += idle_until - idle_since;
            else
                slack = slack_of(rt);
            pthread_mutex_unlock(&rt->progress_lock);
        }
        if (deadline < INFINITY && seconds_now() >= deadline)
            return;
        if (moved) {
            idle_since = idle_until = 0;
        } else if (!task_is_finished(t)) {
            idle_since = idle_since ? idle_since : seconds_now();
            if (slack >= SHORTEST_SLACK)
                nap(slack);
            else
                pause_a_moment(seconds_now() - idle_since, rt->communicators->topology.crowded,
                               t->op.request.count <= SHORT_CALL);
            idle_until = seconds_now();
        }
    }
}

/* ---- Blocking calls ------------------------------------------------------------------------ */

/* For a thread that counts as a waiter and has the lock, both of which end here. */
static hvd_status take_and_wait(runtime *rt, task *t)
{
    t->op.blocking = true;
    progress_take(t->comm, t);
    /* This thread gives up the lock but still counts as waiting, so the progress thread sleeps. */
    pthread_mutex_unlock(&rt->progress_lock);
    wait_until(rt, t, INFINITY, true);
    stop_waiting(rt);
    return task_result(t);
}

hvd_status runtime_run_locked(communicator *c, const request *r)
{
    task t;
    task_open(&t, c, r, false);
    c->runtime->unfinished++;
    c->runtime->waiters++;
    return take_and_wait(c->runtime, &t);
}

static hvd_status run(communicator *c, const request *r, bool negotiates_only)
{
    hvd_status usable = runtime_check_mpi();
    if (latch_error(&usable, callback_check_outside())) {
        free(r->extra);
        return usable;
    }
    runtime *rt = c->runtime;
    task t;
    task_open(&t, c, r, negotiates_only);
    float_mode callers = float_mode_enter();
    rt->unfinished++;
    runtime_enter(rt);
    hvd_status status = take_and_wait(rt, &t);
    float_mode_leave(callers);
    return status;
}

hvd_status comm_run(communicator *c, const request *r)
{
    return run(c, r, false);
}

hvd_status comm_agree(communicator *c, const request *r)
{
    return run(c, r, true);
}

/* ---- Asynchronous calls -------------------------------------------------------------------- */

void runtime_submit(runtime *rt, task *first)
{
    pthread_mutex_lock(&rt->submit_lock);
    *(rt->submitted ? &rt->last_submitted->next : &rt->submitted) = first;
    for (task *t = first; t; t = t->next) {
        t->grouped = false;
        rt->last_submitted = t;
        rt->unfinished++;
    }
    rt->has_submissions = true;
    progress_thread_start_once(rt);
    pthread_mutex_unlock(&rt->submit_lock);
    pthread_cond_signal(&rt->wake_thread);
}

static void fail_for_want_of_mpi(runtime *rt, task *t)
{
    runtime_enter(rt);
    if (!task_is_finished(t)) {
        latch_error(&t->comm->failure.status, runtime_check_mpi());
        progress_fail_alone(t->comm);
    }
    runtime_leave(rt);
}

bool runtime_wait(runtime *rt, task *t, double seconds)
{
    if (task_is_finished(t))
        return true;
    pthread_mutex_lock(&rt->submit_lock);
    bool has_thread = progress_thread_is_running(rt);
    pthread_mutex_unlock(&rt->submit_lock);
    if (has_thread && seconds <= 0)
        return false;
    if (net_is_finalized()) {
        fail_for_want_of_mpi(rt, t);
        return true;
    }
    float_mode callers = float_mode_enter();
    rt->waiters++;
    wait_until(rt, t, seconds_now() + seconds, rt->mpi_thread_safe || net_allows_this_thread());
    stop_waiting(rt);
    float_mode_leave(callers);
    return task_is_finished(t);
}
