#include "src/dropin/setup.h"

#include "src/base/float_mode.h"
#include "src/base/hash.h"
#include "src/dropin/call_stats.h"
#include "src/dropin/errhandler.h"
#include "src/dropin/inherit.h"
#include "src/dropin/members.h"
#include "src/dropin/private_comm.h"
#include "src/dropin/watched.h"
#include "src/net/bootstrap.h"
#include "src/net/native.h"

#include <stdatomic.h>
#include <stdlib.h>

static const char ARRIVING[] =
    "the first large sum on a communicator is waiting for some of its ranks to make the call";
static const char WORKING[] = "the set-up of a communicator for Halved is waiting for some rank";
static const char NONE_TO_SPARE[] = "no communicator to spare";

static struct {
    bool agreed;
    settings settings;
    MPI_Group node; /* this rank's */
} job;

/* The Halved communicator for MPI_COMM_WORLD, once that is open. It lasts as long as MPI. */
static _Atomic(const communicator *) world_comm;

const settings *setup_job_settings(void)
{
    return job.agreed ? &job.settings : NULL;
}

void setup_adopt_for_job(const attachment *world)
{
    const layout *nodes = comm_services(world->halved)->layout;
    job.node = members_from_list(MPI_COMM_WORLD, nodes->ranks + nodes->first[nodes->node],
                                 nodes->local_size);
    job.settings = world->settings;
    job.settings.values = NULL; /* the world's attachment frees them */
    job.agreed = true;
}

attachment setup_draft(MPI_Comm comm)
{
    attachment draft = {.comm = comm, .agreed = job.agreed, .settings = job.settings};
    int inter = 0;
    if (comm == MPI_COMM_NULL || !attachments_possible() || PMPI_Comm_test_inter(comm, &inter) ||
        PMPI_Comm_size(comm, &draft.ranks))
        draft.declined = NO_COMMUNICATOR;
    else if (inter)
        draft.declined = "intercommunicator";
    else if (job.agreed && members_are_in(comm, job.node))
        draft.one_node = true;
    else if (!members_are_in_world(comm)) /* spawned or connected processes may not have Halved */
        draft.declined = "ranks of another job";
    return draft;
}

/* ---- What both steps share ----------------------------------------------------------------- */

/* What the ranks work out together. It is kept apart from the attachment, because after a timeout
 * the work may go on in the watchdog's thread when the caller has returned. */
typedef struct setup {
    attachment made;
    hvd_status attached;
    struct {
        int threaded, unthreaded, has_room, has_world, has_spare;
        int goes_ahead, no_idups;
    } all; /* each is true only if it is true on every rank */
    MPI_Group members;
} setup;

static hvd_status run_with_watchdog(setup *s, const char *what, hvd_status (*work)(void *))
{
    time_limits limits = inherit_time_limits(s->made.agreed ? &s->made.settings : NULL);
    watchdog w = watchdog_start(what, what == WORKING ? time_limits_for_work(limits) : limits);
    w.meanwhile = what == WORKING ? private_comm_unblock : NULL;
    return watchdog_run(&w, work, s, sizeof *s);
}

/* ---- Agreeing ------------------------------------------------------------------------------ */

static hvd_status arrive(void *argument)
{
    const setup *s = argument;
    int attached = s->attached == HVD_OK;
    TRY(reduce_together(s->made.comm, &attached, 1, MPI_INT, MPI_LAND));
    return attached ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory");
}

