/* The blocking calls on a communicator. */
#include "src/base/float_mode.h"
#include "src/comm/comm.h"
#include "src/device/device.h"
#include "src/ops/plan.h"

hvd_status comm_run_with(communicator *c, const collective *kind, const request *r, void *more)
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

hvd_status comm_run(communicator *c, const collective *kind, const request *r)
{
    return comm_run_with(c, kind, r, NULL);
}

hvd_status comm_allreduce(communicator *c, const void *input, void *output, size_t count,
                          hvd_type type, hvd_op op, const hvd_options *options)
{
    request r = request_allreduce(input, output, count, type, op, options, &c->settings);
    /* The drop-in's communicators are measured only if a call asks for a codec. */
    if (plan_needs_measurement(c, &r)) {
        TRY(comm_agree(c, &r));
        c->call_number--; /* messages count the program's own calls */
        TRY(comm_measure(c));
    }
    return comm_run(c, collective_for(op), &r);
}

hvd_status comm_agree(communicator *c, const request *r)
{
    return comm_run(c, &collective_meeting, r);
}

hvd_status comm_barrier(communicator *c, const hvd_options *options)
{
    request r = request_without_data(CALL_BARRIER, options);
    return comm_agree(c, &r);
}

hvd_status comm_agree_to_close(communicator *c)
{
    request r = request_without_data(CALL_SHUTDOWN, NULL);
    return comm_agree(c, &r);
}

hvd_status comm_locally(communicator *c, hvd_status (*work)(communicator *, void *), void *argument)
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
    hvd_status (*run)(communicator *c, void *argument);
    void *argument;
} collective_work;

static hvd_status run_collective_work(communicator *c, void *argument)
{
    const collective_work *work = argument;
    if (c->failure != HVD_OK)
        return FAIL(c->failure, "%s", c->failure_text);
    hvd_status status = work->run(c, work->argument);
    if (status_is_final(status))
        latch_error(&c->failure, status);
    if (c->failure != HVD_OK)
        coordinator_fail(c);
    return status;
}

static hvd_status measure(communicator *c, void *unused)
{
    (void)unused;
    return plan_measure(c);
}

hvd_status comm_measure(communicator *c)
{
    if (c->tuner.informed)
        return HVD_OK;
    return comm_locally(c, run_collective_work, &(collective_work){measure, NULL});
}

hvd_status comm_together(communicator *c, const char *what, hvd_status refused,
                         hvd_status (*work)(communicator *, void *), void *argument)
{
    request r = request_without_data(CALL_TOGETHER, HVD_OPTIONS(.name = what));
    r.refused = refused;
    TRY(comm_agree(c, &r));
    return comm_locally(c, run_collective_work, &(collective_work){work, argument});
}
