/* hvd.h: starting and ending the library. */
#include "src/api/internal.h"
#include "src/comm/job.h"
#include "src/net/library.h"

hvd_status hvd_init(void)
{
    TRY(job_start_mpi());
    return job_open(net_world());
}

hvd_status hvd_internal_init_comm(const void *comm)
{
    net_comm ranks;
    TRY(job_check_can_open("hvd_init_comm"));
    TRY(net_comm_at(comm, &ranks));
    return job_open(ranks);
}

hvd_status hvd_shutdown(void)
{
    return job_shutdown();
}

hvd_status hvd_internal_shutdown_at_exit(void)
{
    return job_shutdown_at_exit();
}
