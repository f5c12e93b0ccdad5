/* The thread that advances asynchronous calls while the program computes. */
#include "src/base/float_mode.h"
#include "src/base/pause.h"
#include "src/base/thread.h"
#include "src/comm/internal.h"
#include "src/net/library.h"
#include "src/topo/hardware.h"

#include <math.h>
#include <sys/prctl.h>

/* In seconds. */
#define SHORTEST_NAP 30e-6
#define STANDBY_NAP 300e-6
enum { BURST_NAPS = 20 };

/* No thread may be inside MPI once MPI_Finalize is under way, whether Halved has shut down or not.
 */
static atomic_bool mpi_is_ending;
static atomic_int threads_in_mpi;

/* Callbacks that MPI_Finalize runs after this one may still wait for calls. They then make progress
 * themselves, as if there were no thread. */
static void keep_threads_out(void)
{
    mpi_is_ending = true;
    while (threads_in_mpi > 0)
        nap(SHORTEST_NAP);
}

static void watch_for_finalize(void)
{
    net_at_finalize(keep_threads_out);
}

static bool is_needed(const runtime *rt)
{
    return rt->unfinished > 0 && rt->waiters == 0 && !mpi_is_ending;
}

/* False once it is time to stop. */
static bool sleep_unless_needed(runtime *rt, double *idle_since)
{
    pthread_mutex_lock(&rt->submit_lock);
    rt->thread_sleeps = true;
    if (rt->thread_state == THREAD_RUNNING && !is_needed(rt)) {
        pthread_cond_wait(&rt->wake_thread, &rt->submit_lock);
        *idle_since = 0;
    }
    rt->thread_sleeps = false;
    bool goes_on = rt->thread_state == THREAD_RUNNING;
    pthread_mutex_unlock(&rt->submit_lock);
    return goes_on;
}

static void nap_until_submission(runtime *rt, double seconds)
{
    double whole = 0;
    double part = modf(seconds_now() + fmin(seconds, LONGEST_NAP), &whole);
    struct timespec until = {(time_t)whole, (long)(part * 1e9)};
    pthread_mutex_lock(&rt->submit_lock);
    if (!rt->has_submissions && is_needed(rt))
        pthread_cond_timedwait(&rt->wake_thread, &rt->submit_lock, &until);
    pthread_mutex_unlock(&rt->submit_lock);
}

/* Calls come in bursts, and the program may need this core to finish one. A burst that is taken
 * whole needs one cycle of negotiation, and can be fused. */
static void let_burst_end(const runtime *rt)
{
    int seen = 0;
    for (int naps = 0;
         naps < BURST_NAPS && rt->has_submissions && is_needed(rt) && rt->unfinished != seen;
         naps++) {
        seen = rt->unfinished;
        nap(SHORTEST_NAP);
    }
}

/* MPI cannot wake a thread, so this one polls while calls are in flight. It sleeps between polls
 * where a waiter would yield, since the program is computing, perhaps on the same core. */
static void *make_progress(void *argument)
{
    runtime *rt = argument;
    prctl(PR_SET_NAME, "hvd progress");
    prctl(PR_SET_TIMERSLACK, 10000L);
    float_mode_enter();
    for (double idle_since = 0; sleep_unless_needed(rt, &idle_since);) {
        let_burst_end(rt);
        /* A waiter has taken the call, and mostly makes and takes another at once. A short nap is
         * cheaper than being woken for each. */
        if (!is_needed(rt)) {
            nap(STANDBY_NAP);
            continue;
        }
        pthread_mutex_lock(&rt->progress_lock);
        threads_in_mpi++;
        bool moved = !mpi_is_ending && runtime_advance(rt);
        threads_in_mpi--;
        pthread_mutex_unlock(&rt->progress_lock);
        if (moved || !idle_since)
            idle_since = moved ? 0 : seconds_now();
        else
            nap_until_submission(rt, SHORTEST_NAP + (seconds_now() - idle_since) / 4);
    }
    return NULL;
}

void progress_thread_start_once(runtime *rt)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (rt->thread_state != THREAD_NONE || !rt->mpi_thread_safe)
        return;
    pthread_once(&once, watch_for_finalize);
    if (thread_start(&rt->thread, make_progress, rt) != 0)
        return;
    rt->thread_state = THREAD_RUNNING;
    /* This scans the machine anew, because the communicator's scan needs the progress lock. */
    const hardware *known = rt->communicators->topology.hardware;
    hardware machine = {.rank = known->rank, .ranks = known->ranks, .cpus = known->cpus};
    cpu_mask cpus = hardware_helper_cpus(&machine);
    hardware_forget(&machine);
    pthread_setaffinity_np(rt->thread, sizeof cpus.bits, cpus.bits);
}

bool progress_thread_is_running(const runtime *rt)
{
    return rt->thread_state == THREAD_RUNNING && !mpi_is_ending;
}

void progress_thread_wake_if_needed(runtime *rt)
{
    if (!rt->thread_sleeps || !is_needed(rt))
        return;
    pthread_mutex_lock(&rt->submit_lock);
    pthread_cond_signal(&rt->wake_thread);
    pthread_mutex_unlock(&rt->submit_lock);
}

void progress_thread_stop(runtime *rt)
{
    pthread_mutex_lock(&rt->submit_lock);
    bool running = rt->thread_state == THREAD_RUNNING;
    rt->thread_state = THREAD_STOPPING;
    pthread_cond_signal(&rt->wake_thread);
    pthread_mutex_unlock(&rt->submit_lock);
    if (running)
        pthread_join(rt->thread, NULL);
}
