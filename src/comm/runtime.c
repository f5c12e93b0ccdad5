#include "src/base/float_mode.h"
#include "src/base/pause.h"
#include "src/base/thread.h"
#include "src/comm/comm.h"
#include "src/topo/hardware.h"

#include <math.h>
#include <stdlib.h>
#include <sys/prctl.h>

/* In seconds. */
#define THREADS_SHORTEST_NAP 30e-6
#define THREADS_STANDBY 300e-6
enum { BURST_NAPS = 20, SHORT_CALL = 1 << 18 /* elements */ };

void runtime_open(runtime *rt, communicator *first)
{
    *rt = (runtime){.driving = PTHREAD_MUTEX_INITIALIZER,
                    .communicators = first,
                    .submit_lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&rt->work, &steady);
    pthread_condattr_destroy(&steady);
    PMPI_Query_thread(&rt->thread_level);
}

hvd_status runtime_check_mpi(void)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    return finalized ? FAIL(HVD_ERR_STATE, "MPI has been finalized") : HVD_OK;
}

static _Thread_local bool in_allocator;

void *runtime_call_allocator(const hvd_room *room, size_t count)
{
    in_allocator = true;
    void *memory = room->allocate(count, room->argument);
    in_allocator = false;
    return memory;
}

hvd_status runtime_check_not_called_back(void)
{
    return in_allocator ? FAIL(HVD_ERR_STATE, "an hvd_room's allocator cannot make this call")
                        : HVD_OK;
}

/* ---- Driving ------------------------------------------------------------------------------- */

static bool take_mail(runtime *rt)
{
    if (!rt->has_mail)
        return false;
    pthread_mutex_lock(&rt->submit_lock);
    operation *op = rt->inbox;
    rt->inbox = NULL;
    rt->has_mail = false;
    pthread_mutex_unlock(&rt->submit_lock);
    for (operation *next = NULL; op; op = next) {
        next = op->next;
        coordinator_take(op->communicator, op);
    }
    return true;
}

static bool drive(runtime *rt)
{
    bool moved = take_mail(rt);
    for (communicator *c = rt->communicators; c; c = c->next)
        moved |= coordinator_progress(c);
    return moved;
}

/* ---- The progress thread ------------------------------------------------------------------- */

/* No thread may be inside MPI once MPI_Finalize is under way, shut down or not. */
static atomic_bool mpi_is_ending;
static atomic_int threads_in_mpi;

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes. Those that it deletes later may still
 * wait for calls, and then drive them as if there were no thread. */
static int keep_threads_out(MPI_Comm self, int key, void *value, void *unused)
{
    (void)self, (void)key, (void)value, (void)unused;
    mpi_is_ending = true;
    while (threads_in_mpi > 0)
        nap(THREADS_SHORTEST_NAP);
    return MPI_SUCCESS;
}

static void watch_for_finalize(void)
{
    int key = 0;
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, keep_threads_out, &key, NULL) != MPI_SUCCESS)
        return;
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

static bool is_needed(const runtime *rt)
{
    return rt->unfinished > 0 && rt->waiters == 0 && !mpi_is_ending;
}

/* False once it is time to stop. */
static bool await_work(runtime *rt, double *idle_since)
{
    pthread_mutex_lock(&rt->submit_lock);
    rt->dormant = true;
    while (rt->thread_state == THREAD_RUNNING && !is_needed(rt)) {
        pthread_cond_wait(&rt->work, &rt->submit_lock);
        *idle_since = 0;
    }
    rt->dormant = false;
    bool goes_on = rt->thread_state == THREAD_RUNNING;
    pthread_mutex_unlock(&rt->submit_lock);
    return goes_on;
}

/* A new call cuts it short. */
static void nap_until_submission(runtime *rt, double seconds)
{
    double whole = 0;
    double part = modf(seconds_now() + fmin(seconds, LONGEST_NAP), &whole);
    struct timespec until = {(time_t)whole, (long)(part * 1e9)};
    pthread_mutex_lock(&rt->submit_lock);
    if (!rt->has_mail && is_needed(rt))
        pthread_cond_timedwait(&rt->work, &rt->submit_lock, &until);
    pthread_mutex_unlock(&rt->submit_lock);
}

