#include "src/dropin/deferred.h"

#include "src/base/thread.h"
#include "src/dropin/call_stats.h"
#include "src/dropin/grequest.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/perform.h"
#include "src/dropin/vote.h"
#include "src/dropin/watched.h"
#include "src/net/native.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

/* Each entry becomes the least of any rank's. Halved may use its communicator for a persistent sum
 * only where all ranks have posted the same votes on it, and so the same sums of MPI's. */
enum { FOR_HALVED, EARLIER_VOTES, MINUS_EARLIER_VOTES, BALLOT };

/* The program holds a generalised request for a non-blocking sum. Its vote, and MPI's sum if need
 * be, go on Halved's communicator, where all ranks post them in the order of the program's calls.
 *
 * Persistent sums may be started in any order. So each has a persistent vote, and the program holds
 * MPI's own request, which stays inactive if Halved makes the sum. */
typedef struct deferred {
    struct deferred *prev, *next;
    enum { INACTIVE, UNDECIDED, IN_MPI, SPENT } state; /* a spent one waits for its vote to end */
    attachment *attachment;                            /* NULL once that has ended */
    mpi_call *call;
    MPI_Request handle; /* the program's */
    grequest *stand_in; /* behind it, or NULL if the sum is persistent */
    MPI_Request in_mpi, vote;
    bool has_voted; /* MPICH would wait for ever for a persistent vote that was never started */
    int ballot[BALLOT];
    const waiting *awaited_in; /* the wait or test that has it now, or NULL */
    int index;                 /* among the requests of that */
} deferred;

static deferred *all;    /* in the order in which they were started */
static atomic_int known; /* how many; this alone is for any thread to read */
static bool working;     /* the calls that MPI gets meanwhile are not the program's */

static bool nothing_to_do(void)
{
    return !known || thread_is_halveds() || working;
}

static bool is_persistent(const deferred *d)
{
    return d->call->is.form == FORM_PERSISTENT;
}

static deferred *find(MPI_Request handle)
{
    deferred *d = all;
    while (d && (d->handle != handle || d->state == SPENT))
        d = d->next;
    return d;
}

/* ---- Ending -------------------------------------------------------------------------------- */

static hvd_status await_count(deferred *d)
{
    bool pending = d->has_voted;
    d->has_voted = false;
    return pending ? mpi_checked(PMPI_Wait(&d->vote, MPI_STATUS_IGNORE)) : HVD_OK;
}

static void discard(deferred *d)
{
    await_count(d);
    if (d->vote != MPI_REQUEST_NULL)
        PMPI_Request_free(&d->vote); /* a persistent one, which is inactive */
    DL_DELETE(all, d);
    known--;
    free(d->call);
    free(d);
}

static void discard_spent(void)
{
    deferred *d = NULL, *next = NULL;
    DL_FOREACH_SAFE(all, d, next)
    {
        int ended = 0;
        if (d->state == SPENT && !PMPI_Test(&d->vote, &ended, MPI_STATUS_IGNORE) && ended)
            discard(d);
    }
}

/* The program has yet to hear of it, in a wait or a test. */
static void complete(deferred *d, hvd_status status)
{
    if (d->stand_in)
        grequest_complete(d->stand_in, status);
    d->state = d->stand_in ? SPENT : INACTIVE;
}

/* ---- Voting -------------------------------------------------------------------------------- */

static MPI_Comm private_comm(const deferred *d)
{
    return mpi_comm_of(comm_net(d->attachment->halved));
}

static hvd_status cast_vote(deferred *d, bool for_halved)
{
    TRY(await_count(d)); /* of a persistent sum's last vote */
    d->has_voted = true;
    int earlier = for_halved ? (int)(d->attachment->deferred_votes % INT_MAX) : 0;
    d->ballot[FOR_HALVED] = for_halved;
    d->ballot[EARLIER_VOTES] = earlier;
    d->ballot[MINUS_EARLIER_VOTES] = -earlier;
    if (is_persistent(d))
        return mpi_checked(PMPI_Start(&d->vote));
    d->attachment->deferred_votes++;
    return mpi_checked(PMPI_Iallreduce(MPI_IN_PLACE, d->ballot, BALLOT, MPI_INT, MPI_MIN,
                                       private_comm(d), &d->vote));
}

