#include "src/net/watchdog.h"

#include "src/base/clock.h"
#include "src/base/float_mode.h"
#include "src/base/pause.h"
#include "src/base/thread.h"
#include "src/net/library.h"

#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* In seconds. */
#define MIN_WARNING_FOR_WORK 1.0
#define MIN_TIMEOUT_FOR_WORK 10.0

enum { TICK_NANOSECONDS = 10 * 1000 * 1000, NANOSECONDS = 1000 * 1000 * 1000 };

time_limits time_limits_for_work(time_limits stated)
{
    return (time_limits){stated.warning > 0 ? fmax(stated.warning, MIN_WARNING_FOR_WORK) : 0,
                         stated.timeout > 0 ? fmax(stated.timeout, MIN_TIMEOUT_FOR_WORK) : 0};
}

watchdog watchdog_start(const char *what, time_limits limits)
{
    return (watchdog){.what = what, .limits = limits, .began = seconds_now()};
}

static hvd_status check(watchdog *w)
{
    double waited = seconds_now() - w->began;
    if (!w->warned && w->limits.warning > 0 && waited >= w->limits.warning) {
        w->warned = true;
        warning("after %.1f s, %s", waited, w->what);
    }
    if (w->limits.timeout > 0 && waited >= w->limits.timeout)
        return FAIL(HVD_ERR_TIMEOUT, "timed out: after %.1f s, %s", waited, w->what);
    return HVD_OK;
}

hvd_status watchdog_pause(watchdog *w)
{
    pause_a_moment(seconds_now() - w->began, false, false);
    return check(w);
}

hvd_status watchdog_wait(watchdog *w, net_request *request)
{
    for (;;) {
        TRY(net_test(request));
        if (!request->active)
            return HVD_OK;
        TRY(watchdog_pause(w));
    }
}

/* ---- Work that blocks ---------------------------------------------------------------------- */

typedef struct task {
    hvd_status (*work)(void *state);
    watchdog *watchdog;
    sem_t ended;
    saved_error result;
    max_align_t state[];
} task;

static hvd_status keep_time(task *t, void (*meanwhile)(void))
{
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += TICK_NANOSECONDS;
        until.tv_sec += until.tv_nsec / NANOSECONDS;
        until.tv_nsec %= NANOSECONDS;
        if (sem_timedwait(&t->ended, &until) == 0)
            return HVD_OK;
        TRY(check(t->watchdog));
        if (meanwhile)
            meanwhile();
    }
}

static void *end_process_at_timeout(void *argument)
{
    float_mode_enter();
    if (keep_time(argument, NULL) == HVD_OK)
        return NULL;
    warning("%s; MPI cannot be interrupted here, so this process ends", hvd_last_error());
    _exit(EXIT_FAILURE);
}

hvd_status watchdog_guard(watchdog *w, hvd_status (*work)(void *state), void *state)
{
    task t = {.watchdog = w};
    pthread_t keeper;
    sem_init(&t.ended, 0, 0);
    bool kept = thread_start(&keeper, end_process_at_timeout, &t) == 0;
    hvd_status status = work(state);
    sem_post(&t.ended);
    if (kept)
        pthread_join(keeper, NULL);
    sem_destroy(&t.ended);
    return status;
}

static void *perform(void *argument)
{
    task *t = argument;
    prctl(PR_SET_NAME, "hvd set-up");
    error_save(&t->result, t->work(t->state));
    sem_post(&t->ended);
    return NULL;
}

/* NULL if there is no memory or no thread for it. */
static task *start_task(pthread_t *thread, const task *wanted, const void *state, size_t bytes)
{
    task *t = malloc(sizeof *t + bytes);
    if (!t)
        return NULL;
    *t = *wanted;
    memcpy(t->state, state, bytes);
    sem_init(&t->ended, 0, 0);
    if (thread_start(thread, perform, t) == 0)
        return t;
    free(t);
    return NULL;
}

hvd_status watchdog_run(watchdog *w, hvd_status (*work)(void *state), void *state, size_t bytes)
{
    pthread_t thread;
    task *t = net_is_thread_safe()
                  ? start_task(&thread, &(task){.work = work, .watchdog = w}, state, bytes)
                  : NULL;
    if (!t)
        return watchdog_guard(w, work, state);
    hvd_status status = keep_time(t, w->meanwhile);
    if (status != HVD_OK) {
        pthread_detach(thread);
        return status; // NOLINT(clang-analyzer-unix.Malloc): the thread still uses the task
    }
    pthread_join(thread, NULL);
    memcpy(state, t->state, bytes);
    status = error_restore(&t->result);
    sem_destroy(&t->ended);
    free(t);
    return status;
}
