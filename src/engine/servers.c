#include "src/engine/servers.h"

#include "src/base/hash.h"
#include "src/engine/order.h"
#include "src/net/bootstrap.h"

#include <stdlib.h>

hvd_status servers_split(net_comm comm, bool serves, servers *out, net_comm *own_kind)
{
    *out = (servers){0};
    *own_kind = (net_comm){.size = 0};
    int server_count = serves;
    TRY(net_allreduce(comm, &server_count, 1, NET_INT_SUM));
    if (server_count == comm.size)
        return REFUSE("every rank is a server; start the servers in one job with "
                      "the workers, as in mpirun -np 4 ./train : -np 4 hvd serve");
    if (server_count == 0)
        return HVD_OK;
    TRY(net_private_copy(comm, serves, &out->everyone));
    return net_split(out->everyone, serves, 0, own_kind);
}

static hvd_status lay_out(servers *s, int id)
{
    int rank = s->everyone.rank, size = s->everyone.size;
    int *ids = calloc((size_t)size, sizeof *ids);
    hvd_status status =
        fail_together(s->everyone, ids ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory"));
    if (status == HVD_OK)
        status = net_allgather(s->everyone, &id, sizeof id, ids);
    if (status == HVD_OK)
        status = fail_together(s->everyone, layout_make(&s->nodes, rank, size, ids));
    free(ids);
    return status;
}

/* An order names its codec by number. */
static hvd_status agree_on_codecs(servers *s)
{
    s->codecs = codec_number(NULL);
    TRY(net_allreduce(s->everyone, &s->codecs, 1, NET_INT_MIN));
    uint64_t mine = 0;
    for (int number = 0; number < s->codecs; number++)
        mine = hash_text(mine, codec_at((size_t)number)->name);
    uint64_t common[2] = {mine, ~mine};
    TRY(net_allreduce(s->everyone, common, sizeof common, NET_BYTE_AND));
    if (common[0] != ~common[1])
        return FAIL(HVD_ERR_MISMATCH,
                    "workers and servers must register the same codecs in the same order");
    return HVD_OK;
}

hvd_status servers_connect(servers *s, hvd_status set_up, bool serves, int node,
                           engine_shape *shape)
{
    TRY(fail_together(s->everyone, set_up));
    TRY(net_broadcast(s->everyone, shape, sizeof *shape, 0));
    TRY(agree_on_codecs(s));
    TRY(lay_out(s, serves ? shape->nodes + node : node));
    s->count = s->nodes.nodes - shape->nodes;
    return HVD_OK;
}

hvd_status servers_start_shutdown(servers *s, net_request *request)
{
    return net_iallreduce(s->everyone, &s->ending, 1, NET_INT_MAX, request);
}

void servers_free(servers *s)
{
    layout_free(&s->nodes);
    net_free(&s->everyone);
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