static hvd_status start_in_mpi(deferred *d, const char *why)
{
    double began = call_stats_start();
    d->in_mpi = d->handle;
    TRY_MPI(is_persistent(d) ? PMPI_Start(&d->in_mpi)
                             : mpi_call_pass(d->call, private_comm(d), &d->in_mpi));
    d->state = IN_MPI;
    if (began)
        watched_add_sum(d->in_mpi, call_stats_add_mpi(began, d->call, codable_but(why)),
                        NOT_RESTARTED);
    return HVD_OK;
}

/* Votes for Halved, and waits for the count. */
static hvd_status try_halved(deferred *d)
{
    TRY(cast_vote(d, true));
    TRY(await_count(d));
    if (!d->ballot[FOR_HALVED] || d->ballot[EARLIER_VOTES] != -d->ballot[MINUS_EARLIER_VOTES])
        return start_in_mpi(d, "another rank made other calls before its wait");
    return perform_in_any_case(d->attachment, d->call);
}

static hvd_status vote_for_mpi(deferred *d, const char *why)
{
    TRY(cast_vote(d, false));
    return start_in_mpi(d, why);
}

/* Returns the error code of a persistent sum, whose request cannot carry it. */
static int settle(deferred *d, hvd_status status)
{
    if (d->state == IN_MPI)
        return MPI_SUCCESS;
    complete(d, status);
    if (d->stand_in)
        return MPI_SUCCESS;
    return mpi_error_raise(d->attachment ? d->call->comm : MPI_COMM_WORLD, status);
}

/* Whether the ranks vote on both in the same order. */
static bool in_one_sequence(const deferred *a, const deferred *b)
{
    return a == b || (b && a->attachment == b->attachment && a->stand_in && b->stand_in);
}

/* A rank that is to wait for the count of `awaited`, which may be NULL, must first vote on all that
 * other ranks might wait for instead. */
static void give_up_all_but(const deferred *awaited, const char *why)
{
    for (deferred *d = all; d; d = d->next)
        if (d->state == UNDECIDED && !in_one_sequence(d, awaited))
            settle(d, vote_for_mpi(d, why));
}

static const char OTHER_CALLS[] = "other calls came before its wait";

void deferred_give_up(void)
{
    if (nothing_to_do())
        return;
    working = true;
    give_up_all_but(NULL, OTHER_CALLS);
    working = false;
}

/* ---- Starting ------------------------------------------------------------------------------ */

/* Where no codec would run, MPI may as well begin now. */
static void begin(deferred *d)
{
    DL_DELETE(all, d);
    DL_APPEND(all, d);
    d->state = UNDECIDED;
    const char *why = d->attachment ? plan_declines_sum(d->attachment->halved, d->call)
                                    : "its communicator was freed";
    for (deferred *each = all; why && each; each = each->next)
        if (each->state == UNDECIDED && in_one_sequence(each, d))
            settle(each, vote_for_mpi(each, why));
}

/* MPI has reported its own errors to the program by the time that this returns. */
static int make_requests(deferred *d, const mpi_call *m)
{
    if (m->is.form == FORM_NON_BLOCKING)
        return mpi_error_raise(m->comm, grequest_start(&d->stand_in, m->request));
    mpi_call vote = {.is.form = FORM_PERSISTENT,
                     .send.buffer = MPI_IN_PLACE,
                     .recv = {d->ballot, BALLOT, .type = MPI_INT},
                     .op = MPI_MIN,
                     .info = MPI_INFO_NULL};
    int code = mpi_call_pass(d->call, m->comm, m->request);
    if (code == MPI_SUCCESS && (code = mpi_call_pass(&vote, m->comm, &d->vote)) != MPI_SUCCESS)
        PMPI_Request_free(m->request);
    return code;
}

