/* Times and checks hvd_alltoall. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"alltoall_perf", "hvd_alltoall", "MPI_Alltoall"};
    return bench_main(argc, argv, ALLTOALL, names);
}