/* Calls come in bursts, and the program may need this core to finish one. Taken whole, a burst
 * needs one cycle, and fills its rows. */
static void let_burst_end(const runtime *rt)
{
    int seen = 0;
    for (int naps = 0; naps < BURST_NAPS && rt->has_mail && is_needed(rt) && rt->unfinished != seen;
         naps++) {
        seen = rt->unfinished;
        nap(THREADS_SHORTEST_NAP);
    }
}

/* MPI cannot wake a thread, so while calls are in flight this one polls. It sleeps between looks
 * where a waiter would yield, since the program is computing, perhaps on the same core. */
static void *serve(void *argument)
{
    runtime *rt = argument;
    prctl(PR_SET_NAME, "hvd progress");
    prctl(PR_SET_TIMERSLACK, 10000L);
    float_mode_enter();
    for (double idle_since = 0; await_work(rt, &idle_since);) {
        let_burst_end(rt);
        /* A waiter mostly waits again at once, so one look is cheaper than being woken. */
        if (rt->waiters > 0)
            nap(THREADS_STANDBY);
        if (!is_needed(rt))
            continue;
        pthread_mutex_lock(&rt->driving);
        threads_in_mpi++;
        bool moved = !mpi_is_ending && drive(rt);
        threads_in_mpi--;
        pthread_mutex_unlock(&rt->driving);
        if (moved || !idle_since)
            idle_since = moved ? 0 : seconds_now();
        else
            nap_until_submission(rt, THREADS_SHORTEST_NAP + (seconds_now() - idle_since) / 4);
    }
    return NULL;
}

/* Where MPI allows none, or none can be had, calls advance in polls and waits. */
static void start_thread_once(runtime *rt)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (rt->thread_state != THREAD_NONE || rt->thread_level != MPI_THREAD_MULTIPLE)
        return;
    pthread_once(&once, watch_for_finalize);
    if (thread_start(&rt->thread, serve, rt) != 0)
        return;
    rt->thread_state = THREAD_RUNNING;
    /* A scan of its own, since the communicator's is the driving thread's. */
    const hardware *known = rt->communicators->topology.hardware;
    hardware machine = {.rank = known->rank, .ranks = known->ranks, .cpus = known->cpus};
    cpu_mask cpus = hardware_helper_cpus(&machine);
    hardware_forget(&machine);
    pthread_setaffinity_np(rt->thread, sizeof cpus.bits, cpus.bits);
}

void runtime_close(runtime *rt)
{
    pthread_mutex_lock(&rt->submit_lock);
    bool running = rt->thread_state == THREAD_RUNNING;
    rt->thread_state = THREAD_STOPPING;
    pthread_cond_signal(&rt->work);
    pthread_mutex_unlock(&rt->submit_lock);
    if (running)
        pthread_join(rt->thread, NULL);
    for (entry *e; (e = table_from(&rt->tickets, 0));) {
        table_remove(&rt->tickets, e);
        operation *op = HOLDER_OF(e, operation, ticket);
        if (op->grouped)
            operation_release(op);
        free(op);
    }
}

bool runtime_has_grouped(runtime *rt, const communicator *c)
{
    bool found = false;
    pthread_mutex_lock(&rt->submit_lock);
    for (entry *e = table_from(&rt->tickets, 0); e && !found; e = table_next(&rt->tickets, e)) {
        const operation *op = HOLDER_OF(e, operation, ticket);
        found = op->grouped && op->communicator == c;
    }
    pthread_mutex_unlock(&rt->submit_lock);
    return found;
}

/* ---- Callers ------------------------------------------------------------------------------- */

static void stop_waiting(runtime *rt)
{
    rt->waiters--;
    if (!rt->dormant || !is_needed(rt))
        return;
    pthread_mutex_lock(&rt->submit_lock);
    pthread_cond_signal(&rt->work);
    pthread_mutex_unlock(&rt->submit_lock);
}

void runtime_enter(runtime *rt)
{
    rt->waiters++;
    pthread_mutex_lock(&rt->driving);
    take_mail(rt);
}

void runtime_leave(runtime *rt)
{
    pthread_mutex_unlock(&rt->driving);
    stop_waiting(rt);
}

