/* hvd_mpi.h: starting the library on a communicator. No other file of this folder needs mpi.h. */
#include "src/api/internal.h"

#include <hvd_mpi.h>

hvd_status hvd_init_comm(MPI_Comm comm)
{
    return hvd_internal_init_comm(&comm);
}
