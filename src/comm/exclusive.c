/* Work that has a communicator to itself, outside the progress loop. */
#include "src/base/callback.h"
#include "src/base/float_mode.h"
#include "src/comm/internal.h"
#include "src/ops/plan.h"
#include "src/tuner/profile_share.h"

#include <string.h>

hvd_status comm_locally(communicator *c, comm_work *work, void *argument)
{
    TRY(callback_check_outside());
    float_mode callers = float_mode_enter();
    runtime_enter(c->runtime);
    hvd_status status = work(c, argument);
    runtime_leave(c->runtime);
    float_mode_leave(callers);
    return status;
}

typedef struct collective_work {
    comm_work *run;
    void *argument;
} collective_work;

/* The other ranks may be waiting for this one, so a final error aborts the communicator. */
static hvd_status run_collective_work(communicator *c, void *argument)
{
    const collective_work *work = argument;
    TRY(error_restore(&c->failure));
    hvd_status status = work->run ? work->run(c, work->argument) : HVD_OK;
    if (status_is_final(status))
        latch_error(&c->failure.status, status);
    if (has_failed(c))
        progress_fail(c);
    return status;
}

hvd_status comm_together(communicator *c, const char *what, hvd_status refused, comm_work *work,
                         void *argument)
{
    request r = request_without_data(CALL_TOGETHER, HVD_OPTIONS(.name = what));
    r.refused = refused;
    TRY(comm_agree(c, &r));
    return comm_locally(c, run_collective_work, &(collective_work){work, argument});
}

waiter comm_waiter(communicator *c, const char *what)
{
    return (waiter){.monitor = &c->monitor,
                    .what = what,
                    .warning = c->settings.stall_warning,
                    .timeout = c->settings.timeout};
}

hvd_status comm_agree_to_close(communicator *c)
{
    request r = request_without_data(CALL_SHUTDOWN, NULL);
    return comm_agree(c, &r);
}

/* ---- Measuring. A link can be timed only while the ranks at both ends do nothing else. ------ */

static hvd_status measure(communicator *c, void *unused)
{
    (void)unused;
    profile measured;
    TRY(profile_measured(&c->monitor, &c->topology, &c->settings, &measured));
    tuner_learn(&c->tuner, &measured);
    c->has_measured = true;
    log_measured(c);
    return HVD_OK;
}

hvd_status comm_measure(communicator *c)
{
    if (!tuner_wants_measurement(&c->tuner))
        return HVD_OK;
    return comm_locally(c, run_collective_work, &(collective_work){measure, NULL});
}

hvd_status comm_measure_for(communicator *c, const request *r)
{
    if (!plan_needs_measurement(&c->services, r))
        return HVD_OK;
    TRY(comm_agree(c, r));
    c->calls.blocking_count--; /* messages count the program's own calls */
    return comm_measure(c);
}

hvd_status comm_learn_link(communicator *c, const char *what)
{
    bool unknown = c->topology.layout.nodes > 1 && strcmp(comm_link_origin(c), "assumed") == 0;
    return comm_together(c, what, HVD_OK, unknown ? measure : NULL, NULL);
}

static hvd_status resume_profile(communicator *c, void *earlier)
{
    if (!comm_has_measured(c) || !profile_is_like(earlier, tuner_known_profile(&c->tuner)))
        return HVD_OK;
    /* The members of all other sets are here too if this is the default communicator. */
    for (communicator *each = c; each; each = c->set == 0 ? each->next : NULL) {
        tuner_learn(&each->tuner, earlier);
        each->link = (link_changes){0};
    }
    return HVD_OK;
}

hvd_status comm_resume_profile(communicator *c, const char *what, hvd_status refused,
                               profile *earlier)
{
    if (refused == HVD_OK && c->runtime->unfinished > 0)
        refused = FAIL(HVD_ERR_STATE, "a call in flight has been planned with the present profile");
    return comm_together(c, what, refused, resume_profile, earlier);
}

/* ---- The timeline -------------------------------------------------------------------------- */

static hvd_status open_timeline(communicator *c, void *path)
{
    if (c->runtime->timeline)
        return FAIL(HVD_ERR_STATE, "a timeline is already being written");
    return timeline_open(path, c->topology.layout.rank, &c->runtime->timeline);
}

static hvd_status close_timeline(communicator *c, void *unused)
{
    (void)unused;
    timeline *t = c->runtime->timeline;
    c->runtime->timeline = NULL;
    return timeline_close(t);
}

hvd_status comm_start_timeline(communicator *c, const char *path)
{
    return comm_locally(c, open_timeline, (void *)path);
}

hvd_status comm_stop_timeline(communicator *c)
{
    return comm_locally(c, close_timeline, NULL);
}
