/* The calls in hvd_mpi.h that stand in for MPI's. */
#include "src/dropin/deferred.h"
#include "src/dropin/dispatch.h"
#include "src/dropin/mpi_error.h"
#include "src/dropin/setup.h"

#include <hvd_mpi.h>

#define ALLREDUCE(call_form, is_large, ...)                           \
    dispatch(&(mpi_call){.is = {KIND_ALLREDUCE, call_form, is_large}, \
                         .send.buffer = (void *)sendbuf,              \
                         .recv = {recvbuf, count, .type = datatype},  \
                         .op = op,                                    \
                         .comm = comm,                                \
                         __VA_ARGS__})

int hvd_mpi_allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                      MPI_Op op, MPI_Comm comm)
{
    return ALLREDUCE(FORM_BLOCKING, false, .options = NULL);
}

int hvd_mpi_allreduce_with(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                           MPI_Op op, MPI_Comm comm, const hvd_options *options)
{
    return ALLREDUCE(FORM_BLOCKING, false, .options = options);
}

int hvd_mpi_iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                       MPI_Op op, MPI_Comm comm, MPI_Request *handle)
{
    return ALLREDUCE(FORM_NON_BLOCKING, false, .request = handle);
}

#if MPI_VERSION >= 4

int hvd_mpi_allreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Op op, MPI_Comm comm)
{
    return ALLREDUCE(FORM_BLOCKING, true, .options = NULL);
}

int hvd_mpi_iallreduce_c(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op, MPI_Comm comm, MPI_Request *handle)
{
    return ALLREDUCE(FORM_NON_BLOCKING, true, .request = handle);
}

#endif

int hvd_mpi_prepare(MPI_Comm comm)
{
    attachment *a = attachment_find(comm);
    hvd_status status = HVD_OK;
    deferred_give_up();
    if (!a) {
        attachment draft = setup_draft(comm);
        status = draft.declined ? HVD_OK : setup_agree(&draft, &a);
    }
    if (status == HVD_OK && a && a->ranks > 1)
        status = setup_open(a, false);
    return mpi_error_raise(comm, status);
}
