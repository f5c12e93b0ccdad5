#include "src/engine/servers.h"

#include "src/base/hash.h"
#include "src/engine/order.h"
#include "src/net/checked.h"

#include <stdlib.h>

hvd_status servers_muster(MPI_Comm comm, bool serves, servers *out, MPI_Comm *own_kind)
{
    *out = (servers){.everyone = MPI_COMM_NULL};
    *own_kind = MPI_COMM_NULL;
    int serving = serves, size = 0;
    TRY_MPI(PMPI_Comm_size(comm, &size));
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &serving, 1, MPI_INT, MPI_SUM, comm));
    if (serving == size)
        return REFUSE("every rank is a server; start the servers in one job with "
                      "the workers, as in mpirun -np 4 ./train : -np 4 hvd serve");
    if (serving == 0)
        return HVD_OK;
    TRY_MPI(PMPI_Comm_split(comm, 0, serves, &out->everyone));
    PMPI_Comm_set_errhandler(out->everyone, MPI_ERRORS_RETURN);
    return mpi_checked(PMPI_Comm_split(out->everyone, serves, 0, own_kind));
}

static hvd_status lay_out(servers *s, int id)
{
    int rank = 0, size = 0;
    TRY_MPI(PMPI_Comm_rank(s->everyone, &rank));
    TRY_MPI(PMPI_Comm_size(s->everyone, &size));
    int *ids = calloc((size_t)size, sizeof *ids);
    hvd_status status =
        fail_together(s->everyone, ids ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (status == HVD_OK)
        status = mpi_checked(PMPI_Allgather(&id, 1, MPI_INT, ids, 1, MPI_INT, s->everyone));
    if (status == HVD_OK)
        status = fail_together(s->everyone, layout_make(&s->nodes, rank, size, ids));
    free(ids);
    return status;
}

/* An order names its codec by number. */
static hvd_status agree_on_codecs(servers *s)
{
    s->codecs = codec_number(NULL);
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, &s->codecs, 1, MPI_INT, MPI_MIN, s->everyone));
    uint64_t mine = 0;
    for (int number = 0; number < s->codecs; number++)
        mine = hash_text(mine, codec_at((size_t)number)->name);
    uint64_t common[2] = {mine, ~mine};
    TRY_MPI(PMPI_Allreduce(MPI_IN_PLACE, common, 2, MPI_UINT64_T, MPI_BAND, s->everyone));
    if (common[0] != ~common[1])
        return FAIL(HVD_ERR_MISMATCH,
                    "workers and servers must register the same codecs in the same order");
    return HVD_OK;
}

hvd_status servers_meet(servers *s, hvd_status set_up, bool serves, int node, engine_shape *shape)
{
    TRY(fail_together(s->everyone, set_up));
    TRY_MPI(PMPI_Bcast(shape, sizeof *shape, MPI_BYTE, 0, s->everyone));
    TRY(agree_on_codecs(s));
    TRY(lay_out(s, serves ? shape->nodes + node : node));
    s->count = s->nodes.nodes - shape->nodes;
    return HVD_OK;
}

hvd_status servers_start_parting(servers *s, MPI_Request *parted)
{
    return mpi_checked(
        PMPI_Iallreduce(MPI_IN_PLACE, &s->ending, 1, MPI_INT, MPI_MAX, s->everyone, parted));
}

void servers_free(servers *s)
{
    layout_free(&s->nodes);
    PMPI_Comm_free(&s->everyone);
    s->count = 0;
}

bool servers_suit(const codec_choice *chosen)
{
    return !extras_of(chosen->codec)->rounds &&
           !(chosen->parameters.feedback && codec_recodes(chosen->codec));
}

bool servers_can_run(const servers *s, const codec_choice *chosen)
{
    return chosen->codec && codec_number(chosen->codec) < s->codecs && servers_suit(chosen);
}
