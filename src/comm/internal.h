/* What the files of this folder share. Nothing outside it includes this. */
#ifndef COMM_INTERNAL_H
#define COMM_INTERNAL_H

#include "src/comm/comm.h"
#include "src/comm/runtime.h"
#include "src/comm/task.h"
#include "src/config/time_limits.h"
#include "src/engine/engine.h"
#include "src/topo/topology.h"
#include "src/tuner/link_watch.h"

/* The checks that the decision's current call is going through. */
typedef struct admission {
    progress (*next)(communicator *c); /* the next one, or NULL once they have ended */
    task *task;                        /* NULL on a rank that has joined, until it has a stand-in */
    hvd_status status;                 /* of the checks */
    const void *reduced;               /* an eager call's data */
} admission;

/* The calls that have been taken in and have not finished. */
typedef struct calls {
    task *blocking;
    table asynchronous; /* by key */
    task *unready;      /* a list of those of them whose input a stream is still computing */
    uint64_t blocking_count;
    admission admission;
    call_list started; /* by the current cycle, and not yet given to the engine */

    /* Under the runtime's submit lock. */
    uint64_t unnamed_count; /* of the asynchronous calls without a name, which match by order */
    uint64_t joins;
    table failed_submissions; /* by key */
} calls;

/* What decides when a call has waited too long. */
typedef struct stall_clock {
    stall stall;
    double last_moved, next_check;
    double warned_of_main_thread; /* the start of the latest wait for it that gave a warning */
} stall_clock;

typedef struct link_changes {
    double began; /* the engine's present spell, or 0 if that is not being timed */
    spell spell;
    link_watch watch;
} link_changes;

/* A call that is kept prepared. */
typedef struct shortcut {
    uint64_t tuner_version; /* that has planned it; 0 if the place is empty */
    hvd_options options;    /* whose pointers must not be followed */
    char codec[32];
    operation op; /* last, as in a task */
} shortcut;

enum { SHORTCUTS = 8 };

typedef struct shortcuts {
    shortcut kept[SHORTCUTS];
    unsigned replaced;
} shortcuts;

struct communicator {
    runtime *runtime;   /* its own, or for a process set the default communicator's */
    communicator *next; /* of that runtime */
    hvd_process_set set;
    int *members;

    net_comm net;
    settings settings;
    topology topology;
    monitor monitor;
    exchange exchange;
    negotiator negotiator;
    tuner tuner;
    bool has_measured;
    link_changes link;
    transports transports;
    engine engine;
    names names;
    services services; /* points to those that operations use */

    calls calls;
    shortcuts shortcuts;
    stall_clock clock;
    hvd_statistics statistics;
    saved_error failure; /* the final one; its text is set by progress_fail */
    runtime own_runtime;
};

static inline bool has_failed(const communicator *c)
{
    return c->failure.status != HVD_OK;
}

/* Times for a watchdog over work that all ranks have agreed to do. */
static inline time_limits limits_for_work(const communicator *c)
{
    return time_limits_for_work(settings_time_limits(&c->settings));
}

/* ---- comm.c -------------------------------------------------------------------------------- */

/* As comm_open, for a process set of `parent`. Its runtime drives it once it is listed there. */
hvd_status comm_open_within(communicator *parent, net_comm ranks, const settings *agreed,
                            communicator **out);
/* As comm_open, on those of the ranks that are not servers. */
hvd_status comm_open_among_servers(net_comm ranks, communicator **out);
/* As comm_nearest_gpu, for a thread that has the progress lock. */
int nearest_gpu(communicator *c);
/* Brings the memory figures of the statistics up to date. */
void comm_count_memory(communicator *c);

/* ---- exclusive.c --------------------------------------------------------------------------- */

/* Collective and blocking. Measures the network, unless there is no need. */
hvd_status comm_measure(communicator *c);
/* Checks that every rank has come to shut down, and completes the calls that all have made. */
hvd_status comm_agree_to_close(communicator *c);

/* ---- runtime.c ----------------------------------------------------------------------------- */

/* As comm_run, for a thread that has the progress lock and the library's floating-point mode. It
 * releases the lock. */
hvd_status runtime_run_locked(communicator *c, const request *r);

/* ---- progress.c. All of these need the progress lock. -------------------------------------- */

static inline bool progress_has_calls(const communicator *c)
{
    return c->calls.blocking || c->calls.asynchronous.count > 0;
}

/* Prepares a task, and announces it to the other ranks. */
void progress_take(communicator *c, task *t);
/* Advances negotiation and the engine, and finishes tasks. Returns whether anything moved. */
bool progress_advance(communicator *c);
/* The asynchronous task with this key, or NULL. */
task *progress_find(const communicator *c, uint64_t key);
/* Aborts the communicator: it tells the other ranks, and fails every task with this thread's error
 * text. The failure must have been latched. */
void progress_fail(communicator *c);
/* The same without calling MPI, and so without telling anyone. */
void progress_fail_alone(communicator *c);

/* ---- admission.c --------------------------------------------------------------------------- */

void admission_begin(communicator *c, match found);
/* Once this is DONE, the admission has a status, and a task unless it has failed on a rank that has
 * joined. */
progress admission_progress(communicator *c);

/* ---- link_changes.c ---------------------------------------------------------------------- */

/* Before the engine gets calls, for each that it finishes, and when it has finished all. */
void link_changes_note_start(communicator *c);
void link_changes_note_finished(const task *t);
void link_changes_note_idle(communicator *c);
/* This rank's shift for the next proposal, and what all ranks do with a decision's. */
int link_changes_proposal(const communicator *c);
void link_changes_adopt(communicator *c, int shift);

/* ---- stall.c ------------------------------------------------------------------------------- */

/* Warns of a call that has waited too long, and in the end latches a failure. */
void stall_check_calls(communicator *c, double now);
/* The same for a call that only the main thread may advance, and does not. It calls no MPI. */
void stall_check_main_thread(const task *t, double now);

/* ---- failed_submissions.c ------------------------------------------------------------------ */

/* These two need the submit lock. The first takes the task over. */
void failed_submissions_keep(task *t);
void failed_submissions_forget(communicator *c, uint64_t key);
/* These two need the progress lock. A record stays while an earlier call has its key. */
void failed_submissions_announce(communicator *c, uint64_t key);
void failed_submissions_announce_all(communicator *c);

/* ---- process_set.c ------------------------------------------------------------------------- */

/* For a shutdown, to which all ranks have `agreed` unless there has been a final error. */
hvd_status process_sets_close(communicator *all, bool agreed);

/* ---- log.c: what HVD_LOG prints ------------------------------------------------------------ */

void log_opened(const communicator *c);
void log_measured(const communicator *c);
void log_link_changed(const communicator *c);
void log_gpu_opened(const communicator *c);
void log_taken(const task *t);
void log_finished(const task *t);

#endif
