/* The blocking calls on a context. */
#include "src/api/context.h"
#include "src/base/float_mode.h"
#include "src/device/device.h"
#include "src/planner/planner.h"

hvd_status context_run_with(context *c, const collective *kind, const request *r, void *more)
{
    TRY(runtime_check_mpi());
    TRY(runtime_check_not_called_back());
    operation op;
    operation_open(&op, c, kind, r);
    op.more = more;
    hvd_status status = runtime_run(&op);
    device_reclaim();
    return status;
}

hvd_status context_run(context *c, const collective *kind, const request *r)
{
    return context_run_with(c, kind, r, NULL);
}

hvd_status context_allreduce(context *c, const void *input, void *output, size_t count,
                             hvd_type type, hvd_op op, const hvd_options *options)
{
    request r = request_allreduce(input, output, count, type, op, options, &c->settings);
    /* The drop-in's communicators are measured only if a call asks for a codec. */
    if (planner_needs_measurement(c, &r)) {
        TRY(context_agree(c, &r));
        c->call_number--; /* messages count the program's own calls */
        TRY(context_measure(c));
    }
    return context_run(c, collective_for(op), &r);
}

hvd_status context_agree(context *c, const request *r)
{
    return context_run(c, &collective_meeting, r);
}

hvd_status context_barrier(context *c, const hvd_options *options)
{
    request r = request_without_data(CALL_BARRIER, options);
    return context_agree(c, &r);
}

hvd_status context_farewell(context *c)
{
    request r = request_without_data(CALL_SHUTDOWN, NULL);
    return context_agree(c, &r);
}

hvd_status context_locally(context *c, hvd_status (*work)(context *, void *), void *argument)
{
    TRY(runtime_check_not_called_back());
    float_mode callers = float_mode_enter();
    runtime_enter(c->runtime);
    hvd_status status = work(c, argument);
    runtime_leave(c->runtime);
    device_reclaim();
    float_mode_leave(callers);
    return status;
}

typedef struct collective_work {
    hvd_status (*run)(context *c, void *argument);
    void *argument;
} collective_work;

static hvd_status run_collective_work(context *c, void *argument)
{
    const collective_work *work = argument;
    if (c->failure != HVD_OK)
        return FAIL(c->failure, "%s", c->failure_text);
    hvd_status status = work->run(c, work->argument);
    if (status_is_final(status))
        note(&c->failure, status);
    if (c->failure != HVD_OK)
        coordinator_fail(c);
    return status;
}

static hvd_status measure(context *c, void *unused)
{
    (void)unused;
    return planner_measure(c);
}

hvd_status context_measure(context *c)
{
    if (c->adviser.informed)
        return HVD_OK;
    return context_locally(c, run_collective_work, &(collective_work){measure, NULL});
}

hvd_status context_together(context *c, const char *what, hvd_status refused,
                            hvd_status (*work)(context *, void *), void *argument)
{
    request r = request_without_data(CALL_TOGETHER, HVD_OPTIONS(.name = what));
    r.refused = refused;
    TRY(context_agree(c, &r));
    return context_locally(c, run_collective_work, &(collective_work){work, argument});
}
