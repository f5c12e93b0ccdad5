/* Every allocation of the library fails in turn, on one rank of three. A program then gets the
 * right results, or an error that speaks of memory, and the library leaks nothing unless that is
 * final. */
#include "src/comm/internal.h"
#include "src/comm/job.h"
#include "src/dropin/choose.h"
#include "src/dropin/deferred.h"
#include "src/dropin/perform.h"
#include "src/dropin/watched.h"
#include "src/tuner/profile_share.h"
#include "tests/mpi/tensors.h"
#include "tests/sanitized/starve.h"

#include <hvd_mpi.h>
#include <stdlib.h>
#include <string.h>

#define APART "HVD_NODE_MAP=0,0,1 HVD_LINK=100mbit HVD_TIMEOUT=20 HVD_DEPTH=2 "

enum { COUNT = 20000, LARGE = 1 << 18 /* enough for the drop-in to take an exact call */ };

/* ---- Steps. Each returns what its first failed call did, alike on all ranks. ---------------- */

/* For a call that only this rank makes: an error leaves it to try again. */
#define LOCALLY(call) CHECK_OK(is_out_of_memory(call) ? (call) : HVD_OK)

static bool is_out_of_memory(hvd_status status)
{
    if (status != HVD_OK)
        CHECK_CONTAINS(hvd_last_error(), "memory");
    return status != HVD_OK;
}

static hvd_status checked(tensor *t, hvd_status status, uint64_t ranks)
{
    if (status == HVD_OK && ranks)
        tensor_check(t, ranks);
    if (status == HVD_OK || comm_failure(job_communicator()) == HVD_OK)
        tensor_free(t);
    return status;
}

static hvd_status sum_with(const char *text, hvd_op op)
{
    tensor t = tensor_make(1, COUNT, HVD_FLOAT32);
    t.options.codec = text;
    return checked(&t, tensor_reduce(&t, op), text || op != HVD_SUM ? 0 : EVERY_RANK);
}

static hvd_status sums(void)
{
    TRY(sum_with(NULL, HVD_SUM));
    TRY(sum_with(NULL, HVD_ADASUM));
    TRY(sum_with("q4", HVD_SUM));
    TRY(sum_with("dgc:0.01", HVD_SUM));
    return sum_with("powersgd:1", HVD_SUM);
}

static hvd_status asynchronous(void)
{
    tensor t = tensor_make(2, COUNT, HVD_FLOAT32);
    LOCALLY(hvd_allreduce_async(t.buffer, t.buffer, COUNT, t.type, HVD_SUM, NULL, &t.handle));
    return checked(&t, hvd_wait(t.handle), EVERY_RANK);
}

static hvd_status gather(void)
{
    int all[MAX_RANKS];
    TRY(hvd_allgather(&world.rank, 1, HVD_INT32, &(hvd_room){.data = all, .capacity = MAX_RANKS},
                      NULL));
    for (int rank = 0; rank < world.size; rank++)
        CHECK(all[rank] == rank);
    return HVD_OK;
}

static hvd_status broadcast(void)
{
    int value = world.rank;
    TRY(hvd_broadcast(&value, &value, 1, HVD_INT32, 1, NULL));
    CHECK(value == 1);
    return HVD_OK;
}

static hvd_status join(void)
{
    hvd_status status = HVD_OK;
    if (world.rank > 0) {
        tensor t = tensor_make(3, COUNT, HVD_FLOAT32);
        status = checked(&t, tensor_reduce(&t, HVD_SUM), EVERY_RANK - 1);
    }
    /* Rank 0 has no part in a sum that the others have refused, and still waits for them. */
    if (status != HVD_OK && comm_failure(job_communicator()) != HVD_OK)
        return status;
    return hvd_join(NULL, NULL);
}

static hvd_status sets(void)
{
    hvd_mesh_place mesh;
    TRY(hvd_mesh(1, world.size, HVD_MESH_ROWS, &mesh));
    return hvd_mesh_free(&mesh);
}

