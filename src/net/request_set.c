#include "src/net/request_set.h"

#include "src/net/native.h"

#include <assert.h>

static MPI_Request *requests_of(request_set *s)
{
    return (MPI_Request *)s->room;
}

static MPI_Request *activate(request_set *s, int index, size_t bytes)
{
    assert(index < s->count && !s->active[index]);
    s->active[index] = true;
    s->has_handshakes |= bytes > LARGEST_EAGER;
    return &requests_of(s)[index];
}

void request_set_open(request_set *s, int count)
{
    assert(count <= MAX_REQUESTS);
    s->count = count;
    s->has_handshakes = false;
    for (int i = 0; i < count; i++) {
        s->active[i] = false;
        requests_of(s)[i] = MPI_REQUEST_NULL;
    }
}

hvd_status request_set_send(request_set *s, int index, net_comm comm, const void *data,
                            size_t bytes, int to, int tag)
{
    return mpi_checked(PMPI_Isend(data, (int)bytes, MPI_BYTE, to, tag, mpi_comm_of(comm),
                                  activate(s, index, bytes)));
}

hvd_status request_set_receive(request_set *s, int index, net_comm comm, void *data, size_t room,
                               int from, int tag)
{
    return mpi_checked(PMPI_Irecv(data, (int)room, MPI_BYTE, from, tag, mpi_comm_of(comm),
                                  activate(s, index, room)));
}

hvd_status request_set_test(request_set *s, int *completed)
{
    int count = 0;
    int which[MAX_REQUESTS];
    MPI_Status *volatile ignored = MPI_STATUSES_IGNORE; /* gcc takes MPICH's for an empty array */
    *completed = 0;
    TRY_MPI(PMPI_Testsome(s->count, requests_of(s), &count, which, ignored));
    for (; count != MPI_UNDEFINED && *completed < count; ++*completed)
        s->active[which[*completed]] = false;
    return HVD_OK;
}
