/* Times and checks hvd_reducescatter. */
#include "allreduce/bench.h"

int main(int argc, char **argv)
{
    collective_names names = {"reduce_scatter_perf", "hvd_reducescatter",
                              "MPI_Reduce_scatter_block"};
    return bench_main(argc, argv, REDUCESCATTER, names);
}
