#include "src/dropin/ledger.h"

#include "src/config/values.h"
#include "src/dropin/inherit.h"
#include "src/dropin/report_file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNDECIDED, NOT_KEPT, KEPT };

static atomic_int state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all below, and changes of state */
static report account;
static FILE *destination;
static pid_t owner;

static void finish(void)
{
    if (getpid() != owner)
        return; /* a child that the program forked */
    pthread_mutex_lock(&lock);
    report_file_finish(destination, &account);
    pthread_mutex_unlock(&lock);
}

/* The file is opened now: a bad name is better known early, and the program may change folder. */
static bool start(const settings *s)
{
    if (!(s->report || s->observe.count || s->audit) || !world_is_running())
        return false;
    PMPI_Comm_rank(MPI_COMM_WORLD, &account.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &account.size);
    account.observing = s->observe.count > 0;
    account.audit = s->audit;
    account.began = seconds_now();
    owner = getpid();
    destination = report_file_open(s->report, account.rank, job_was_spawned());
    return destination && atexit(finish) == 0;
}

void ledger_adopt(const settings *agreed)
{
    pthread_mutex_lock(&lock);
    if (state != KEPT)
        state = start(agreed) ? KEPT : NOT_KEPT;
    pthread_mutex_unlock(&lock);
}

/* A bad value is left for the ranks' agreement to report. */
__attribute__((cold, noinline)) static void adopt_environment(void)
{
    settings own;
    if (settings_read(0, &own) != HVD_OK)
        settings_free(&own);
    ledger_adopt(&own);
    settings_free(&own);
}

double ledger_clock(void)
{
    if (state == UNDECIDED)
        adopt_environment();
    return state == KEPT ? seconds_now() : 0;
}

static void name_type(MPI_Datatype datatype, char name[MPI_MAX_OBJECT_NAME])
{
    int length = 0;
    if (PMPI_Type_get_name(datatype, name, &length) != MPI_SUCCESS || length == 0)
        snprintf(name, MPI_MAX_OBJECT_NAME, "derived");
}

void ledger_passed(double began, const char *why, MPI_Count count, MPI_Datatype datatype)
{
    double seconds = seconds_now() - began;
    char type[MPI_MAX_OBJECT_NAME], route[ROUTE_TEXT];
    MPI_Count size = 0;
    PMPI_Type_size_x(datatype, &size);
    name_type(datatype, type);
    snprintf(route, sizeof route, "MPI: %s", why);
    pthread_mutex_lock(&lock);
    report_add_call(&account, type, route, (uint64_t)(count * size), seconds);
    pthread_mutex_unlock(&lock);
}

/* What this rank would send, in the slices that it drives, if a ring ran the call exactly. */
static uint64_t exact_wire_bytes(const pipeline *team, uint64_t bytes)
{
    uint64_t driven = 0;
    for (int slice = 0; slice < team->slices; slice++)
        driven += pipeline_leads(team, slice) ? bytes / (uint64_t)team->slices : 0;
    return 2 * (driven - driven / (uint64_t)team->layout->nodes);
}

static void name_route(const communicator *c, const outcome *kept, char route[ROUTE_TEXT])
{
    if (c->settings.observe.count)
        snprintf(route, ROUTE_TEXT, "MPI: observing");
    else if (kept->bypassed)
        snprintf(route, ROUTE_TEXT, "Halved: exact (%s)", kept->bypassed);
    else
        snprintf(route, ROUTE_TEXT, "Halved: %s", *kept->codec ? kept->codec : "exact");
}

void ledger_enter(const communicator *c, const taken_call *taken, const examination *e)
{
    char type[MPI_MAX_OBJECT_NAME], route[ROUTE_TEXT];
    uint64_t bytes = taken_bytes(taken);
    name_type(taken->mpi_type, type);
    name_route(c, &e->kept, route);

    pthread_mutex_lock(&lock);
    report_add_call(&account, type, route, bytes, e->kept.seconds);
    account.accelerated += c->settings.observe.count == 0;
    if (*e->kept.codec) {
        account.coded.calls++;
        account.coded.bytes += bytes;
        account.coded.wire_bytes += e->kept.wire_bytes;
        account.coded.exact_wire_bytes += exact_wire_bytes(&c->engine.pipeline, bytes);
    }
    for (int i = 0; i < e->count; i++)
        report_add_comparison(&account, &e->compared[i], bytes);
    if (e->skipped) {
        account.skipped++;
        account.why_skipped = e->skipped;
    }
    pthread_mutex_unlock(&lock);
}
