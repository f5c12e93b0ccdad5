/* hvd.h and hvd_mpi.h: starting and ending the library. */
#include "src/api/internal.h"
#include "src/comm/job.h"
#include "src/net/library.h"
#include "src/net/native.h"

#include <hvd_mpi.h>

hvd_status hvd_init(void)
{
    TRY(job_start_mpi());
    return job_open(net_world());
}

hvd_status hvd_init_comm(MPI_Comm comm)
{
    TRY(job_check_can_open(__func__));
    TRY(mpi_check_intracommunicator(comm));
    return job_open(net_comm_of(comm));
}

hvd_status hvd_shutdown(void)
{
    return job_shutdown();
}

hvd_status hvd_internal_shutdown_at_exit(void)
{
    return job_shutdown_at_exit();
}

int hvd_internal_cuda_built(void)
{
    return strcmp(device_support(), "none") != 0;
}
