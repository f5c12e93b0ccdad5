/* Times and checks hvd_allgather. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"all_gather_perf", "hvd_allgather", "MPI_Allgather"};
    return bench_main(argc, argv, ALLGATHER, names);
}
