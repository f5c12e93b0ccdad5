#include "src/dropin/call_stats.h"

#include "src/base/thread.h"
#include "src/config/values.h"
#include "src/dropin/choose.h"
#include "src/dropin/inherit.h"
#include "src/dropin/phrase.h"
#include "src/dropin/report_file.h"
#include "src/dropin/report_job.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNDECIDED, DISABLED, ENABLED };

static atomic_int state;
static atomic_bool timing_all;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all below, and changes of state */
static report totals;
static report_file destination;
static communicator *job;
static double started, ended;
static pid_t owner;

/* ---- Beginning and ending ------------------------------------------------------------------ */

static void write_report(report *r)
{
    pthread_mutex_lock(&lock);
    report_file_finish(&destination, r);
    pthread_mutex_unlock(&lock);
}

static void at_exit(void)
{
    if (getpid() != owner)
        return; /* a child that the program forked */
    totals.seconds = (ended ? ended : seconds_now()) - started;
    write_report(&totals);
}

/* MPI_Finalize begins with this, but for the program's own callbacks. */
static int at_finalize(MPI_Comm self, int unused_key, void *value, void *unused)
{
    static report all;
    (void)self, (void)unused_key, (void)value, (void)unused;
    timing_all = false;
    ended = seconds_now();
    totals.seconds = ended - started;
    if (job && report_learn_link(job, &totals) && !destination.per_rank &&
        report_add_up(job, &totals, &all))
        write_report(&all);
    return MPI_SUCCESS;
}

static bool wanted_by(const settings *s)
{
    return s->report || s->observe.count || s->audit;
}

/* The file is opened now: a bad name is better known early, and the program may change folder. */
static bool start(const settings *s)
{
    if (!wanted_by(s) || !world_is_running())
        return false;
    report_open(&totals, s);
    started = seconds_now();
    owner = getpid();
    destination = report_file_open(s->report, totals.rank, job_was_spawned());
    return atexit(at_exit) == 0;
}

void call_stats_configure(const settings *agreed)
{
    pthread_mutex_lock(&lock);
    if (state != ENABLED)
        state = start(agreed) ? ENABLED : DISABLED;
    pthread_mutex_unlock(&lock);
}

void call_stats_cover_job(communicator *world)
{
    if (state != ENABLED)
        return;
    job = world;
    started = seconds_now();
    timing_all = totals.sees_all_calls = call_at_end_of(MPI_COMM_SELF, at_finalize);
}

/* A bad value is ignored here, since it is reported when the ranks agree on the settings. */
__attribute__((cold, noinline)) static void configure_from_environment(void)
{
    settings own;
    if (settings_read(0, &own) != HVD_OK)
        settings_free(&own);
    call_stats_configure(&own);
    settings_free(&own);
}

/* ---- All calls ----------------------------------------------------------------------------- */

static _Thread_local struct {
    bool in_call;
    double comparing_seconds;
} thread;

double call_stats_enter(void)
{
    if (!timing_all || thread.in_call || thread_is_halveds())
        return 0;
    thread.in_call = true;
    thread.comparing_seconds = 0;
    return seconds_now();
}

void call_stats_leave(const char *name, double began)
{
    double seconds = seconds_now() - began - thread.comparing_seconds;
    thread.in_call = false;
    pthread_mutex_lock(&lock);
    report_add_function(&totals, name, 1, seconds);
    pthread_mutex_unlock(&lock);
}

/* ---- Collectives --------------------------------------------------------------------------- */

double call_stats_start(void)
{
    if (state == UNDECIDED)
        configure_from_environment();
    return state == ENABLED ? seconds_now() : 0;
}

static call_row describe(const mpi_call *m)
{
    call_row like = {.is = {m->is.kind, m->is.form, false},
                     .size_class = 64 - __builtin_clzll(m->bytes | (LEAST_CODABLE - 1)),
                     .type = "-"};
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    /* A call without data need not have a type. */
    if (m->bytes || m->floats) {
        bool has_name =
            PMPI_Type_get_name(m->recv.type, name, &length) == MPI_SUCCESS && length > 0;
        snprintf(like.type, sizeof like.type, "%.*s", TYPE_NAME - 1, has_name ? name : "derived");
    }
    like.is_double = m->floats && m->type == HVD_FLOAT64;
    return like;
}

