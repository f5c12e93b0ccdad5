/* Times and checks hvd_allreduce. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"all_reduce_perf", "hvd_allreduce", "MPI_Allreduce"};
    return bench_main(argc, argv, ALLREDUCE, names);
}
