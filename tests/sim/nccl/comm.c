/* The life of a communicator, and its errors. */
#include "tests/sim/nccl/comm.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *last_error = "";

ncclResult_t nccl_fail(ncclResult_t result, const char *text)
{
    last_error = text;
    return result;
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    return last_error;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
    case ncclSuccess: return "no error";
    case ncclInProgress: return "in progress";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    default: return SIM_INJECTED " of NCCL";
    }
}

static ncclResult_t pass(const char *call)
{
    return sim_fails(call) ? nccl_fail(ncclSystemError, call) : ncclSuccess;
}

static void check_live(const char *call, ncclComm_t comm)
{
    if (!comm || !comm->table)
        sim_die("%s on a communicator that is gone", call);
}

ncclResult_t nccl_enter(const char *call, ncclComm_t comm)
{
    if (comm) {
        check_live(call, comm);
        NCCL_TRY(comm->error);
        if (comm->busy || !comm->joined)
            sim_die("%s while the call before it is still in progress", call);
    }
    return pass(call);
}

/* ---- Progress ------------------------------------------------------------------------------ */

static ncclResult_t join(ncclComm_t comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        if (!comm->table[rank].taken)
            return ncclInProgress;
        for (int other = 0; other < rank; other++)
            if (!strcmp(comm->table[other].gpu, comm->table[rank].gpu))
                return comm->error = nccl_fail(ncclInvalidUsage, "two ranks share a GPU");
    }
    if (sim_fails("joining NCCL"))
        return comm->error = nccl_fail(ncclRemoteError, "joining");
    comm->joined = true;
    return ncclSuccess;
}

static ncclResult_t progress(ncclComm_t comm)
{
    NCCL_TRY(comm->error);
    if (comm->busy && --comm->busy)
        return ncclInProgress;
    if (!comm->joined)
        return join(comm);
    for (; comm->held; comm->held = comm->held->later)
        sim_queue(comm->held->stream, &comm->held->work);
    return comm->finalizing && comm->finished < comm->issued ? ncclInProgress : ncclSuccess;
}

static ncclResult_t finish(ncclComm_t comm)
{
    ncclResult_t state;
    while ((state = progress(comm)) == ncclInProgress) {
        sim_unlock(NULL);
        if (comm->joined)
            sched_yield();
        else
            usleep(1000); /* for a rank that has failed, this goes on for ever */
        sim_lock();
    }
    return state;
}

ncclResult_t nccl_leave(ncclComm_t comm, unsigned polls)
{
    comm->busy = polls;
    return comm->blocking || !polls ? finish(comm) : ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
    SIM_LOCKED;
    check_live(__func__, comm);
    NCCL_TRY(pass(__func__));
    *state = progress(comm);
    return ncclSuccess;
}

/* ---- Start and end ------------------------------------------------------------------------- */

ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

/* A table is a file with no name, so that a killed test leaves nothing behind. */
typedef struct address {
    pid_t process;
    int file;
    ino_t inode;
} address;

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    SIM_LOCKED;
    NCCL_TRY(pass(__func__));
    struct stat facts;
    int file = memfd_create("nccl", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, SEATS * sizeof(seat)) || fstat(file, &facts))
        sim_die("cannot create NCCL's table");
    *id = (ncclUniqueId){{0}};
    memcpy(id, &(address){getpid(), file, facts.st_ino}, sizeof(address));
    return ncclSuccess;
}

/* NULL if its maker has closed it. */
static seat *map_table(address at)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)at.process, at.file);
    struct stat facts;
    if (stat(path, &facts) || facts.st_ino != at.inode)
        return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    seat *table = mmap(NULL, SEATS * sizeof(seat), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return table == MAP_FAILED ? NULL : table;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config)
{
    SIM_LOCKED;
    NCCL_TRY(pass(__func__));
    if (rank < 0 || rank >= size || size > SEATS || (config && config->size != sizeof *config))
        return nccl_fail(ncclInvalidArgument, "bad rank, size or configuration");
    address at;
    memcpy(&at, &id, sizeof at);
    seat *table = map_table(at);
    if (!table)
        return nccl_fail(ncclInvalidArgument, "nobody answers to this id");

    ncclComm_t comm = *made = sim_zeroed(sizeof *comm);
    *comm = (struct ncclComm){.table = table,
                              .file = at.process == getpid() ? at.file : -1,
                              .rank = rank,
                              .size = size,
                              .device = sim_device(),
                              .blocking = !config || config->blocking};
    const char *host = getenv("NCCL_HOSTID");
    snprintf(table[rank].gpu, sizeof table[rank].gpu, "%d %s", comm->device, host ? host : "");
    if (atomic_exchange(&table[rank].taken, true))
        sim_die("two processes claim NCCL rank %d", rank);
    return nccl_leave(comm, 2 + sim_random(4));
}

ncclResult_t ncclCommInitRank(ncclComm_t *made, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(made, size, id, rank, NULL);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    SIM_LOCKED;
    NCCL_TRY(nccl_enter(__func__, comm));
    comm->finalizing = true;
    return nccl_leave(comm, 1 + sim_random(4));
}

static void leave_table(ncclComm_t comm)
{
    if (sim_device() != comm->device)
        sim_die("NCCL ends a communicator of GPU %d from GPU %d, and makes a context there",
                comm->device, sim_device());
    sim_traffic(comm->device, comm, -(int)(comm->issued - comm->finished));
    munmap(comm->table, SEATS * sizeof(seat));
    comm->table = NULL;
    if (comm->file >= 0)
        close(comm->file);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    SIM_LOCKED;
    NCCL_TRY(nccl_enter(__func__, comm));
    comm->finalizing = true;
    NCCL_TRY(finish(comm));
    leave_table(comm);
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    SIM_LOCKED;
    if (comm) {
        check_live(__func__, comm);
        leave_table(comm);
    }
    return ncclSuccess;
}