int call_stats_row(const mpi_call *m, reason why)
{
    call_row like = describe(m);
    like.codable = why.codable;
    snprintf(like.how, sizeof like.how, why.under ? "MPI: %s (under %.16s)" : "MPI: %s", why.text,
             why.under ? in_bytes((double)why.under).text : "");
    pthread_mutex_lock(&lock);
    int row = report_row_like(&totals, &like);
    pthread_mutex_unlock(&lock);
    return row;
}

void call_stats_add_to_row(int row, bool is_call, size_t bytes, double seconds)
{
    pthread_mutex_lock(&lock);
    report_add_to_row(&totals, row, is_call, is_call ? bytes : 0, seconds);
    pthread_mutex_unlock(&lock);
}

int call_stats_larger_row(int a, int b)
{
    pthread_mutex_lock(&lock);
    int larger = totals.by_call[a].size_class >= totals.by_call[b].size_class ? a : b;
    pthread_mutex_unlock(&lock);
    return larger;
}

int call_stats_add_mpi(double began, const mpi_call *m, reason why)
{
    int row = call_stats_row(m, why);
    call_stats_add_to_row(row, true, m->bytes, seconds_now() - began);
    return row;
}

/* What this rank would send if the call were exact: by a ring, in the slices that it leads, unless
 * it is an alltoall. */
static uint64_t exact_wire_bytes(const services *s, const mpi_call *m)
{
    const pipeline *team = s->pipeline;
    if (group_of(m->is.kind) == ALLTOALLS)
        return m->bytes - m->bytes / (uint64_t)s->layout->size;
    uint64_t led = 0, phases = m->is.kind == KIND_ALLREDUCE ? 2 : 1;
    for (int slice = 0; slice < team->slices; slice++)
        led += pipeline_leads(team, slice) ? m->bytes / (uint64_t)team->slices : 0;
    return phases * (led - led / (uint64_t)team->layout->nodes);
}

static call_row describe_taken(const attachment *a, const mpi_call *m, const outcome *run)
{
    call_row like = describe(m);
    like.accelerated = a->settings.observe.count == 0;
    like.coded = *run->codec;
    like.codable = !why_never_coded(a) && m->bytes >= LEAST_CODABLE;
    if (!like.accelerated)
        snprintf(like.how, sizeof like.how, "MPI: observing");
    else if (run->bypassed)
        snprintf(like.how, sizeof like.how, "Halved: exact (%s)", run->bypassed);
    else
        snprintf(like.how, sizeof like.how, "Halved: %s", like.coded ? run->codec : "exact");
    return like;
}

void call_stats_add_halved(double began, const attachment *a, const mpi_call *m,
                           const call_record *record)
{
    double seconds = seconds_now() - began - record->comparing_seconds;
    call_row like = describe_taken(a, m, &record->delivered);
    thread.comparing_seconds += record->comparing_seconds;

    pthread_mutex_lock(&lock);
    report_add_to_row(&totals, report_row_like(&totals, &like), 1, m->bytes, seconds);
    totals.comparing_seconds += thread_is_halveds() ? 0 : record->comparing_seconds;
    if (like.coded) {
        totals.coded.calls++;
        totals.coded.bytes += m->bytes;
        totals.coded.wire_bytes += record->delivered.wire_bytes;
        totals.coded.exact_wire_bytes += exact_wire_bytes(comm_services(a->halved), m);
    }
    for (int i = 0; i < record->count; i++)
        report_add_comparison(&totals, &record->compared[i], group_of(m->is.kind), m->bytes);
    if (record->skipped) {
        totals.skipped++;
        snprintf(totals.why_skipped, sizeof totals.why_skipped, "%s", record->skipped);
    }
    pthread_mutex_unlock(&lock);
}
