#include "src/dropin/dispatch.h"

#include "src/dropin/call_stats.h"
#include "src/dropin/choose.h"
#include "src/dropin/deferred.h"
#include "src/dropin/missed_calls.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/perform.h"
#include "src/dropin/setup.h"
#include "src/dropin/watched.h"

/* ---- In MPI -------------------------------------------------------------------------------- */

/* The report must not advise a codec where none could run. */
static reason with_communicator(const mpi_call *m, reason why)
{
    const attachment *known = attachment_find(m->comm);
    attachment draft = known ? (attachment){0} : setup_draft(m->comm);
    const char *never = why_never_coded(known ? known : &draft);
    return never ? because(never) : why;
}

static int pass_to_mpi(const mpi_call *m, reason why, double began)
{
    int code = mpi_call_pass(m, m->comm, m->request);
    if (!began || code != MPI_SUCCESS)
        return code;
    int row = call_stats_row(m, why.codable ? with_communicator(m, why) : why);
    bool persistent = m->is.form == FORM_PERSISTENT; /* then it is the starts that count */
    call_stats_add_to_row(row, !persistent, m->bytes, seconds_now() - began);
    if (m->is.form != FORM_BLOCKING)
        watched_add_sum(*m->request, row, persistent ? m->bytes : NOT_RESTARTED);
    return code;
}

/* ---- In Halved ----------------------------------------------------------------------------- */

/* Collective and blocking. Each step of the set-up is taken only if all that is known so far leaves
 * the call to Halved. `*out` is set only if the call is still Halved's in the end. */
static hvd_status set_up(const mpi_call *m, attachment **out, reason *why_not)
{
    attachment *a = attachment_find(m->comm);
    deferred_give_up();
    if (!a) {
        attachment draft = setup_draft(m->comm);
        if ((*why_not = choose_by_communicator(&draft, m)).text)
            return HVD_OK;
        TRY(setup_agree(&draft, &a));
    }
    if ((*why_not = a ? choose_by_communicator(a, m) : because("out of memory")).text)
        return HVD_OK;
    if (!attachments_possible()) { /* a session's communicator can outlast MPI_COMM_WORLD */
        *why_not = because(NO_COMMUNICATOR);
    } else if (!a->halved) {
        TRY(setup_open(a, !options_need_halved(m->options)));
        *why_not = a->halved || a->declined ? choose_by_communicator(a, m)
                                            : codable_but("MPI_Comm_idup pending");
    }
    *out = why_not->text ? NULL : a;
    return HVD_OK;
}

static int take_blocking(const mpi_call *m, reason *why_not)
{
    attachment *a = NULL;
    hvd_status status = set_up(m, &a, why_not);
    if (a) {
        worker_wait(a->worker);
        status = perform(a, m, why_not);
    }
    if (status != HVD_OK)
        *why_not = NO_REASON;
    return mpi_error_raise(m->comm, status);
}

/* An exact sum would gain less than it loses by not overlapping the program's work. */
static int defer(attachment *a, const mpi_call *m, reason *why_not)
{
    if (!setup_job_settings())
        *why_not = codable_but("needs the preload or MPI_THREAD_MULTIPLE");
    else if (!a->unthreaded)
        *why_not = codable_but(a->threaded ? "persistent, under MPI_THREAD_MULTIPLE"
                                           : "MPI_THREAD_MULTIPLE on only some ranks");
    else
        *why_not = why_not_coded(a, m);
    return why_not->text ? MPI_SUCCESS : deferred_add(a, m);
}

/* Set-up blocks, so it is never done here. */
static int take_non_blocking(const mpi_call *m, reason *why_not)
{
#if OMPI_MAJOR_VERSION >= 5
    /* Its Fortran binding takes the request for one of its own collectives', and writes past the
     * end of any other. Ranks may differ in language, so C's calls must go the same way. */
    if (m->is.kind == KIND_REDUCE_SCATTER) {
        *why_not = because("Open MPI 5 needs its own request for this call");
        return MPI_SUCCESS;
    }
#endif
    attachment *a = attachment_find(m->comm);
    if (a && (*why_not = choose_by_communicator(a, m)).text)
        return MPI_SUCCESS;
    if (!a || !a->halved || !attachments_possible()) {
        *why_not = codable_but("no large blocking call has set up its communicator");
        return MPI_SUCCESS;
    }
    if (!a->threaded)
        return defer(a, m, why_not);
    /* On a thread, what the comparisons cost the program could not be told. */
    if (a->settings.observe.count) {
        *why_not = codable_but("not observed with threads; try a codec with --audit");
        return MPI_SUCCESS;
    }
    return mpi_error_raise(m->comm, worker_submit(&a->worker, a, m));
}

static int take_persistent(const mpi_call *m, reason *why_not)
{
    attachment *a = NULL;
    hvd_status status = set_up(m, &a, why_not);
    if (status != HVD_OK)
        *why_not = NO_REASON;
    return a ? defer(a, m, why_not) : mpi_error_raise(m->comm, status);
}

/* ---- Choosing ------------------------------------------------------------------------------ */

int dispatch(mpi_call *m)
{
    static int (*const take[CALL_FORMS])(const mpi_call *, reason *) = {
        take_blocking, take_non_blocking, take_persistent};
    const settings *job = setup_job_settings();
    double began = call_stats_start();
    note_intercepted_call(m->is);
    if (!began && !choose_by_kind(job, m->is.kind))
        return mpi_call_pass(m, m->comm, m->request);

    reason why_not = choose_by_call(m);
    if (!why_not.text && !(why_not = choose_by_settings(job, m)).text) {
        int code = take[m->is.form](m, &why_not);
        if (!why_not.text)
            return code;
        began = began ? began : call_stats_start(); /* the set-up may have turned them on */
    }
    if (why_not.text != NO_COMMUNICATOR && options_need_halved(m->options))
        return mpi_error_raise(
            m->comm, REFUSE("these options need Halved, but the call is MPI's: %s", why_not.text));
    return pass_to_mpi(m, why_not, began);
}