void runtime_post(runtime *rt, operation *first)
{
    pthread_mutex_lock(&rt->submit_lock);
    *(rt->inbox ? &rt->last_in->next : &rt->inbox) = first;
    for (operation *op = first; op; op = op->next) {
        op->grouped = false;
        rt->last_in = op;
        rt->unfinished++;
    }
    rt->has_mail = true;
    start_thread_once(rt);
    pthread_mutex_unlock(&rt->submit_lock);
    pthread_cond_signal(&rt->work);
}

static bool is_finished(operation *op)
{
    return atomic_load_explicit(&op->finished, memory_order_acquire);
}

static bool has_passed(double limit, double waited)
{
    return limit > 0 && waited >= limit;
}

/* For a thread that may not call MPI. It leaves the lock to the main thread until a limit is near.
 */
static void mind_main_thread(runtime *rt, operation *op)
{
    const settings *s = &rt->communicators->settings;
    double now = seconds_now(), waited = now - op->submitted;
    if ((!has_passed(s->stall_warning, waited) && !has_passed(s->timeout, waited)) ||
        pthread_mutex_trylock(&rt->driving) != 0)
        return;
    take_mail(rt);
    if (!is_finished(op))
        stall_mind_undriven(op, now);
    pthread_mutex_unlock(&rt->driving);
}

/* Once the operation is finished, another thread may remove its process set. */
static void drive_until(runtime *rt, operation *op, double deadline, bool may_drive)
{
    double idle_since = 0;
    double idle_until = 0;
    while (!is_finished(op)) {
        bool moved = false;
        if (may_drive && pthread_mutex_trylock(&rt->driving) == 0) {
            moved = !is_finished(op) && drive(rt);
            if (moved)
                op->communicator->statistics.wait_seconds += idle_until - idle_since;
            pthread_mutex_unlock(&rt->driving);
        } else if (!may_drive) {
            mind_main_thread(rt, op);
        }
        if (deadline < INFINITY && seconds_now() >= deadline)
            return;
        if (moved) {
            idle_since = idle_until = 0;
        } else if (!is_finished(op)) {
            idle_since = idle_since ? idle_since : seconds_now();
            pause_a_moment(seconds_now() - idle_since, rt->communicators->topology.crowded,
                           op->request.count <= SHORT_CALL);
            idle_until = seconds_now();
        }
    }
}

hvd_status runtime_run(operation *op)
{
    runtime *rt = op->communicator->runtime;
    float_mode callers = float_mode_enter();
    op->blocking = true;
    rt->unfinished++;
    runtime_enter(rt);
    coordinator_take(op->communicator, op);
    pthread_mutex_unlock(&rt->driving);
    drive_until(rt, op, INFINITY, true);
    stop_waiting(rt);
    float_mode_leave(callers);
    return op->status == HVD_OK ? HVD_OK : FAIL(op->status, "%s", op->why);
}

static bool may_call_mpi(const runtime *rt)
{
    int is_main = 1;
    if (rt->thread_level < MPI_THREAD_SERIALIZED)
        PMPI_Is_thread_main(&is_main);
    return is_main;
}

static void fail_if_unfinished(runtime *rt, operation *op)
{
    runtime_enter(rt);
    if (!is_finished(op)) {
        latch_error(&op->communicator->failure, runtime_check_mpi());
        coordinator_fail_alone(op->communicator);
    }
    runtime_leave(rt);
}

bool runtime_wait(runtime *rt, operation *op, double seconds)
{
    if (is_finished(op))
        return true;
    pthread_mutex_lock(&rt->submit_lock);
    bool has_thread = rt->thread_state == THREAD_RUNNING && !mpi_is_ending;
    pthread_mutex_unlock(&rt->submit_lock);
    if (has_thread && seconds <= 0)
        return false;
    if (runtime_check_mpi() != HVD_OK) {
        fail_if_unfinished(rt, op);
        return true;
    }
    float_mode callers = float_mode_enter();
    rt->waiters++;
    drive_until(rt, op, seconds_now() + seconds, may_call_mpi(rt));
    stop_waiting(rt);
    float_mode_leave(callers);
    return is_finished(op);
}
