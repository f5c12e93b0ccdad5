#include "src/dropin/call_stats.h"

#include "src/config/values.h"
#include "src/dropin/inherit.h"
#include "src/dropin/report_file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNDECIDED, DISABLED, ENABLED };

static atomic_int state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all below, and changes of state */
static report totals;
static FILE *destination;
static pid_t owner;

static void finish(void)
{
    if (getpid() != owner)
        return; /* a child that the program forked */
    pthread_mutex_lock(&lock);
    report_file_finish(destination, &totals);
    pthread_mutex_unlock(&lock);
}

/* The file is opened now: a bad name is better known early, and the program may change folder. */
static bool start(const settings *s)
{
    if (!(s->report || s->observe.count || s->audit) || !world_is_running())
        return false;
    PMPI_Comm_rank(MPI_COMM_WORLD, &totals.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &totals.size);
    totals.observing = s->observe.count > 0;
    totals.audit = s->audit;
    totals.began = seconds_now();
    owner = getpid();
    destination = report_file_open(s->report, totals.rank, job_was_spawned());
    return destination && atexit(finish) == 0;
}

void call_stats_configure(const settings *agreed)
{
    pthread_mutex_lock(&lock);
    if (state != ENABLED)
        state = start(agreed) ? ENABLED : DISABLED;
    pthread_mutex_unlock(&lock);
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

double call_stats_start(void)
{
    if (state == UNDECIDED)
        configure_from_environment();
    return state == ENABLED ? seconds_now() : 0;
}

static void name_type(MPI_Datatype datatype, char name[MPI_MAX_OBJECT_NAME])
{
    int length = 0;
    if (PMPI_Type_get_name(datatype, name, &length) != MPI_SUCCESS || length == 0)
        snprintf(name, MPI_MAX_OBJECT_NAME, "derived");
}

void call_stats_add_mpi(double began, const char *why, MPI_Count count, MPI_Datatype datatype)
{
    double seconds = seconds_now() - began;
    char type[MPI_MAX_OBJECT_NAME], how[ROUTE_TEXT];
    MPI_Count size = 0;
    PMPI_Type_size_x(datatype, &size);
    name_type(datatype, type);
    snprintf(how, sizeof how, "MPI: %s", why);
    pthread_mutex_lock(&lock);
    report_add_call(&totals, type, how, (uint64_t)(count * size), seconds);
    pthread_mutex_unlock(&lock);
}

/* What this rank would send, in the slices that it leads, if a ring ran the call exactly. */
static uint64_t exact_wire_bytes(const pipeline *team, uint64_t bytes)
{
    uint64_t led = 0;
    for (int slice = 0; slice < team->slices; slice++)
        led += pipeline_leads(team, slice) ? bytes / (uint64_t)team->slices : 0;
    return 2 * (led - led / (uint64_t)team->layout->nodes);
}

static void name_route(const communicator *c, const outcome *run, char how[ROUTE_TEXT])
{
    if (comm_settings(c)->observe.count)
        snprintf(how, ROUTE_TEXT, "MPI: observing");
    else if (run->bypassed)
        snprintf(how, ROUTE_TEXT, "Halved: exact (%s)", run->bypassed);
    else
        snprintf(how, ROUTE_TEXT, "Halved: %s", *run->codec ? run->codec : "exact");
}

void call_stats_add_halved(const communicator *c, const sum_call *sum, const call_record *record)
{
    char type[MPI_MAX_OBJECT_NAME], how[ROUTE_TEXT];
    uint64_t bytes = sum_bytes(sum);
    name_type(sum->mpi_type, type);
    name_route(c, &record->delivered, how);

    pthread_mutex_lock(&lock);
    report_add_call(&totals, type, how, bytes, record->delivered.seconds);
    totals.accelerated += comm_settings(c)->observe.count == 0;
    if (*record->delivered.codec) {
        totals.coded.calls++;
        totals.coded.bytes += bytes;
        totals.coded.wire_bytes += record->delivered.wire_bytes;
        totals.coded.exact_wire_bytes += exact_wire_bytes(comm_services(c)->pipeline, bytes);
    }
    for (int i = 0; i < record->count; i++)
        report_add_comparison(&totals, &record->compared[i], bytes);
    if (record->skipped) {
        totals.skipped++;
        totals.why_skipped = record->skipped;
    }
    pthread_mutex_unlock(&lock);
}
