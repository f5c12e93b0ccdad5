/* The calls in hvd_mpi.h that stand in for MPI's. */
#include "src/dropin/call_stats.h"
#include "src/dropin/choose.h"
#include "src/dropin/missed_calls.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/perform.h"
#include "src/dropin/setup.h"

#include <hvd_mpi.h>

/* A call as the program made it. */
typedef struct mpi_call {
    const void *sendbuf;
    void *recvbuf;
    MPI_Count count;
    MPI_Datatype datatype;
    MPI_Op op;
    MPI_Comm comm;
    bool large; /* made through one of MPI 4's _c functions */
} mpi_call;

static sum_call sum_of(const mpi_call *m, const hvd_options *options)
{
    void *output = m->recvbuf == MPI_IN_PLACE ? NULL : m->recvbuf; /* Halved refuses NULL */
    return (sum_call){.input = m->sendbuf == MPI_IN_PLACE ? output : m->sendbuf,
                      .output = output,
                      .options = options,
                      .mpi_count = m->count,
                      .mpi_type = m->datatype,
                      .mpi_op = m->op};
}

static int count_mpi_call(const mpi_call *m, const char *why, double began, int code)
{
    if (began && code == MPI_SUCCESS)
        call_stats_add_mpi(began, why, m->count, m->datatype);
    return code;
}

/* ---- Blocking ------------------------------------------------------------------------------ */

static int pmpi_allreduce(const mpi_call *m)
{
#if MPI_VERSION >= 4
    if (m->large)
        return PMPI_Allreduce_c(m->sendbuf, m->recvbuf, m->count, m->datatype, m->op, m->comm);
#endif
    return PMPI_Allreduce(m->sendbuf, m->recvbuf, (int)m->count, m->datatype, m->op, m->comm);
}

/* Performs the call, or says in `*why_not` why MPI should. Each step of the set-up is taken only if
 * all that is known so far leaves the call to Halved. */
static hvd_status try_halved(MPI_Comm comm, const sum_call *sum, const char **why_not)
{
    if ((*why_not = choose_by_settings(setup_job_settings(), sum)))
        return HVD_OK;
    attachment *a = attachment_find(comm);
    if (!a) {
        attachment draft = setup_draft(comm);
        if ((*why_not = choose_by_communicator(&draft, sum)))
            return HVD_OK;
        TRY(setup_agree(&draft, &a));
    }
    if ((*why_not = a ? choose_by_communicator(a, sum) : "out of memory"))
        return HVD_OK;
    if (!attachments_possible()) { /* a session's communicator can outlast MPI_COMM_WORLD */
        *why_not = NO_COMMUNICATOR;
        return HVD_OK;
    }
    if (!a->halved) {
        TRY(setup_open(a, !options_need_halved(sum->options)));
        bool deferred = !a->halved && !a->declined;
        if ((*why_not = deferred ? "MPI_Comm_idup pending" : choose_by_communicator(a, sum)))
            return HVD_OK;
    }
    worker_wait(a->worker);
    return perform(a, sum);
}

static int allreduce(const mpi_call *m, const hvd_options *options)
{
    note_intercepted_call(SUM_BLOCKING);
    sum_call sum = sum_of(m, options);
    const char *why_not = choose_by_call(&sum);
    if (!why_not) {
        hvd_status status = try_halved(m->comm, &sum, &why_not);
        if (status != HVD_OK || !why_not)
            return mpi_error_raise(m->comm, status);
    }
    if (options && why_not != NO_COMMUNICATOR && options_need_halved(options))
        return mpi_error_raise(
            m->comm, REFUSE("these options need Halved, but the call is MPI's: %s", why_not));
    double began = call_stats_start();
    return count_mpi_call(m, why_not, began, pmpi_allreduce(m));
}

int hvd_mpi_allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                      MPI_Op op, MPI_Comm comm)
{
    return allreduce(&(mpi_call){sendbuf, recvbuf, count, datatype, op, comm, false}, NULL);
}

int hvd_mpi_allreduce_with(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                           MPI_Op op, MPI_Comm comm, const hvd_options *options)
{
    return allreduce(&(mpi_call){sendbuf, recvbuf, count, datatype, op, comm, false}, options);
}

int hvd_mpi_prepare(MPI_Comm comm)
{
    attachment *a = attachment_find(comm);
    hvd_status status = HVD_OK;
    if (!a) {
        attachment draft = setup_draft(comm);
        status = draft.declined ? HVD_OK : setup_agree(&draft, &a);
    }
    if (status == HVD_OK && a && a->ranks > 1)
        status = setup_open(a, false);
    return mpi_error_raise(comm, status);
}

/* ---- Non-blocking -------------------------------------------------------------------------- */

static int pmpi_iallreduce(const mpi_call *m, MPI_Request *handle)
{
#if MPI_VERSION >= 4
    if (m->large)
        return PMPI_Iallreduce_c(m->sendbuf, m->recvbuf, m->count, m->datatype, m->op, m->comm,
                                 handle);
#endif
    return PMPI_Iallreduce(m->sendbuf, m->recvbuf, (int)m->count, m->datatype, m->op, m->comm,
                           handle);
}

/* Set-up blocks, so it is never done here. */
static const char *choose_without_blocking(const attachment *a, const sum_call *sum)
{
    const char *why_not = a ? choose_by_communicator(a, sum) : NULL;
    if (why_not)
        return why_not;
    if (!a || !a->halved || !attachments_possible())
        return "non-blocking, not prepared";
    /* The observer's reference is MPI's blocking sum, which may add in another order. */
    if (a->settings.observe.count)
        return "non-blocking, not observed";
    return a->threaded ? NULL : "non-blocking, no threads";
}

static int iallreduce(const mpi_call *m, MPI_Request *handle)
{
    note_intercepted_call(SUM_NON_BLOCKING);
    sum_call sum = sum_of(m, NULL);
    const char *why_not =
        m->comm == MPI_COMM_NULL || !handle ? NO_COMMUNICATOR : choose_by_call(&sum);
    if (!why_not) {
        attachment *a = attachment_find(m->comm);
        why_not = choose_without_blocking(a, &sum);
        if (!why_not)
            return mpi_error_raise(m->comm, worker_submit(&a->worker, a, &sum, handle));
    }
    double began = call_stats_start();
    return count_mpi_call(m, why_not, began, pmpi_iallreduce(m, handle));
}

int hvd_mpi_iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                       MPI_Op op, MPI_Comm comm, MPI_Request *handle)
{
    return iallreduce(&(mpi_call){sendbuf, recvbuf, count, datatype, op, comm, false}, handle);
}

/* ---- Large counts -------------------------------------------------------------------------- */

#if MPI_VERSION >= 4

int hvd_mpi_allreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm)
{
    return allreduce(&(mpi_call){sendbuf, recvbuf, count, datatype, op, comm, true}, NULL);
}

int hvd_mpi_iallreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, MPI_Comm comm, MPI_Request *handle)
{
    return iallreduce(&(mpi_call){sendbuf, recvbuf, count, datatype, op, comm, true}, handle);
}

#endif
