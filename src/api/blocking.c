/* The blocking calls on a context. */
#include "src/api/context.h"
#include "src/base/float_mode.h"

hvd_status context_run_with(context *c, const collective *kind, const request *r, void *more)
{
    int finalized = 0;
    PMPI_Finalized(&finalized);
    if (finalized)
        return FAIL(HVD_ERR_STATE, "MPI has been finalized");
    operation op;
    operation_open(&op, c, kind, r);
    op.more = more;
    return runtime_run(&op);
}

hvd_status context_run(context *c, const collective *kind, const request *r)
{
    return context_run_with(c, kind, r, NULL);
}

hvd_status context_allreduce(context *c, const void *input, void *output, size_t count,
                             hvd_type type, hvd_op op, const hvd_options *options)
{
    request r = request_allreduce(input, output, count, type, op, options, &c->settings);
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
    float_mode callers = float_mode_enter();
    runtime_enter(c->runtime);
    hvd_status status = work(c, argument);
    runtime_leave(c->runtime);
    float_mode_leave(callers);
    return status;
}

hvd_status context_together(context *c, const char *what, hvd_status refused,
                            hvd_status (*work)(context *, void *), void *argument)
{
    request r = request_without_data(CALL_TOGETHER, HVD_OPTIONS(.name = what));
    r.refused = refused;
    return context_run_with(c, &collective_meeting, &r, &(errand){work, argument});
}