static hvd_status state(void)
{
    const char *path = getenv("SCRATCH_FILE");
    TRY(sum_with("topk:0.1,momentum=0.5", HVD_SUM));
    hvd_statistics stats = HVD_STATISTICS_INIT;
    size_t bytes = 0;
    LOCALLY(hvd_stats_of(NULL, &stats));
    LOCALLY(hvd_state_mark(NULL));
    LOCALLY(hvd_state_export(NULL, 0, &bytes, NULL));
    LOCALLY(hvd_start_timeline("/dev/null"));
    if (world.rank == 0)
        remove(path);
    TRY(hvd_state_save(path));
    TRY(hvd_state_save(path));
    return hvd_state_load(path);
}

/* Calls make a survey only once in a process's life, and only GPUs make a rank choose one. */
static hvd_status surroundings(void)
{
    communicator *c = job_communicator();
    int nearest = topology_nearest_gpu(&c->topology,
                                       (const char *const[]){"0000:01:00.0", "0000:02:00.0"}, 2);
    CHECK(nearest == 0 || nearest == 1);
    survey taken;
    TRY(profile_measured(&c->monitor, &c->topology, &c->settings, &taken.profile));
    waiter w = survey_waiter(&c->monitor, &c->settings);
    return survey_take(&w, &c->topology, &c->settings, (const char *const[]){NULL}, &taken);
}

static hvd_status nothing(void)
{
    return HVD_OK;
}

