/* Times and checks a reduction to one rank. Halved's call for that is hvd_allreduce. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"reduce_perf", "hvd_allreduce as a reduction to one rank",
                              "MPI_Reduce"};
    return bench_main(argc, argv, REDUCE, names);
}
