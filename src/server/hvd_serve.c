/* hvd.h and hvd_mpi.h: making this rank a summation server. */
#include "src/comm/job.h"
#include "src/net/library.h"
#include "src/net/native.h"
#include "src/server/server.h"

#include <hvd_mpi.h>

hvd_status hvd_serve(void)
{
    TRY(job_start_mpi());
    TRY(job_serve(net_world(), server_open, server_run));
    return job_end_mpi();
}

hvd_status hvd_serve_comm(MPI_Comm comm)
{
    TRY(job_check_can_open(__func__));
    TRY(mpi_check_intracommunicator(comm));
    return job_serve(net_comm_of(comm), server_open, server_run);
}