static hvd_status drop_in(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world.rank, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    tensor t = tensor_make(4, LARGE, HVD_FLOAT32);
    int code = hvd_mpi_allreduce_with(MPI_IN_PLACE, t.buffer, LARGE, MPI_FLOAT, MPI_SUM, comm,
                                      HVD_OPTIONS(.codec = "q4"));
    if (code == MPI_SUCCESS) {
        MPI_Request pending;
        tensor_fill(&t, 4);
        LOCALLY(
            hvd_mpi_iallreduce(MPI_IN_PLACE, t.buffer, LARGE, MPI_FLOAT, MPI_SUM, comm, &pending)
                ? HVD_ERR_MEMORY
                : HVD_OK);
        code = MPI_Wait(&pending, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&comm);
    return checked(&t, code == MPI_SUCCESS ? HVD_OK : HVD_ERR_MEMORY, EVERY_RANK);
}

/* ---- Starving them ------------------------------------------------------------------------- */

/* Checks how an attempt has ended, and returns whether an allocation failed in it. */
static bool judge(hvd_status (*attempt)(void), hvd_status status, long blocks_before)
{
    const char *where = starve_end();
    bool starved = world_sum(where != NULL) > 0;
    check_context("starved at %s", where ? where : "another rank");
    CHECK_THAT(starved || status == HVD_OK, "%s", hvd_last_error());
    long failed = world_sum(is_out_of_memory(status));
    CHECK_THAT(failed == 0 || failed == world.size, "%ld ranks have an error", failed);

    bool running = hvd_rank() >= 0;
    bool final = world_sum(running && comm_failure(job_communicator()) != HVD_OK) > 0;
    if (running && !final)
        check_usable();
    if (where && final)
        case_note("final: %s", where);
    stop();
    /* A freed communicator's communicator lasts until a later one's set-up finds all ranks gone. */
    for (int tries = 0; attempt == drop_in && !final && tries < 20; tries++)
        if (drop_in() != HVD_OK || world_sum(starve_blocks_held() > blocks_before) == 0)
            break;
    CHECK_THAT(final || starve_blocks_held() <= blocks_before, "%ld blocks have leaked",
               starve_blocks_held() - blocks_before);
    return starved;
}

static void starve(const char *variables, hvd_status (*attempt)(void))
{
    for (int victim = 0; victim < world.size; victim += world.size - 1) {
        starve_afresh();
        for (bool starved = true; starved;) {
            long blocks = starve_blocks_held();
            if (attempt != nothing)
                start("%s", variables);
            starve_next();
            if (world.rank != victim)
                starve_end();
            starved = judge(attempt, attempt == nothing ? try_start(variables) : attempt(), blocks);
        }
    }
}

CASE(starved, init)
{
    starve(world_is_last() ? APART "HVD_THREADS=2" : APART "HVD_CODEC=q8 HVD_THREADS=2", nothing);
}

CASE(starved, calls)
{
    hvd_status (*const steps[])(void) = {sums, asynchronous, gather, broadcast,
                                         join, sets,         state,  surroundings};
    for (size_t i = 0; i < LENGTH(steps); i++)
        starve(APART, steps[i]);
}

CASE(starved, drop_in)
{
    CHECK(hvd_mpi_prepare(MPI_COMM_WORLD) == MPI_SUCCESS); /* as the preload does */
    starve(APART "HVD_AUDIT=1 HVD_REPORT=/dev/null", drop_in);
}

/* All ranks turn to MPI if one cannot copy the scattered parts of a call. */
CASE(starved, scattered_call)
{
    double values[8] = {0};
    const int counts[] = {1, 1, 1}, offsets[] = {4, 2, 0};
    mpi_call m = {.is.kind = KIND_ALLTOALLV,
                  .send.buffer = MPI_IN_PLACE,
                  .recv = {values, .counts = counts, .offsets = offsets, .type = MPI_DOUBLE},
                  .comm = MPI_COMM_WORLD};
    CHECK(hvd_mpi_prepare(m.comm) == MPI_SUCCESS && !choose_by_call(&m).text);
    reason why_not;
    /* A communicator keeps what its first call allocates. */
    CHECK_OK(perform(attachment_find(m.comm), &m, &why_not));
    CHECK_CONTAINS(why_not.text, "small");
    starve_afresh();
    for (int copy = 0; copy < 3; copy++) {
        long blocks = starve_blocks_held();
        if (world_is_last())
            starve_next();
        CHECK_OK(perform(attachment_find(m.comm), &m, &why_not));
        starve_end();
        CHECK_CONTAINS(why_not.text, "no memory");
        CHECK(starve_blocks_held() <= blocks);
    }
}

CASE(starved, deferred_sum)
{
    MPI_Request pending = MPI_REQUEST_NULL;
    mpi_call m = {.is.form = FORM_NON_BLOCKING, .request = &pending};
    MPI_Comm_dup(MPI_COMM_SELF, &m.comm);
    MPI_Comm_set_errhandler(m.comm, MPI_ERRORS_RETURN);
    long blocks = starve_blocks_held();
    starve_next();
    CHECK(deferred_add(attachment_find(MPI_COMM_WORLD), &m) != MPI_SUCCESS && starve_end());
    CHECK(pending == MPI_REQUEST_NULL && starve_blocks_held() == blocks);
    MPI_Comm_free(&m.comm);
}

CASE(starved, profile_file)
{
    profile read;
    starve_next();
    CHECK(profile_load("/dev/null", &read) == HVD_ERR_MEMORY && starve_end());
}

/* The drop-in must not believe that no duplicate is pending when it could not record one. */
CASE(starved, idup)
{
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Request pending = MPI_REQUEST_NULL;
    watched_are_reported();
    CHECK(idups_state() == IDUPS_NONE);
    MPI_Comm_idup(MPI_COMM_WORLD, &copy, &pending);
    starve_next();
    watched_add_idup(&pending);
    CHECK(starve_end());
    CHECK(idups_state() == IDUPS_UNKNOWN);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
}

CASE(starved, servers)
{
    starve_afresh();
    for (int victim = 0; victim < 2; victim++) {
        for (bool starved = true; starved;) {
            long blocks = starve_blocks_held();
            starve_next();
            if (world.rank != victim)
                starve_end();
            hvd_status status =
                world.rank == 0 ? hvd_serve_comm(MPI_COMM_WORLD) : try_start("HVD_NODE_MAP=rank");
            stop();
            starved = judge(NULL, status, blocks);
        }
    }
}

CASE(starved, registering)
{
    hvd_codec unfinished = {.size = sizeof unfinished, .name = "mine"};
    starve_next();
    CHECK_STATUS(hvd_codec_register(&unfinished), HVD_ERR_MEMORY);
    CHECK(starve_end());
}

CASE(starved, every_site_has_failed)
{
    starve_check_all_sites();
}