int deferred_add(attachment *a, const mpi_call *m)
{
    deferred *d = malloc(sizeof *d);
    mpi_call *kept = mpi_call_keep(m);
    if (d)
        *d = (deferred){.attachment = a, .call = kept, .vote = MPI_REQUEST_NULL};
    int code = d && kept ? make_requests(d, m)
                         : mpi_error_raise(m->comm, FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (!d || !kept || code != MPI_SUCCESS) {
        free(kept);
        free(d);
        return code;
    }
    d->handle = *m->request;
    DL_APPEND(all, d);
    known++;
    working = true;
    discard_spent();
    if (d->stand_in)
        begin(d);
    working = false;
    return MPI_SUCCESS;
}

bool deferred_start(int count, MPI_Request *requests, int *code)
{
    bool any = false;
    for (int i = 0; !nothing_to_do() && i < count; i++)
        any |= find(requests[i]) != NULL;
    if (!any)
        return false;
    working = true;
    for (int i = 0; i < count && *code == MPI_SUCCESS; i++) {
        deferred *d = find(requests[i]);
        if (d && d->state != UNDECIDED && is_persistent(d))
            begin(d);
        else
            *code = PMPI_Start(&requests[i]);
    }
    working = false;
    return true;
}

/* ---- Waiting ------------------------------------------------------------------------------- */

/* Marks the sums among its requests. Returns whether MPI has anything else to do for it. */
static bool mark_awaited(waiting *w)
{
    bool others = false;
    for (int i = 0; i < w->count; i++) {
        MPI_Request one = ((MPI_Request *)w->requests)[i];
        deferred *d = find(one);
        if (d) {
            d->awaited_in = w;
            d->index = i;
            w->has_deferred = true;
        }
        if (d ? d->state == IN_MPI
              : one != MPI_REQUEST_NULL && grequest_state_of(one) != GREQUEST_DONE)
            others = true;
    }
    return others;
}

static void decide_awaited(waiting *w)
{
    const deferred *last = NULL;
    for (const deferred *d = all; d; d = d->next)
        if (d->awaited_in == w && d->state == UNDECIDED)
            last = d;
    if (!last)
        return;
    give_up_all_but(last, "another sum was waited for first");
    for (deferred *d = all; last->state == UNDECIDED; d = d->next)
        if (d->state == UNDECIDED)
            w->code = settle(d, try_halved(d));
}

/* A null request stands for an inactive one, since MPICH would wait for ever for one that it has
 * never started. */
static bool is_replaced(const deferred *d, const waiting *w)
{
    return d->stand_in ? d->state == IN_MPI : d->state == INACTIVE && w->which != AWAITS_NO_MORE;
}

void deferred_before_waiting(waiting *w)
{
    if (nothing_to_do())
        return;
    working = true;
    bool others = mark_awaited(w);
    if (w->which == AWAITS_ALL && !others)
        decide_awaited(w);
    else
        give_up_all_but(NULL, !w->has_deferred          ? OTHER_CALLS
                              : w->which == AWAITS_NONE ? "tested before its wait"
                                                        : "waited for among other requests");
    working = false;
    for (const deferred *d = all; d; d = d->next)
        if (d->awaited_in == w && is_replaced(d, w))
            ((MPI_Request *)w->requests)[d->index] = d->stand_in ? d->in_mpi : MPI_REQUEST_NULL;
}

/* Gives the program its own request back, unless that has ended. */
static void restore(deferred *d, const waiting *w)
{
    MPI_Request *place = (MPI_Request *)w->requests + d->index;
    d->awaited_in = NULL;
    if (*place != MPI_REQUEST_NULL || (!d->stand_in && is_replaced(d, w))) {
        *place = d->handle;
    } else if (!d->stand_in) {
        discard(d); /* at once, since MPI_Comm_disconnect would wait for its vote to be freed */
    } else {
        complete(d, HVD_OK);
        PMPI_Wait(&d->handle, MPI_STATUS_IGNORE);
    }
}

int deferred_after_waiting(const waiting *w, int code)
{
    if (!w->has_deferred)
        return code;
    bool unreported = false;
    deferred *d = NULL, *next = NULL;
    working = true;
    DL_FOREACH_SAFE(all, d, next)
    {
        if (d->awaited_in != w)
            continue;
        unreported |= code != MPI_SUCCESS && d->stand_in && d->state == IN_MPI;
        if (d->state == SPENT) /* Halved has made it, and MPI has had the program's own request */
            d->awaited_in = NULL;
        else
            restore(d, w);
    }
    discard_spent();
    working = false;
    /* Halved's communicator returns its errors, where the program's might have ended the job. */
    if (unreported)
        PMPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
    return code == MPI_SUCCESS ? w->code : code;
}

/* ---- The ends of attachments, and of MPI --------------------------------------------------- */

void deferred_forget(const attachment *a)
{
    if (!a->unthreaded || !known)
        return;
    deferred_give_up();
    bool may_wait = !nothing_to_do();
    if (may_wait)
        working = true;
    for (deferred *d = all; d; d = d->next) {
        if (d->attachment != a)
            continue;
        /* In Open MPI a pending vote does not keep its communicator alive. */
        if (may_wait && (d->state == SPENT || is_persistent(d)))
            await_count(d);
        d->attachment = NULL;
    }
    if (may_wait)
        working = false;
}

void deferred_finish(void)
{
    if (nothing_to_do())
        return;
    working = true;
    give_up_all_but(NULL, OTHER_CALLS);
    while (all)
        discard(all);
    working = false;
}