/* Compares the hosts' names, since asking MPI for the nodes would use up a communicator. */
static hvd_status find_if_one_node(attachment *a)
{
    char host[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0, node = 0;
    TRY_MPI(PMPI_Get_processor_name(host, &length));
    TRY(fail_together(net_comm_of(a->comm), inherit_own_node(a->settings.node_map, &node)));
    uint64_t mine = hash_text((uint64_t)node, host), common[] = {mine, ~mine};
    TRY(reduce_together(a->comm, common, 2, MPI_UINT64_T, MPI_BAND));
    a->one_node = common[0] == ~common[1];
    return HVD_OK;
}

static hvd_status agree_on_settings(void *argument)
{
    attachment *a = &((setup *)argument)->made;
    TRY(settings_load(net_comm_of(a->comm), &a->settings));
    inherit_settings(&a->settings);
    return find_if_one_node(a);
}

static hvd_status agree(const attachment *draft, attachment **out)
{
    attachment *a = NULL;
    setup s = {.made = *draft, .attached = attachment_add(draft, &a)};
    hvd_status status = run_with_watchdog(&s, ARRIVING, arrive);
    if (status == HVD_OK && !draft->agreed)
        status = run_with_watchdog(&s, WORKING, agree_on_settings);
    if (!a)
        return status;
    a->settings = s.made.settings;
    a->one_node = s.made.one_node;
    a->agreed = status == HVD_OK;
    a->timed_out = status == HVD_ERR_TIMEOUT;
    if (a->agreed)
        call_stats_configure(&(*out = a)->settings);
    else if (!a->timed_out)
        attachment_remove(a);
    return status;
}

hvd_status setup_agree(const attachment *draft, attachment **out)
{
    *out = NULL;
    float_mode callers = float_mode_enter();
    hvd_status status = agree(draft, out);
    float_mode_leave(callers);
    return status == HVD_ERR_MEMORY ? HVD_OK : status;
}

/* ---- Opening ------------------------------------------------------------------------------- */

static hvd_status reduce_conditions(void *argument)
{
    setup *s = argument;
    return reduce_together(s->made.comm, &s->all, sizeof s->all / sizeof(int), MPI_INT, MPI_LAND);
}

static hvd_status open_on(MPI_Comm own, attachment *a)
{
    TRY(inherit_node_map(own, a->settings.node_map, &a->node_map));
    settings agreed = a->settings;
    if (a->node_map)
        agreed.node_map = a->node_map;
    /* Observing changes no result, so nothing is gained by passing a codec over. */
    if (agreed.observe.count)
        agreed.selective = false;
    return comm_open(net_comm_of(own), &agreed, &a->halved);
}

static hvd_status make_comm(void *argument)
{
    setup *s = argument;
    const communicator *world = world_comm;
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Comm comm = s->made.comm;
    TRY(s->all.has_world ? private_comm_from_world(comm, mpi_comm_of(comm_net(world)), s->members,
                                                   s->all.no_idups, &own)
                         : private_comm_by_split(comm, s->all.no_idups, &own));
    hvd_status status = open_on(own, &s->made);
    PMPI_Comm_free(&own);
    return status;
}

static hvd_status make_comm_without_errhandler(setup *s)
{
    if (s->all.has_world)
        return run_with_watchdog(s, WORKING, make_comm);
    MPI_Errhandler saved = errhandler_suspend(s->made.comm);
    hvd_status status = run_with_watchdog(s, WORKING, make_comm);
    errhandler_restore(s->made.comm, saved);
    return status;
}

static hvd_status open_or_decline(attachment *a, setup *s)
{
    TRY(run_with_watchdog(s, ARRIVING, reduce_conditions));
    if (!s->all.goes_ahead)
        return HVD_OK;
    if (!s->all.has_room || !s->all.has_spare) {
        a->declined = s->all.has_room ? NONE_TO_SPARE : "too many communicators";
        return HVD_OK;
    }
    hvd_status status = make_comm_without_errhandler(s);
    if (status != HVD_OK) {
        free(s->made.node_map);
        if (status != HVD_ERR_MEMORY && status != HVD_ERR_TRANSPORT)
            return status;
        a->declined = status == HVD_ERR_MEMORY ? "out of memory" : NONE_TO_SPARE;
        return HVD_OK;
    }
    a->threaded = s->all.threaded;
    a->unthreaded = s->all.unthreaded;
    a->node_map = s->made.node_map;
    attachment_give_comm(a, s->made.halved);
    if (a->comm == MPI_COMM_WORLD)
        world_comm = a->halved;
    return HVD_OK;
}

hvd_status setup_open(attachment *a, bool can_wait)
{
    if (a->timed_out)
        return FAIL(HVD_ERR_STATE, "an earlier call on this communicator timed out");
    if (a->halved || a->declined)
        return HVD_OK;
    int level = 0;
    TRY_MPI(PMPI_Query_thread(&level));
    const communicator *world = world_comm;
    MPI_Group members =
        world ? members_within(a->comm, mpi_comm_of(comm_net(world))) : MPI_GROUP_NULL;
    idup_state idups = idups_state();
    bool goes_ahead = !can_wait || idups != IDUPS_PENDING;
    setup s = {.made = {.comm = a->comm, .agreed = true, .settings = a->settings},
               .all = {.threaded = level == MPI_THREAD_MULTIPLE,
                       .unthreaded = level != MPI_THREAD_MULTIPLE,
                       .has_room = attachments_have_room(),
                       .has_world = members != MPI_GROUP_NULL,
                       .has_spare = goes_ahead && private_comm_can_be_tried(),
                       .goes_ahead = goes_ahead,
                       .no_idups = idups == IDUPS_NONE},
               .members = members};
    float_mode callers = float_mode_enter();
    hvd_status status = open_or_decline(a, &s);
    float_mode_leave(callers);
    a->timed_out = status == HVD_ERR_TIMEOUT;
    if (members != MPI_GROUP_NULL && !a->timed_out)
        PMPI_Group_free(&members);
    return status;
}
